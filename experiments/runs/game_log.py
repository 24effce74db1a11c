"""Writes and reads games.jsonl, which has a header line and then one line for each game."""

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
    """Raised when a valid log ends before the game that was asked for."""


def append(
    run: Run, size: np.ndarray, games: Iterable[Record], **header_fields: object
) -> np.ndarray:
    """Appends games after the log's first `size` bytes, and returns the log's new size.

    The caller keeps the size in its checkpoint. Any bytes past `size` were written after the last
    checkpoint, so they are overwritten. `header_fields` holds what is true of every game.
    """
    if run.folder is None:
        return size
    path = unfinished(run)
    lines = b"".join(map(_line, games if size else (_header(run) | header_fields, *games)))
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


def replace_with(run: Run, game: Record) -> None:
    """Replaces a run's log with this one game. Interactive games call it after every answer."""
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
        raise NoSuchGame(f"{path} ends before game {index}")
    with game.locating_errors():
        record = logs.as_game(game.record)
    if record.get("game") != index:
        raise InputError(f"{path} is damaged: line {game.line} should be game {index}")
    return record


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Reports any error from reading a logged game as an InputError about a damaged log."""
    try:
        yield
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"{folder / stored.GAMES} is damaged: {error!r}") from None


def unfinished(run: Run) -> Path:
    """Returns the path of the unfinished log. Call it only in the process that writes the log."""
    assert run.folder is not None
    return run.folder / _UNFINISHED


@contextlib.contextmanager
def writing(run: Run) -> Iterator[None]:
    """Keeps the log under a temporary name, and renames it to games.jsonl once it is complete.

    If a run was killed just after that rename, the resumed run first renames the log back.
    """
    _rename(run, stored.GAMES, _UNFINISHED)
    if run.folder is not None and (run.folder / stored.CHECKPOINT).exists():
        _check(run, storage.Archive(run.folder / stored.CHECKPOINT, formats.CHECKPOINT))
    yield
    _rename(run, _UNFINISHED, stored.GAMES)


def _check(run: Run, checkpoint: storage.Archive) -> None:
    """Raises an InputError unless the log starts with the bytes that the checkpoint recorded."""
    if not chunks.owns_checkpoint(run, checkpoint):
        return  # `chunks.restore` will report that the checkpoint belongs to another run.
    path, bytes_left = unfinished(run), int(checkpoint.array("state.log_size", (), np.int64))
    if not bytes_left:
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
            run.log_checksum = zlib.crc32(line, run.log_checksum)
            bytes_left = bytes_left - len(line)
            if bytes_left <= 0:
                break
    if bytes_left or checkpoint.header.get("log_checksum", run.log_checksum) != run.log_checksum:
        raise InputError(
            f"{path} is not the log that this run wrote; restore that log, or start a new run"
        )


def _header(run: Run) -> Record:
    return {"format": "bluffbox games", "version": VERSION, "command": run.config.command}


def _line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _rename(run: Run, old: str, new: str) -> None:
    if run.folder is not None and (run.folder / old).exists():
        os.replace(run.folder / old, run.folder / new)
