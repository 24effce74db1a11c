"""Following a game at a real table. People are numbered from 1, and the user is player 1."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from bluffbox_common.errors import InputError
from experiments.dice import advising, screen
from experiments.output import dialogue, terminal
from ni.core import game, notation
from ni.play.seat import Seat


@dataclasses.dataclass(frozen=True)
class Position:
    """Everything that is known so far. Each answer gives a new one, so undo is a stack."""

    seat: Seat
    dice: tuple[int, ...]
    opener: int | None = None
    hand: tuple[int, ...] | None = None
    moves: tuple[tuple[int, notation.Move], ...] = ()
    round: int = 1


class _Undo(Exception):
    pass


def follow(seat: Seat, dice: tuple[int, ...]) -> dict[str, Any]:
    """Asks for the game move by move, and returns the last advice that it gave."""
    terminal.say(
        "You are player 1, and play goes up the numbers. Type undo, rules or quit at will."
    )
    history, advice = [Position(seat, dice)], {}

    def undo() -> None:
        if len(history) == 1:
            raise InputError("there is nothing to undo")
        raise _Undo

    commands = {"undo": undo, "rules": lambda: screen.explain(seat.rules)}
    with contextlib.suppress(dialogue.Quit):
        while not (ending := _ending(now := history[-1])):
            if now.hand and now.seat.to_move == 0:
                advice = advising.advice_of(now.seat)
                terminal.show(advising.summary(advice, 5))
            try:
                history.append(dialogue.ask(*_question(now, advice), commands))
            except _Undo:
                history.pop()
        terminal.say(ending)
    return advice


def _ending(now: Position) -> str:
    if now.seat.rules.one_round and now.round > 1:
        return "The game is over."
    return "You are out." if not now.dice[0] else "" if any(now.dice[1:]) else "You win."


def _question(now: Position, advice: dict[str, Any]) -> tuple[str, Callable[[str], Position]]:
    player = now.seat.to_move
    if now.opener is None:
        return f"Who opens (1 to {len(now.dice)})", lambda text: _opened(now, text)
    if now.hand is None:
        counts = ",".join(map(str, now.dice))
        return f"Round {now.round}, dice {counts}. Your hand", lambda text: _rolled(now, text)
    if player == 0:
        return f"Your move (Enter for {advice['move']})", lambda t: _moved(
            now, 0, t or advice["move"]
        )
    if player is not None:
        return f"Player {player + 1}'s move", lambda text: _moved(now, player, text)
    others = ", ".join(str(n + 1) for n, dice in enumerate(now.dice) if n and dice)
    prompt = f"The hands of players {others} with / between, or was the call right (y/n)"
    return prompt, lambda text: _settled(now, text)


def _opened(now: Position, text: str) -> Position:
    players = [n + 1 for n, dice in enumerate(now.dice) if dice]
    number = 1 if text.lower().rstrip(".!") in ("me", "i") else notation.player_number(text)
    if number is None or number not in players:
        raise InputError(f"give one of the players {', '.join(map(str, players))}")
    return dataclasses.replace(now, opener=number - 1)


def _rolled(now: Position, text: str) -> Position:
    seat, hand = copy.copy(now.seat), _hand(now, 0, text)
    seat.start_round(now.dice, hand, now.opener or 0)
    if seat.palifico:
        terminal.say("This is a palifico round.")
    return dataclasses.replace(now, seat=seat, hand=hand)


def _moved(now: Position, player: int, text: str) -> Position:
    seat, move = copy.copy(now.seat), notation.parse_move(text, now.seat.rules)
    seat.observe(player, move)
    return dataclasses.replace(now, seat=seat, moves=(*now.moves, (player, move)))


def _settled(now: Position, text: str) -> Position:
    seat, rules = copy.copy(now.seat), now.seat.rules
    (bidder, bid), (caller, call) = now.moves[-2:]
    right = {"y": True, "yes": True, "n": False, "no": False}.get(text.lower().rstrip(".!"))
    if right is None:
        others = [n for n, dice in enumerate(now.dice) if n and dice]
        parts = text.split("/") if "/" in text or len(others) == 1 else text.split()
        if len(parts) != len(others):
            raise InputError(f"give {len(others)} hands, as in 13356 / 2246, or else y or n")
        shown = {n: _hand(now, n, part) for n, part in zip(others, parts, strict=True)}
        hands = [now.hand or (), *(shown.get(n, ()) for n in range(1, rules.players))]
        seat.showdown(hands)
        count = screen.count_toward(rules, hands, bid.face or 0, seat.palifico)
        right = count < (bid.quantity or 0) if call == "liar" else count == bid.quantity
        terminal.say(f"The table has {count}, so the call was {'right' if right else 'wrong'}.")
    facts: Any = caller, bidder, np.bool_(call != "liar"), np.bool_(right)
    before: Any = np.array(now.dice)
    dice = game.settle(rules, before, *facts)
    opener = int(game.next_opener(rules, dice, now.opener, *facts))
    return Position(seat, tuple(dice.tolist()), opener, round=now.round + 1)


def _hand(now: Position, player: int, text: str) -> tuple[int, ...]:
    hand = notation.parse_hand(text, now.seat.rules)
    if len(hand) != now.dice[player]:
        raise InputError(f"player {player + 1} has {now.dice[player]} dice, not {len(hand)}")
    return hand
