"""Which code a command lets a stored run name."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from bluffbox_common import sources, trust
from experiments.flags.config import Config, listed


@contextlib.contextmanager
def only(config: Config, folder: Path | None) -> Iterator[None]:
    """Applies --allow, and limits what the settings in `folder` may name, if it supplies any."""
    if sources.gate.get():  # A run within a run keeps the outer one's limits.
        yield
        return
    # A stranger also chooses the folder's name, so that names nothing.
    texts = (str(value) for flag, value in config.given.items() if flag not in ("out", "run"))
    named = re.findall(r"[\w.]+", " ".join(texts))
    with (
        trust.allowing(listed(config.allow)),
        trust.stored_in(folder, named) if folder else contextlib.nullcontext(),
    ):
        yield
