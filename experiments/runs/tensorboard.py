"""Writes a learning curve as TensorBoard event files, one point at a time."""

import contextlib
import importlib.util
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bluffbox_common.errors import InputError
from experiments.runs.folder import Run
from experiments.runs.stored import TENSORBOARD

Curve = Mapping[str, Any]  # each metric's value at each point, or NaN
Write = Callable[[Sequence[int], Curve], None]  # the steps of the points so far, and the curve


@contextlib.contextmanager
def writing(run: Run, enabled: bool) -> Iterator[Write]:
    """Yields a function that writes the curve's new points. It does nothing unless `enabled`."""
    if enabled and not importlib.util.find_spec("tensorboardX"):
        raise InputError(
            "--tensorboard needs the package tensorboardX: pip install 'bluffbox[tensorboard]'"
        )
    if not enabled or run.folder is None:
        yield lambda steps, curve: None
        return
    with contextlib.closing(_EventFile(run.folder.absolute() / TENSORBOARD)) as file:
        yield file.write


class _EventFile:
    """Writes each point immediately. SummaryWriter's background thread could lose points."""

    def __init__(self, folder: Path):
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import SessionLog

        folder.mkdir(exist_ok=True)
        number = len(list(folder.iterdir()))
        self._writer, self._points = EventsWriter(str(folder / "events"), f".{number:04}"), 0
        # A resumed run writes its whole curve again, and START discards the earlier events.
        self._add(0, session_log=SessionLog(status=SessionLog.START))

    def write(self, steps: Sequence[int], curve: Curve) -> None:
        from tensorboardX.summary import scalar

        for point in range(self._points, len(steps)):
            for name, values in curve.items():
                if not math.isnan(values[point]):
                    self._add(steps[point], summary=scalar(name, float(values[point])))
        self._points = len(steps)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _add(self, step: int, **content: Any) -> None:
        from tensorboardX.proto.event_pb2 import Event

        self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
