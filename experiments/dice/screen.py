"""Liar's Dice in words and in the terminal."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from experiments.output import terminal
from ni.core import game, notation
from ni.core.ladder import wild_face
from ni.core.rules import Rules
from ni.core.svg import PIPS

_PALIFICO = (
    "Palifico: when a player first drops to one die, with more than two players left, that round "
    "has no wilds and no exact call, and keeps to its opening face."
)


def dice_picture(faces: Sequence[int]) -> str:
    """Draws dice side by side, in ASCII if the terminal has nothing better."""
    fancy = "utf" in (sys.stdout.encoding or "").lower()
    top, bottom, side, pip = (
        ("╭───────╮", "╰───────╯", "│", "●") if fancy else ("+-------+",) * 2 + ("|", "o")
    )
    rows = [[top] * len(faces)]
    for row in ("012", "345", "678"):
        spots = (" ".join(pip if spot in PIPS[face - 1] else " " for spot in row) for face in faces)
        rows.append([f"{side} {some} {side}" for some in spots])
    return "\n".join(" ".join(row) for row in [*rows, [bottom] * len(faces)])


def count_toward(rules: Rules, hands: Sequence[Sequence[int]], face: int, palifico: bool) -> int:
    table = notation.to_counts((shown for hand in hands for shown in hand), rules)
    return int(game.matches(rules, table, palifico)[face - 1])


def told_apart(names: Sequence[str]) -> list[str]:
    return [f"{name} (seat {n})" if names.count(name) > 1 else name for n, name in enumerate(names)]


def showdown(rules: Rules, names: Sequence[str], played: Mapping[str, Any]) -> list[str]:
    """Returns the hands and the outcome of a round, which is given as a log has it."""
    width, seats = max(map(len, names)), zip(names, played["hands"], strict=True)
    hands = [f"  {name:<{width}}  {' '.join(map(str, hand))}" for name, hand in seats if hand]
    return hands + outcome(rules, names, played)


def outcome(rules: Rules, names: Sequence[str], played: Mapping[str, Any]) -> list[str]:
    hands, bid, lines = played["hands"], played["moves"][-2][1], []
    if None not in hands:
        count = count_toward(rules, hands, notation.Move(bid).face or 0, played["palifico"])
        lines.append(f"The bid was {bid}, and the table has {count}.")
    dice = played.get("dice") or map(len, hands)
    for name, before, after in zip(names, dice, played["dice_after"], strict=True):
        if after != before:
            change = "a die back" if after > before else "a die lost" if after else "out"
            lines.append(f"{name}: {change}.")
    return lines


def explain(rules: Rules) -> None:
    wild = wild_face(rules)
    order = " < ".join(notation.to_move(bid, rules) for bid in range(min(rules.num_bids, 14)))
    exact = {
        "spot_on": "If it is right, everyone else loses a die; if not, the caller does.",
        "calza": "If it is right, the caller gets a die back; if not, the caller loses one.",
    }
    lines = [
        "Bid that the whole table has at least so many of a face: 3x4, or three fours.",
        f"Each bid must rank above the last: {order}{' ...' * (rules.num_bids > 14)}",
        "No face is wild." if wild is None else f"{wild + 1}s are wild: they count for every face.",
        "Or call liar. If the bid is false the bidder loses a die; if not, the caller does.",
        f"Or call spot-on, that the bid is exact. {exact[rules.exact]}"
        if rules.exact in exact
        else "",
        "" if rules.wild_opening else "A round may not open on the wild face.",
        _PALIFICO if rules.palifico else "",
        "The first call ends the game." if rules.one_round else "The last player with dice wins.",
    ]
    terminal.show(line for line in lines if line)
