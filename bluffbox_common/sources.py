"""The files and code that a user's text brings in, for a caller who wants to see or vet them."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from pathlib import Path

# Each of these sets is told of every file that is read.
readers: contextvars.ContextVar[tuple[set[Path], ...]] = contextvars.ContextVar(
    "readers", default=()
)
# If set, it resolves every import path, and may refuse one.
gate: contextvars.ContextVar[Callable[[str], object] | None] = contextvars.ContextVar(
    "gate", default=None
)


@contextlib.contextmanager
def unnoted() -> Iterator[None]:
    """Inside this, the files that are read are the product's own, and no reader is told."""
    token = readers.set(())
    try:
        yield
    finally:
        readers.reset(token)


def note(path: Path) -> None:
    for files in readers.get():
        files.add(path.resolve())
