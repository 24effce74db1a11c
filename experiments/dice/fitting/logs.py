"""Logged games of Liar's Dice, read back: a run's, or a file that someone wrote."""

import dataclasses
import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bluffbox_common import sources
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.formats import check_version
from experiments import dice_play, dice_tournament
from experiments.flags import agents as agent_flags
from experiments.runs import game_log, stored
from ni.core import notation
from ni.core.rules import MAX_DICE, Rules
from ni.core.table import PublicTable
from ni.naive.replay import Round
from ni.play.records import Record

MAX_BYTES = 500_000_000
WITH_A_PERSON = "dice_play", "dice_advise"


class Game(NamedTuple):
    rules: Rules
    rounds: list[Round]  # The subjects are the seats, or -1 where the hand is not known.
    players: list[list[str]]  # for each seat, its number and any name
    winner: int | None


def read(path: Path, rules_for: Callable[[int], Rules]) -> list[Game]:
    """Reads a log or a run. Unless a run gives the rules, they are `rules_for` the seats."""
    folder, names = path if path.is_dir() else path.parent, list[str]()
    if path.is_dir() or (path.name == stored.GAMES and (folder / stored.CONFIG).exists()):
        if (command := stored.command_of(folder)) in WITH_A_PERSON:
            return games_of([(str(folder), sitting(folder))], rules_for, names)
        if command == "dice_tournament":
            given: dict[str, Any] = stored.settings(folder, dice_tournament.Config)
            config = dice_tournament.Config(**given)
            rules_for, names = config.table, agent_flags.agent_list(config.agents)
        if not (path := folder / stored.GAMES).exists():
            raise InputError(
                f"{folder} has no {stored.GAMES}; a tournament writes one with --log_games"
            )
    return games_of(records(path), rules_for, names)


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


def records(path: Path) -> Iterator[tuple[str, Record]]:
    """Yields each game's place in the file, and its record."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a file of at most {MAX_BYTES // 10**6} MB")
    sources.note(path)
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text in UTF-8: {error}") from None
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: expected one game as JSON: {error}") from None
        if isinstance(record, dict) and record.get("format") == "bluffbox games":
            check_version(
                path,
                whole_number(f"the version of {path}", record.get("version"), 1, 10**9),
                stored.VERSION,
            )
        else:
            yield f"{path}, line {number}", record


def games_of(
    found: Iterable[tuple[str, Record]], rules_for: Callable[[int], Rules], names: list[str]
) -> list[Game]:
    games, rules_for = [], functools.cache(rules_for)
    for source, record in found:
        try:
            if record["rounds"]:
                games.append(_game(source, record, rules_for, names))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{source} is not a game of Liar's Dice: {cause}") from None
    return games


def _game(source: str, record: Record, rules_for: Callable[[int], Rules], names: list[str]) -> Game:
    seats = len(record["rounds"][0]["hands"])
    rules = Rules(**record["rules"]) if "rules" in record else rules_for(seats)
    rounds, table = [], PublicTable.before_game(rules)
    for number, one in enumerate(record["rounds"], 1):
        # An unknown hand stands in as all ones. Only its size is used.
        shown = [
            [1] * whole_number("dice", one["dice"][n], 1, MAX_DICE) if hand is None else hand
            for n, hand in enumerate(one["hands"])
        ]
        hands = np.array([_counts(h if isinstance(h, str) else tuple(h), rules) for h in shown])
        dice = hands.sum(1)
        if len(hands) != rules.players or np.any(dice > rules.dice) or np.count_nonzero(dice) < 2:
            raise InputError(
                f"round {number} has dice {dice.tolist()}, but the rules have {list(rules.dice)}"
            )
        moves = [
            (whole_number("a seat", seat, 0, seats - 1), _action(move, rules))
            for seat, move in one["moves"]
        ]
        calls = [action >= rules.num_bids for _, action in moves]
        if not moves and number == len(record["rounds"]):
            break  # The log stopped as the round began.
        if not moves or any(calls[:-1]) or not dice[moves[0][0]]:
            raise InputError(
                f"round {number} must open with a player who has dice, and end at a call"
            )
        table = table.new_round(dice.tolist(), opener=moves[0][0])
        palifico = one.get("palifico", table.palifico)
        if palifico not in ((False, True) if rules.palifico else (False,)):
            raise InputError(
                f"round {number} has palifico {palifico!r}, which these rules do not allow"
            )
        if _is_interruption(table, moves):
            moves.pop()  # Its player did not choose among the raises, so a fit cannot use it.
        known = [-1 if hand is None else seat for seat, hand in enumerate(one["hands"])]
        rounds.append(Round(hands, bool(palifico), moves, known, f"{source}, round {number}"))
    agents = record.get("agents", range(seats))
    if len(agents) != seats:
        raise InputError(f"it lists {len(agents)} agents for {seats} hands")
    players = [
        [str(agent), *(names[agent : agent + 1] if isinstance(agent, int) else [str(seat)])]
        for seat, agent in enumerate(agents)
    ]
    winner = record.get("winner")
    return Game(
        rules,
        rounds,
        players,
        None if winner is None else whole_number("winner", winner, 0, seats - 1),
    )


def _is_interruption(table: PublicTable, moves: list[tuple[int, int]]) -> bool:
    """Returns whether the last of a round's moves is a calza out of turn."""
    *bids, (player, action) = moves
    if not bids or action != table.rules.exact_action:
        return False
    before = table.with_moves((seat, notation.to_move(bid, table.rules)) for seat, bid in bids)
    return player != before.to_move and before.may_interrupt(player, "spot-on")


@functools.lru_cache(2**14)
def _counts(hand: str | tuple[int, ...], rules: Rules) -> np.ndarray:
    return notation.to_counts(notation.parse_hand(hand, rules), rules)


_action = functools.lru_cache(2**14)(notation.to_action)
