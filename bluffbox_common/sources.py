"""The files and code that a user's text brings in, for a caller who wants to see or vet them."""

import contextvars
from collections.abc import Callable
from pathlib import Path

# Each of these sets is told of every file that is read.
readers: contextvars.ContextVar[tuple[set[Path], ...]] = contextvars.ContextVar(
    "readers", default=()
)
# If set, it resolves every import path, and may refuse one.
gate: contextvars.ContextVar[Callable[[str], object] | None] = contextvars.ContextVar(
    "gate", default=None
)


def note(path: Path) -> None:
    for files in readers.get():
        files.add(path.resolve())
