"""Logs of either game as JSON, from a run or a person: a game on each line, or one array."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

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


def read_all(log: str | os.PathLike[str], read: Callable[[Record], T]) -> list[T]:
    """Applies `read` to every game of a file, or of a run's log. A fault is named by its line."""
    path = Path(log).expanduser()
    if path.is_dir() and not (path := path / formats.GAMES_FILE).exists():
        raise InputError(f"{path.parent} has no {path.name}; a command writes one with --log_games")
    found = []
    for entry in records(path):
        try:
            found.append(read(as_game(entry.record)))
        except InputError as error:
            raise InputError(f"{path}, line {entry.line}: {entry.place}{error}") from None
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
    shared = facts or {}
    for entry in _values(path):
        if not isinstance(record := entry.record, dict):
            yield entry
        elif record.get("format") == "bluffbox games":
            version = whole_number(f"the version of {path}", record.get("version"), 1, 10**9)
            formats.check_version(path, version, formats.TEXT_VERSIONS["games"])
            shared = {key: record[key] for key in ("rules", "names") if key in record}
            shared |= facts or {}
        else:
            yield entry._replace(record=shared | record)


def _values(path: Path) -> Iterator[Entry]:
    """Yields the items of a file that is one JSON array, or else the value on each line."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a file of at most {MAX_BYTES // 10**6} MB")
    sources.note(path)
    data = path.read_bytes()
    try:
        text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text in UTF-8: {error}") from None
    if re.match(r"\s*\[", text):
        yield from _items(path, text)
    elif isinstance(whole := _parsed(text), dict):  # One game may take several lines.
        yield Entry(path, 1 + text[: text.index("{")].count("\n"), whole)
    else:
        lines = enumerate(text.split("\n"), 1)
        yield from (Entry(path, number, _parsed(line)) for number, line in lines if line.strip())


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


_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats)
_NOT_A_GAP = re.compile(r"[^\s,]")
