"""Reads JSON logs of either game, written by a run or by a person.

A log has one game on each line, or is one JSON array of games.
"""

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
    """One JSON value of a log, which should be a game, and its position in the file."""

    path: Path
    line: int  # the line on which the value starts
    record: object  # the value, or an InputError that says why the text is not JSON
    place: str = ""  # its position in a JSON array, since several games may share a line

    @contextlib.contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Adds the entry's file and line to any InputError that is raised inside."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}, line {self.line}: {self.place}{error}") from None


def read_all(log: str | os.PathLike[str], read: Callable[[Record], T]) -> list[T]:
    """Applies `read` to every game in a log file or a run's log. An error names its line."""
    path = Path(log).expanduser()
    if path.is_dir() and not (path := path / formats.GAMES_FILE).exists():
        raise InputError(f"{path.parent} has no {path.name}; a command writes one with --log_games")
    games = []
    for entry in records(path):
        with entry.locating_errors():
            games.append(read(as_game(entry.record)))
    if not games:
        raise InputError(f"{path} holds no game")
    return games


def as_game(record: object) -> Record:
    if not isinstance(record, dict):
        cause = record if isinstance(record, InputError) else "it is not a JSON object in braces"
        raise InputError(f"expected one game as JSON: {cause}")
    return record


def flag_of_run(log: str | os.PathLike[str], name: str) -> str | None:
    """Returns a setting of the run that wrote a log, if the log is still in that run's folder."""
    path = Path(log).expanduser()
    config = (path.parent if path.name == formats.GAMES_FILE else path) / formats.CONFIG_FILE
    text = config.read_text(errors="replace") if config.is_file() else ""
    return match[1] if (match := re.search(rf"^--{name}=(\S+)", text, re.MULTILINE)) else None


def records(path: Path, defaults: Record | None = None) -> Iterator[Entry]:
    """Yields a file's games, adding to each the fields of `defaults` and of the last header."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a file, or is larger than {MAX_BYTES // 10**6} MB")
    sources.record_file(path)
    shared = defaults or {}
    for entry in values(path):
        if not isinstance(record := entry.record, dict):
            yield entry
        elif is_header(entry):
            shared = {key: record[key] for key in ("rules", "names") if key in record}
            shared |= defaults or {}
        else:
            yield entry._replace(record=shared | record)


def is_header(entry: Entry) -> bool:
    """Returns whether `entry` is a log's header. Rejects a header of a newer format version."""
    if not isinstance(record := entry.record, dict) or record.get("format") != "bluffbox games":
        return False
    version = whole_number(f"the version of {entry.path}", record.get("version"), 1, 10**9)
    formats.check_version(entry.path, version, formats.TEXT_VERSIONS["games"])
    return True


def values(path: Path, skip: int = 0) -> Iterator[Entry]:
    """Yields the items of a file that is one JSON array, or else the value on each line.

    The `skip` values after the first are left out. Lines are read lazily, and skipped lines are not
    parsed, so one game of a long log is quick to reach.
    """
    start, first = next(_lines(path), (0, ""))
    is_array = first.lstrip().startswith("[")
    if is_array or (first.lstrip().startswith("{") and not _is_object(first)):
        with _opened(path) as file:
            text = file.read(MAX_BYTES)
        if is_array:
            yield from _skipping(_items(path, text), skip)
            return
        # One game may span several lines. But if the last line is a whole game, then the file has
        # one game per line, and its first line is damaged.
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
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, with its line number."""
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
    if len(record := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise InputError(f'it has "{max(record, key=keys.count)}" twice')
    return record


def _number(text: str) -> float:
    """Parses a float, but returns 1.0 as the int 1, since data-frame tools write 1 as 1.0."""
    return int(number) if (number := float(text)).is_integer() else number


_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_float=_number)
_NOT_A_GAP = re.compile(r"[^\s,]")
