"""Logs of either game as JSON, from a run or a person: a game on each line, or one array."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

from bluffbox_common import formats, sources
from bluffbox_common.errors import InputError, whole_number

MAX_BYTES = 500_000_000
Record = dict[str, Any]
T = TypeVar("T")


class Entry(NamedTuple):
    """What should be one game."""

    path: Path
    line: int  # on which it starts
    record: object  # or the InputError that says why it is not JSON
    place: str = ""  # in an array, whose games may share a line

    @contextlib.contextmanager
    def named(self) -> Iterator[None]:
        """Adds its file and line to an InputError that is raised inside."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}, line {self.line}: {self.place}{error}") from None


def read_all(log: str | os.PathLike[str], read: Callable[[Record], T]) -> list[T]:
    """Applies `read` to every game of a file, or of a run's log. A fault is named by its line."""
    path = Path(log).expanduser()
    if path.is_dir() and not (path := path / formats.GAMES_FILE).exists():
        raise InputError(f"{path.parent} has no {path.name}; a command writes one with --log_games")
    found = []
    for entry in records(path):
        with entry.named():
            found.append(read(as_game(entry.record)))
    if not found:
        raise InputError(f"{path} holds no game")
    return found


def as_game(record: object) -> Record:
    if not isinstance(record, dict):
        cause = record if isinstance(record, InputError) else "it is not an object, {...}"
        raise InputError(f"expected one game as JSON: {cause}")
    return record


def flag_of_run(log: str | os.PathLike[str], name: str) -> str | None:
    """Returns a setting of the run that wrote a log, if the log is still in that run's folder."""
    path = Path(log).expanduser()
    config = (path.parent if path.name == formats.GAMES_FILE else path) / formats.CONFIG_FILE
    text = config.read_text(errors="replace") if config.is_file() else ""
    return found[1] if (found := re.search(rf"^--{name}=(\S+)", text, re.MULTILINE)) else None


def records(path: Path, facts: Record | None = None) -> Iterator[Entry]:
    """Yields a file's games. Each gets the `facts`, and those of the header above it."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a file of at most {MAX_BYTES // 10**6} MB")
    sources.note(path)
    shared = facts or {}
    for entry in values(path):
        if not isinstance(record := entry.record, dict):
            yield entry
        elif is_header(entry):
            shared = {key: record[key] for key in ("rules", "names") if key in record}
            shared |= facts or {}
        else:
            yield entry._replace(record=shared | record)


def is_header(entry: Entry) -> bool:
    """Returns whether it is the header of a log, and refuses one from a later release."""
    if not isinstance(record := entry.record, dict) or record.get("format") != "bluffbox games":
        return False
    version = whole_number(f"the version of {entry.path}", record.get("version"), 1, 10**9)
    formats.check_version(entry.path, version, formats.TEXT_VERSIONS["games"])
    return True


def values(path: Path, skip: int = 0) -> Iterator[Entry]:
    """Yields the items of a file that is one JSON array, or else the value on each line.

    It leaves out `skip` values after the first. Lines are read as they are needed, and those left
    out are not parsed, so one game of a long log is quick to reach.
    """
    start, first = next(_lines(path), (0, ""))
    is_array = first.lstrip().startswith("[")
    if is_array or (first.lstrip().startswith("{") and not _is_object(first)):
        with _opened(path) as file:
            text = file.read(MAX_BYTES)
        if is_array:
            yield from _skipping(_items(path, text), skip)
            return
        # One game may take several lines. If the last is a game, the first is only damaged.
        if not _is_object(text.rstrip().rpartition("\n")[2]):
            yield Entry(path, start, _parsed(text.rstrip()))
            return
    for number, line in _skipping(_lines(path), skip):
        yield Entry(path, number, _parsed(line))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    with open(path, "rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    try:
        with open(path, encoding=encoding) as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8; save it as that") from None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields those that are not blank, each with its number."""
    with _opened(path) as file:
        yield from ((number, line.rstrip()) for number, line in enumerate(file, 1) if line.strip())


def _skipping(items: Iterable[T], skip: int) -> Iterator[T]:
    return (item for number, item in enumerate(items) if not 0 < number <= skip)


def _is_object(text: str) -> bool:
    return isinstance(_parsed(text), dict)


def _items(path: Path, text: str) -> Iterator[Entry]:
    if not isinstance(items := _parsed(text), list):
        raise InputError(f"{path} starts like a JSON array, but is not one: {items}")
    line, start, end = 1, 0, text.index("[") + 1
    for number, item in enumerate(items, 1):
        previous, start = start, next(_NOT_A_GAP.finditer(text, end)).start()
        line, end = line + text.count("\n", previous, start), _JSON.raw_decode(text, start)[1]
        yield Entry(path, line, item, f"item {number}: ")


def _parsed(text: str) -> object:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        return InputError(f"{error.msg} at {line}column {error.colno}")
    except (ValueError, RecursionError) as error:
        return InputError(str(error))


def _without_repeats(pairs: list[tuple[str, object]]) -> Record:
    if len(found := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise InputError(f'it has "{max(found, key=keys.count)}" twice')
    return found


def _number(text: str) -> float:
    """Tools for tables write a whole number as 1.0."""
    return int(number) if (number := float(text)).is_integer() else number


_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_float=_number)
_NOT_A_GAP = re.compile(r"[^\s,]")
