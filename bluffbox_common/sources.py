"""The files and code that a user's text brings in, for a caller who wants to see or vet them."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple


class Reader(NamedTuple):
    """What has been brought in: the files, and a digest of each object that a user's code made."""

    files: set[Path]
    made: dict[str, str]


readers: contextvars.ContextVar[tuple[Reader, ...]] = contextvars.ContextVar("readers", default=())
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
    for reader in readers.get():
        reader.files.add(path.resolve())


def note_made(name: str, digest: Callable[[], str]) -> None:
    for reader in readers.get():
        if name not in reader.made:
            reader.made[name] = digest()
