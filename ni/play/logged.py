"""Parses one logged game, which a person may have written, and checks that each move is legal."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bluffbox_common.errors import InputError, whole_number
from ni.fitting.rounds import Round, round_of
from ni.game import notation
from ni.game.notation import normalised_name
from ni.game.rules import MAX_DICE, Rules
from ni.game.table import Hand, PublicTable
from ni.play.records import Record

RulesFor = Callable[[int, str | None], Rules]  # from the number of seats, and a preset's name


class LoggedPlayer(NamedTuple):
    """The player in one seat of a logged game."""

    number: int  # the index in a tournament's --agents, or else the seat
    name: str = ""


class LoggedGame(NamedTuple):
    rules: Rules
    rounds: list[Round]  # Their `subjects` are the seats, or -1 where the hand is not known.
    players: list[LoggedPlayer]  # by seat
    winner: int | None
    tables: list[PublicTable]  # the table at the end of each round, and then the final table
    log: int = 0  # the number of the log that holds it


def game_of(record: Record, rules_for: RulesFor) -> LoggedGame:
    """Returns the `LoggedGame` in a record, or raises an InputError that names the first error.

    The record may start after the game's first round, and may stop before the game ends.
    """
    if not (logged := _listed(record, "rounds")):
        raise InputError("it has no rounds")
    with _at("round 1"):
        seats = len(_listed(logged[0], "hands"))
    rules, players = _rules(record.get("rules"), seats, rules_for), _players(record, seats)
    may_be_under_way = record.get("winner", "not given") is None
    rounds, tables, possible = [], [], [PublicTable.before_game(rules)]
    for number, entry in enumerate(logged, 1):
        with _at(f"round {number}"):
            table, hands = _start_round(entry, possible, players)
            moves = [_move(move, players) for move in _listed(entry, "moves")]
        for turn, (seat, move) in enumerate(moves, 1):
            try:
                before, table = table, _after(table, seat, move)
            except InputError as error:
                raise InputError(f"round {number}, move {turn}: {error}") from None
        with _at(f"round {number}"):
            if table.is_called:
                possible = _outcomes(table, hands, entry)
            elif number < len(logged) or "dice_after" in entry or not may_be_under_way:
                raise InputError("the round is unfinished: its last move must be a call")
        if moves:
            rounds.append(round_of(table, hands, in_turn=moves[-1][0] == before.to_move))
            tables.append(table)
    winner = _winner(record.get("winner"), possible, players)
    final_table = possible[0] if len(possible) == 1 else table
    return LoggedGame(rules, rounds, players, winner, [*tables, final_table])


def in_standard_form(record: Record, game: LoggedGame) -> Record:
    """Returns the `rounds` and `winner` of a `record`, in the format in which a run logs them.

    `game` is the result of `game_of` for that record.
    """
    rounds = []
    for entry, round_, (table, after) in zip(
        record["rounds"], game.rounds, itertools.pairwise(game.tables), strict=False
    ):
        hands = [
            list(notation.to_faces(hand)) if subject >= 0 or not dice else None
            for hand, subject, dice in zip(round_.hands, round_.subjects, table.dice, strict=True)
        ]
        moves = [[seat, str(move)] for seat, move in table.moves]
        standard: Record = {"hands": hands, "palifico": table.palifico, "moves": moves}
        if None in hands:
            standard["dice"] = list(table.dice)
        if "count" in entry:
            standard["count"] = entry["count"]
        if table.is_called and after is not table:  # The log determines the call's outcome.
            standard["dice_after"] = list(after.dice)
        rounds.append(standard)
    winner = game.tables[-1].winner if game.winner is None else game.winner
    return {"winner": winner, "rounds": rounds}


@contextlib.contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _listed(entry: object, key: str) -> list[Any]:
    if not isinstance(entry, dict) or not isinstance(value := entry.get(key), list | tuple):
        raise InputError(f'it needs "{key}": [...]')
    return list(value)


def _rules(value: object, seats: int, rules_for: RulesFor) -> Rules:
    if value is None or isinstance(value, str):
        return rules_for(seats, value and value.strip().lower())
    if not isinstance(value, dict):
        raise InputError(
            f'"rules" must be the name of a preset or an object of settings, not {value!r}'
        )
    settings = {"players": seats} | {key: value[key] for key in value if key != "preset"}
    return Rules.preset(str(value.get("preset", "classic")), **settings)


def _players(record: Record, seats: int) -> list[LoggedPlayer]:
    """Returns each seat's player. The record's `agents` are names, or indices into its `names`."""
    agents = _listed(record, "agents") if "agents" in record else range(seats)
    if len(agents) != seats:
        raise InputError(f'"agents" lists {len(agents)} players, but round 1 has {seats} hands')
    names = dict(enumerate(_listed(record, "names") if "names" in record else ()))
    return [
        LoggedPlayer(agent, str(names.get(agent, "")))
        if isinstance(agent, int)
        else LoggedPlayer(seat, str(agent).strip())
        for seat, agent in enumerate(agents)
    ]


def _seat(value: object, players: Sequence[LoggedPlayer]) -> int:
    if not isinstance(value, str):
        return whole_number("a seat", value, 0, len(players) - 1)
    seats = [
        n
        for n, player in enumerate(players)
        if normalised_name(player.name) == normalised_name(value)
    ]
    if len(seats) != 1:
        raise InputError(f"{value!r} is neither a seat's number nor the name of exactly one player")
    return seats[0]


def _move(value: object, players: Sequence[LoggedPlayer]) -> tuple[int, str]:
    """Reads [0, "2x3"], [0, [2, 3]] or [0, 2, 3]."""
    if not isinstance(value, list | tuple) or len(value) < 2:
        raise InputError(f'a move is a seat and a bid or call, as in [0, "2x3"], not {value!r}')
    seat, *rest = value
    words = rest[0] if len(rest) == 1 and isinstance(rest[0], list) else rest
    return _seat(seat, players), " ".join(map(str, words))


def _start_round(
    entry: Record, possible: list[PublicTable], players: Sequence[LoggedPlayer]
) -> tuple[PublicTable, list[Hand | None]]:
    """Returns a round's first table and hands, given the last round's `possible` outcomes."""
    rules, logged_hands = possible[0].rules, _listed(entry, "hands")
    hands = [None if hand is None else _hand(hand, rules) for hand in logged_hands]
    sizes = [len(hand) for hand in hands if hand is not None]
    stated = _listed(entry, "dice") if "dice" in entry or len(sizes) < len(hands) else sizes
    dice = tuple(whole_number("dice", count, 0, MAX_DICE) for count in stated)
    if len(dice) != len(hands) or any(
        hand is not None and len(hand) != count for hand, count in zip(hands, dice, strict=True)
    ):
        raise InputError(f'"dice" is {list(dice)}, which does not match the sizes of the hands')

    if possible[0].opener is None:  # This is the first round in the log.
        fits = len(dice) == rules.players and all(np.less_equal(dice, rules.dice))
        if not fits or np.count_nonzero(dice) < 2:
            raise InputError(
                f"it has dice {list(dice)}, but under these rules the seats start with "
                f"{list(rules.dice)}; no seat can have more, and at least two must have dice"
            )
        table = possible[0].new_round(dice, 0)
    else:
        table = _with_dice(possible, dice, "it has dice")[0]
        if table.winner is not None:
            raise InputError(f"seat {table.winner} had won the game already")

    palifico = entry.get("palifico", table.palifico)
    if palifico not in ((False, True) if rules.palifico else (False,)):
        raise InputError(f'it has "palifico": {palifico!r}, which these rules do not allow')
    # House rules differ on who opens, and fitting does not depend on it. So anyone with dice may.
    openers = [_move(move, players)[0] for move in _listed(entry, "moves")[:1]]
    if not all(dice[seat] for seat in openers):
        raise InputError(f"seat {openers[0]} opens, but has no dice")
    return table.new_round(dice, (*openers, 0)[0], bool(palifico)), hands


def _hand(value: object, rules: Rules) -> Hand:
    """Reads [1, 3, 3], "133" or 133."""
    return notation.parse_hand(value if isinstance(value, list | tuple) else str(value), rules)


def _after(table: PublicTable, seat: int, move: str) -> PublicTable:
    if table.is_called:
        raise InputError("the round has already ended with a call, so no move can follow")
    return table.after(seat, move)


def _outcomes(table: PublicTable, hands: list[Hand | None], entry: Record) -> list[PublicTable]:
    """Returns the table after a call, or both possible tables if the log does not say who won."""
    shown = [hand for hand in hands if hand is not None]
    verdicts = [table.is_right(shown)] if len(shown) == len(hands) else [True, False]
    if "count" in entry:
        count, held = (
            whole_number('"count"', entry["count"], 0, sum(table.dice)),
            table.count(shown),
        )
        if not held <= count <= held + sum(table.dice) - sum(map(len, shown)):
            raise InputError(f'it has "count": {count}, which does not agree with the hands')
        verdicts = [table.is_right_for_count(count)]
    if "right" in entry:
        if entry["right"] not in verdicts:
            raise InputError(f'it has "right": {entry["right"]!r}, which contradicts the hands')
        verdicts = [bool(entry["right"])]
    possible = [table.after_call(right) for right in verdicts]
    if "dice_after" not in entry:
        return possible
    return _with_dice(possible, tuple(_listed(entry, "dice_after")), "its dice_after are")


def _with_dice(
    possible: list[PublicTable], dice: tuple[int, ...], message_start: str
) -> list[PublicTable]:
    if not (matching := [table for table in possible if table.dice == dice]):
        left = " or ".join(str(list(table.dice)) for table in possible)
        raise InputError(
            f"{message_start} {list(dice)}, but under these rules the call leaves {left}"
        )
    return matching


def _winner(
    value: object, possible: list[PublicTable], players: Sequence[LoggedPlayer]
) -> int | None:
    if value is None:
        return None
    with _at("its winner"):
        winner = _seat(value, players)
        if not any(table.winner in (None, winner) for table in possible):
            raise InputError(f"seat {possible[0].winner} won the game, and not seat {winner}")
    return winner
