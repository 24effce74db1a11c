"""games.jsonl: a header line, then one line for each game."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bluffbox_common.errors import InputError
from experiments.runs import stored
from experiments.runs.folder import Run

_UNFINISHED = f"{stored.GAMES}.unfinished"


def append(run: Run, size: np.ndarray, games: Iterable[dict[str, Any]]) -> np.ndarray:
    """Adds games after the first `size` bytes, and returns the new size for the checkpoint.

    Whatever lies past `size` was written after the last checkpoint, and is written again.
    """
    if run.folder is None:
        return size
    path = unfinished(run)
    if size and (not path.exists() or path.stat().st_size < size):
        raise InputError(f"{path} is shorter than the checkpoint says; start the run again")
    header = {"format": "bluffbox games", "version": stored.VERSION, "command": run.config.command}
    with open(path, "ab") as file:
        file.truncate(int(size))
        for record in games if size else (header, *games):
            file.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    return np.array(path.stat().st_size, np.int64)


def unfinished(run: Run) -> Path:
    """Returns the log so far, in the process that writes it."""
    assert run.folder is not None
    return run.folder / _UNFINISHED


@contextlib.contextmanager
def writing(run: Run) -> Iterator[None]:
    """Gives the log its name only when it is whole. A run killed just after that takes it back."""
    _rename(run, stored.GAMES, _UNFINISHED)
    yield
    _rename(run, _UNFINISHED, stored.GAMES)


def _rename(run: Run, old: str, new: str) -> None:
    if run.folder is not None and (run.folder / old).exists():
        os.replace(run.folder / old, run.folder / new)
