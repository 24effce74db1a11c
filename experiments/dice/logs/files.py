"""Reads logged games of Liar's Dice, from a run folder or from a file that a person wrote."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bluffbox_common import sources
from bluffbox_common.errors import InputError
from bluffbox_common.logs import Entry, as_game, records
from experiments import dice_play, dice_tournament
from experiments.flags import agents as agent_flags
from experiments.runs import game_log, stored
from ni.play import names as agent_names
from ni.play.logged import LoggedGame, RulesFor, game_of
from ni.play.records import Record

INTERACTIVE_COMMANDS = "dice_play", "dice_advise"


class InvalidGame(NamedTuple):
    path: Path
    line: int
    reason: str


def entries(paths: Sequence[Path]) -> list[Entry]:
    """Returns the entries of the log files and run folders in `paths`.

    Each path must hold at least one game, and no two paths may hold exactly the same games.
    """
    all_entries, path_by_content = [], dict[int, Path]()
    for path in paths:
        if not (path_entries := list(_entries(path))):
            raise InputError(f"{path} holds no game")
        if (content := hash(repr([entry.record for entry in path_entries]))) in path_by_content:
            raise InputError(
                f"{path} has the same games as {path_by_content[content]}; give each log once"
            )
        path_by_content[content] = path
        all_entries += path_entries
    return all_entries


def games_of(
    log_entries: Iterable[Entry], rules_for: RulesFor
) -> tuple[list[LoggedGame], list[InvalidGame]]:
    """Returns the valid games, and the first error in each invalid game.

    Each game is marked with the number of its log. A new log starts with each file, and wherever
    the game numbers restart within a file.
    """
    games, invalid_games, rules_for = [], [], functools.cache(rules_for)
    log, last_path, last_number = 0, None, -1
    for path, line, raw_record, place in log_entries:
        try:
            record = as_game(raw_record)
            number = record["game"] if isinstance(record.get("game"), int) else last_number + 1
            log += path != last_path or number <= last_number
            last_path, last_number = path, number
            games.append(game_of(record, rules_for)._replace(log=log))
        except InputError as error:
            invalid_games.append(InvalidGame(path, line, f"{place}{error}"))
    return games, invalid_games


def _entries(path: Path) -> Iterator[Entry]:
    folder, defaults = path if path.is_dir() else path.parent, Record()
    if path.is_dir() or (path.name == stored.GAMES and (folder / stored.CONFIG).exists()):
        path = folder / stored.GAMES
        if (command := stored.command_of(folder)) in INTERACTIVE_COMMANDS:
            if _has_moves(record := interactive_game(folder)):
                yield Entry(path, 2, record)
            return
        if command == "dice_tournament":  # An old log may lack the names and the rules.
            settings: dict[str, Any] = stored.settings(folder, dice_tournament.Config)
            config = dice_tournament.Config(**settings)
            names = agent_flags.agent_list(config.agents)
            labelled = [agent_names.parse(name).label or name for name in names]
            defaults = {
                "names": labelled,
                "rules": dataclasses.asdict(config.rules_for_seats(len(names))),
            }
        if not path.exists():
            raise InputError(
                f"{folder} has no {stored.GAMES}; a tournament writes one with --log_games"
            )
    yield from records(path, defaults)


def has_moves(folder: Path) -> bool:
    """Returns whether any move was made in a run of `dice_play` or `dice_advise`."""
    return (folder / stored.GAMES).exists() and _has_moves(interactive_game(folder))


def _has_moves(record: Record) -> bool:
    """A malformed round counts as having moves, so that reading it later reports the error."""
    return any(not isinstance(one, dict) or one.get("moves") != [] for one in record["rounds"])


def interactive_game(folder: Path) -> Record:
    """Returns the game of a `dice_play` or `dice_advise` run, whether or not it is finished."""
    if (folder / stored.GAMES).exists():
        sources.record_file(folder / stored.GAMES)
        return game_log.find(folder, 0) or {}
    if stored.command_of(folder) != "dice_play" or not (folder / stored.RESULT).exists():
        raise InputError(f"{folder} holds no game: no move was entered in that run")
    # An earlier release of dice_play stored its game only in the result.
    sources.record_file(folder / stored.RESULT)
    result = stored.read_json(folder / stored.RESULT, "result")
    settings: dict[str, Any] = stored.settings(folder, dice_play.Config)
    with game_log.reading(folder):
        names, rounds = result["players"], result["rounds"]
        winner = result["winner"] and names.index(result["winner"])
    rules = dataclasses.asdict(dice_play.Config(**settings).rules_for_seats(len(names)))
    return {"game": 0, "agents": names, "rules": rules, "winner": winner, "rounds": rounds}
