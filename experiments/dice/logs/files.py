"""Logged games of Liar's Dice, read back: a run's, or a file that someone wrote."""

import dataclasses
import functools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bluffbox_common import sources
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.formats import check_version
from experiments import dice_play, dice_tournament
from experiments.dice.logs.game import Game, RulesFor, game_of
from experiments.flags import agents as agent_flags
from experiments.runs import game_log, stored
from ni.play import names as agent_names
from ni.play.records import Record

MAX_BYTES = 500_000_000
WITH_A_PERSON = "dice_play", "dice_advise"


class Entry(NamedTuple):
    """What should be one game."""

    path: Path
    line: int  # on which it starts
    record: object  # or the InputError that says why it is not JSON
    place: str = ""  # in an array, whose games may share a line


class Fault(NamedTuple):
    path: Path
    line: int
    reason: str


def entries(paths: Sequence[Path]) -> list[Entry]:
    """Reads some logs and runs. Each must hold a game, and no two the very same games."""
    found, earlier = [], dict[int, Path]()
    for path in paths:
        if not (own := list(_entries(path))):
            raise InputError(f"{path} holds no game")
        if (content := hash(repr([entry.record for entry in own]))) in earlier:
            raise InputError(f"{path} has the same games as {earlier[content]}; give each log once")
        earlier[content] = path
        found += own
    return found


def games_of(found: Iterable[Entry], rules_for: RulesFor) -> tuple[list[Game], list[Fault]]:
    """Returns the sound games, and the first fault in each of the others.

    A new log starts with each file, and wherever the games' numbers start again within one.
    """
    games, faults, rules_for = [], [], functools.cache(rules_for)
    log, last_path, last_number = 0, None, -1
    for path, line, record, place in found:
        try:
            if not isinstance(record, dict):
                cause = record if isinstance(record, InputError) else "it is not an object, {...}"
                raise InputError(f"expected one game as JSON: {cause}")
            number = record["game"] if isinstance(record.get("game"), int) else last_number + 1
            log += path != last_path or number <= last_number
            last_path, last_number = path, number
            games.append(game_of(record, rules_for)._replace(log=log))
        except InputError as error:
            faults.append(Fault(path, line, f"{place}{error}"))
    return games, faults


def _entries(path: Path) -> Iterator[Entry]:
    folder, facts = path if path.is_dir() else path.parent, Record()
    if path.is_dir() or (path.name == stored.GAMES and (folder / stored.CONFIG).exists()):
        path = folder / stored.GAMES
        if (command := stored.command_of(folder)) in WITH_A_PERSON:
            if _has_moves(record := sitting(folder)):
                yield Entry(path, 2, record)
            return
        if command == "dice_tournament":  # Its log may be from before logs had these.
            given: dict[str, Any] = stored.settings(folder, dice_tournament.Config)
            config = dice_tournament.Config(**given)
            names = agent_flags.agent_list(config.agents)
            labelled = [agent_names.parse(name).label or name for name in names]
            facts = {"names": labelled, "rules": dataclasses.asdict(config.table(len(names)))}
        if not path.exists():
            raise InputError(
                f"{folder} has no {stored.GAMES}; a tournament writes one with --log_games"
            )
    yield from records(path, facts)


def has_moves(folder: Path) -> bool:
    """Returns whether anyone moved in a run with a person."""
    return (folder / stored.GAMES).exists() and _has_moves(sitting(folder))


def _has_moves(record: Record) -> bool:
    """A damaged round counts, so that reading it says what is wrong."""
    return any(not isinstance(one, dict) or one.get("moves") != [] for one in record["rounds"])


def sitting(folder: Path) -> Record:
    """Returns the game of a run with a person, finished or not."""
    if (folder / stored.GAMES).exists():
        sources.note(folder / stored.GAMES)
        return game_log.find(folder, 0) or {}
    if stored.command_of(folder) != "dice_play" or not (folder / stored.RESULT).exists():
        raise InputError(f"{folder} holds no game: no move of one was typed there")
    # An earlier dice_play kept its game in the result alone.
    sources.note(folder / stored.RESULT)
    result = stored.read_json(folder / stored.RESULT, "result")
    given: dict[str, Any] = stored.settings(folder, dice_play.Config)
    with game_log.reading(folder):
        names, rounds = result["players"], result["rounds"]
        winner = result["winner"] and names.index(result["winner"])
    rules = dataclasses.asdict(dice_play.Config(**given).table(len(names)))
    return {"game": 0, "agents": names, "rules": rules, "winner": winner, "rounds": rounds}


def records(path: Path, facts: Record | None = None) -> Iterator[Entry]:
    """Yields a file's games. Each gets the `facts`, and those of the header above it."""
    shared = facts or {}
    for entry in _values(path):
        if not isinstance(record := entry.record, dict):
            yield entry
        elif record.get("format") == "bluffbox games":
            version = whole_number(f"the version of {path}", record.get("version"), 1, 10**9)
            check_version(path, version, game_log.VERSION)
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
