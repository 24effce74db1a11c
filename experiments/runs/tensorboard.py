"""A training run's curve as TensorBoard's event files, a point at a time."""

import contextlib
import importlib.util
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bluffbox_common.errors import InputError
from experiments.runs.folder import Run

FOLDER = "tensorboard"
Write = Callable[[int, Mapping[str, float]], None]  # a step, and the metrics there


@contextlib.contextmanager
def writing(run: Run, wanted: bool) -> Iterator[Write]:
    """Yields a function that writes a point, or that does nothing if it is not `wanted`."""
    if wanted and not importlib.util.find_spec("tensorboardX"):
        raise InputError("--tensorboard needs its extra: pip install 'bluffbox[tensorboard]'")
    writers: list[Any] = []

    def write(step: int, metrics: Mapping[str, float]) -> None:
        if not wanted or run.folder is None:
            return
        if not writers:
            from tensorboardX import SummaryWriter

            # A run that was killed may have written points from here on, which this withdraws.
            folder = str(run.folder.absolute() / FOLDER)
            writer = SummaryWriter(folder, purge_step=step, filename_suffix=f".{step}")
            writers.append(stack.enter_context(writer))
        for name, value in metrics.items():
            writers[0].add_scalar(name, value, step)
        writers[0].flush()

    with contextlib.ExitStack() as stack:
        yield write
