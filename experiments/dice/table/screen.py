"""Shows Liar's Dice as text: the dice, the outcome of a round, and the rules."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from experiments.output import terminal
from ni.game import notation
from ni.game.ladder import wild_face
from ni.game.rules import Rules
from ni.game.svg import PIPS
from ni.game.table import PublicTable

_FANCY = "╭───────╮", "╰───────╯", "│", "●"
_PLAIN = "+-------+", "+-------+", "|", "o"
_NO_WILD_BIDS = (
    "Only an opening bid may be on the wild face. It turns the wilds off for that round."
)
_PALIFICO = (
    "Palifico: when a player first drops to one die, with more than two players left, the next "
    "round has no wilds and no exact call. All its bids must be on the face of the opening bid."
)


def dice_picture(faces: Sequence[int]) -> str:
    """Draws dice side by side, in ASCII if the terminal does not support Unicode."""
    fancy = "utf" in (sys.stdout.encoding or "").lower()
    top, bottom, side, pip = _FANCY if fancy else _PLAIN
    rows = [[top] * len(faces)]
    for row in ("012", "345", "678"):
        spots = (" ".join(pip if spot in PIPS[face - 1] else " " for spot in row) for face in faces)
        rows.append([f"{side} {line} {side}" for line in spots])
    return "\n".join(" ".join(row) for row in [*rows, [bottom] * len(faces)])


def round_title(number: int, palifico: bool) -> str:
    return f"Round {number}, palifico" if palifico else f"Round {number}"


def note_wilds(table: PublicTable) -> None:
    """Prints a notice if the last move turned the wilds off."""
    if table.wilds_off and not table.with_moves(table.moves[:-1]).wilds_off:
        terminal.say("The wilds are off for this round.")


def disambiguated(names: Sequence[str]) -> list[str]:
    return [f"{name} (seat {n})" if names.count(name) > 1 else name for n, name in enumerate(names)]


def showdown(rules: Rules, names: Sequence[str], logged_round: Mapping[str, Any]) -> list[str]:
    """Returns the hands and the outcome of a round."""
    width, seats = max(map(len, names)), zip(names, logged_round["hands"], strict=True)
    hands = [f"  {name:<{width}}  {' '.join(map(str, hand))}" for name, hand in seats if hand]
    return hands + outcome(rules, names, logged_round)


def outcome(rules: Rules, names: Sequence[str], logged_round: Mapping[str, Any]) -> list[str]:
    hands, bid, lines = logged_round["hands"], logged_round["moves"][-2][1], []
    dice = logged_round.get("dice") or [len(hand) for hand in hands]
    count = logged_round.get("count")
    if None not in hands:
        table = PublicTable.before_game(rules).new_round(dice, 0, logged_round["palifico"])
        count = table.with_moves(logged_round["moves"]).count(hands)
    if count is not None:
        matching = terminal.pluralise(count, "matching die", "matching dice")
        lines.append(f"The bid was {bid}, and the table has {matching}.")
    for name, before, after in zip(names, dice, logged_round["dice_after"], strict=True):
        if after != before:
            change = "got a die back" if after > before else "lost a die" if after else "out"
            change = "put a die away" if rules.drops == "winner" else change
            lines.append(f"{name}: {change}.")
    return lines


def show_rules(rules: Rules) -> None:
    wild = wild_face(rules)
    order = " < ".join(notation.to_move(bid, rules) for bid in range(min(rules.num_bids, 14)))
    liar, exact = (notation.move_text(call, rules) for call in ("liar", "spot-on"))
    stakes = {
        liar: "If the bid is false the bidder loses a die; if not, the caller does.",
        "spot-on": "If the call is right, everyone else loses a die; if not, the caller does.",
        "calza": "If the call is right, the caller gets a die back; if not, the caller loses one.",
    }
    ending = "The last player with dice wins."
    if rules.drops == "winner":
        stakes = dict.fromkeys(
            stakes, "Whoever is right, the caller or the bidder, puts a die away."
        )
        ending = "The first player with no dice wins."
    wilds = "No face is wild."
    if wild is not None:
        wilds = f"{wild + 1}s are wild: they count for every face."
    more = " ..." if rules.num_bids > 14 else ""
    applies = {
        "A bid such as 3x4, or three fours, claims at least three 4s in all the hands.": True,
        f"Each bid must rank above the last: {order}{more}": True,
        "A bid on a higher face may have a lower quantity.": rules.order == "face_first",
        wilds: True,
        f"Or call {liar}. {stakes[liar]}": True,
        f"Or call {exact}, to claim that the bid is exact. {stakes[exact]}": rules.exact != "none",
        "Only a player who has lost a die may call calza.": rules.calza_after_loss,
        "A round may not open on the wild face.": not rules.wild_opening,
        _NO_WILD_BIDS: not rules.wild_bids,
        "A bid on the wild face turns the wilds off for the rest of the round.": rules.wild_ends,
        _PALIFICO: rules.palifico,
        "In a palifico round, a player with one die may change the face.": rules.palifico_switch,
        "The first call ends the game." if rules.one_round else ending: True,
    }
    terminal.show(line for line in applies if applies[line])
