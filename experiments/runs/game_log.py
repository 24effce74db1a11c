"""games.jsonl: a header line, then one line for each game."""

import contextlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bluffbox_common import formats, logs, storage
from bluffbox_common.errors import InputError
from experiments.runs import chunks, stored
from experiments.runs.folder import Run

Record = dict[str, Any]  # one line of the log
VERSION = formats.TEXT_VERSIONS["games"]
_UNFINISHED = f"{stored.GAMES}.unfinished"


class NoSuchGame(InputError):
    """The log is sound as far as it goes, but has fewer games."""


def append(run: Run, size: np.ndarray, games: Iterable[Record], **facts: object) -> np.ndarray:
    """Adds games after the first `size` bytes, and returns the new size for the checkpoint.

    Whatever lies past `size` was written after the last checkpoint, and is written again. The
    `facts` hold for every game, and go in the header.
    """
    if run.folder is None:
        return size
    path = unfinished(run)
    lines = b"".join(map(_line, games if size else (_header(run) | facts, *games)))
    try:
        with open(path, "ab") as file:
            file.truncate(int(size))
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    run.log_checksum = zlib.crc32(lines, run.log_checksum)
    return np.array(size + len(lines), np.int64)


def keep(run: Run, game: Record) -> None:
    """Makes `game` the whole log of a run, as one with a person does after every answer."""
    run.write(stored.GAMES, (_line(_header(run)) + _line({"game": 0, **game})).decode())


def find(folder: Path, index: int) -> Record | None:
    """Returns a run's record of one game, if the run kept a log."""
    if not (path := folder / stored.GAMES).exists():
        return None
    entries = logs.values(path, skip=index)
    header, game = next(entries, None), next(entries, None)
    if header is None or not logs.is_header(header):
        raise InputError(f"{path}, line 1: the header with its version is missing")
    if game is None:
        raise NoSuchGame(f"{path} lacks game {index}: it is shorter")
    with game.named():
        record = logs.as_game(game.record)
    if record.get("game") != index:
        raise InputError(f"{path} is damaged: line {game.line} should be game {index}")
    return record


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Blames the log for whatever goes wrong in telling one of its games."""
    try:
        yield
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"{folder / stored.GAMES} is damaged: {error!r}") from None


def unfinished(run: Run) -> Path:
    """Returns the log so far, in the process that writes it."""
    assert run.folder is not None
    return run.folder / _UNFINISHED


@contextlib.contextmanager
def writing(run: Run) -> Iterator[None]:
    """Gives the log its name only when it is whole. A run killed just after that takes it back."""
    _rename(run, stored.GAMES, _UNFINISHED)
    if run.folder is not None and (run.folder / stored.CHECKPOINT).exists():
        _check(run, storage.Archive(run.folder / stored.CHECKPOINT, formats.CHECKPOINT))
    yield
    _rename(run, _UNFINISHED, stored.GAMES)


def _check(run: Run, checkpoint: storage.Archive) -> None:
    """Refuses a log that is not what had been written when the checkpoint was."""
    if not chunks.is_of(run, checkpoint):
        return  # Restoring it will say that it is another run's.
    path, left = unfinished(run), int(checkpoint.array("state.log_size", (), np.int64))
    if not left:
        return
    with (
        contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError),
        open(path, "rb") as file,
    ):
        for number, line in enumerate(file):
            record = json.loads(line)
            as_written = line == _line(record if number else record | _header(run))
            if not as_written or (number and record["game"] != number - 1):
                break
            run.log_checksum, left = zlib.crc32(line, run.log_checksum), left - len(line)
            if left <= 0:
                break
    if left or checkpoint.header.get("log_checksum", run.log_checksum) != run.log_checksum:
        raise InputError(
            f"{path} is not the log that this run wrote; put that back, or start the run again"
        )


def _header(run: Run) -> Record:
    return {"format": "bluffbox games", "version": VERSION, "command": run.config.command}


def _line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _rename(run: Run, old: str, new: str) -> None:
    if run.folder is not None and (run.folder / old).exists():
        os.replace(run.folder / old, run.folder / new)
