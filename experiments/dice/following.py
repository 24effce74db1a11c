"""Following a game at a real table. The user is player 1, in seat 0."""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from bluffbox_common.errors import InputError
from experiments.dice import advising, people, rehearsal, screen
from experiments.output import dialogue, terminal
from experiments.runs import game_log
from experiments.runs.folder import Run
from ni.core import game, notation
from ni.core.rules import Rules
from ni.play.seat import Seat

Round = dict[str, Any]  # as a log has it


@dataclasses.dataclass(frozen=True)
class Position:
    """Everything that is known so far. Each answer gives a new one, so undo is a stack."""

    seat: Seat
    names: Sequence[str]
    dice: tuple[int, ...]
    opener: int | None = None
    hand: tuple[int, ...] | None = None
    moves: tuple[tuple[int, notation.Move], ...] = ()
    earlier: tuple[Round, ...] = ()
    news: str = ""  # what the last answer brought about

    @property
    def round(self) -> Round:
        hands = [self.hand, *(None if dice else () for dice in self.dice[1:])]
        facts = {"dice": self.dice, "opener": self.opener, "palifico": self.seat.palifico}
        return facts | {"hands": hands, "moves": self.moves}

    @property
    def winner(self) -> int | None:
        rules = self.seat.rules
        if rules.one_round and self.earlier:
            (bidder, _), (caller, _) = self.earlier[0]["moves"][-2:]
            return int(caller if self.earlier[0]["right"] else bidder)
        if rules.drops == "winner":
            return self.dice.index(0) if 0 in self.dice else None
        return int(np.argmax(self.dice)) if np.count_nonzero(self.dice) == 1 else None


def follow(run: Run, seat: Seat, names: Sequence[str], dice: tuple[int, ...]) -> dict[str, Any]:
    """Asks for the game move by move, and returns the last advice that it gave."""
    rules, history, advice = seat.rules, [Position(seat, names, dice)], {}
    terminal.say(
        f"Play goes {', '.join(names)}. You are the first. Type undo, rules or quit at will."
    )
    if rules.exact == "calza" and len(names) > 2:
        terminal.say(f"For a calza out of turn, say who called it, as in: {names[-1]} calza")
    commands = {"undo": dialogue.undo_command(history), "rules": lambda: screen.explain(rules)}
    settle = functools.partial(_after_call, rules, np.array(dice), 0, 0, 1, False, False)
    steps: list[rehearsal.Step] = [*rehearsal.of_seat(seat, advises=True), settle]
    with rehearsal.in_background(steps) as ready, contextlib.suppress(dialogue.Quit):
        _resume(run, history, ready)
        while (now := history[-1]).winner is None and now.dice[0]:
            if now.hand and now.seat.to_move == 0:
                advice = advising.advice_of(now.seat, names)
                terminal.show(advising.summary(advice, 5))
            try:
                history.append(dialogue.ask(*_question(now, advice, ready), commands))
            except dialogue.Undo:
                history.pop()
            else:
                terminal.show([history[-1].news] * bool(history[-1].news))
            game_log.keep(run, _record(history[-1]))
        winner = now.winner
        terminal.say(
            "You are out." if winner is None else f"{names[winner]} wins." if winner else "You win."
        )
    return advice


def _record(now: Position) -> dict[str, Any]:
    rounds = [*now.earlier, *[now.round] * (now.hand is not None)]
    rules = dataclasses.asdict(now.seat.rules)
    return {"agents": now.names, "rules": rules, "winner": now.winner, "rounds": rounds}


def _resume(run: Run, history: list[Position], ready: Callable[[], None]) -> None:
    if run.folder is None or not (record := game_log.find(run.folder, 0)):
        return
    with game_log.reading(run.folder):
        for answer in _answers(record["rounds"]):
            history.append(_question(history[-1], {}, ready)[1](answer))
    terminal.say(f"Going on from the log, in round {len(history[-1].earlier) + 1}.")


def _answers(rounds: list[Round]) -> Iterator[str]:
    """Yields what a person might have typed to make such a log."""
    yield from (f"player {one['opener'] + 1}" for one in rounds[:1])
    for one in rounds:
        own, *others = (hand and "".join(map(str, hand)) for hand in one["hands"])
        yield own
        yield from (f"player {player + 1}: {move}" for player, move in one["moves"])
        if "right" in one:
            yield "ny"[one["right"]] if None in others else "/".join(filter(None, others))


def _question(
    now: Position, advice: dict[str, Any], ready: Callable[[], None]
) -> tuple[str, Callable[[str], Position]]:
    player = now.seat.to_move
    if now.opener is None:
        return f"Who opens (a name, or 1 to {len(now.dice)})", lambda text: _opened(now, text)
    if now.hand is None:
        prompt = f"Round {len(now.earlier) + 1}, dice {','.join(map(str, now.dice))}. Your hand"
        return prompt, lambda text: _rolled(now, text, ready)
    if player == 0:
        best = notation.spoken(advice.get("move", ""), now.seat.rules)
        return f"Your move (Enter for {best})", lambda text: _moved(now, 0, text or best)
    if player is not None:
        name = now.names[player]
        return f"{name[0].upper()}{name[1:]}'s move", lambda text: _moved(now, player, text)
    others = " / ".join(now.names[n] for n, dice in enumerate(now.dice) if n and dice)
    return f"The hands of {others}, or was the call right (y/n)", lambda text: _settled(now, text)


def _opened(now: Position, text: str) -> Position:
    if (opener := people.seat_of(text, now.names)) is None or not now.dice[opener]:
        players = (str(n + 1) for n, dice in enumerate(now.dice) if dice)
        raise InputError(f"give one of the players {', '.join(players)}, or a name")
    return dataclasses.replace(now, opener=opener)


def _rolled(now: Position, text: str, ready: Callable[[], None]) -> Position:
    seat, hand = copy.copy(now.seat), _hand(now, 0, text)
    ready()
    seat.start_round(now.dice, hand, now.opener or 0)
    news = "This is a palifico round." * seat.palifico
    return dataclasses.replace(now, seat=seat, hand=hand, news=news)


def _moved(now: Position, turn: int, text: str) -> Position:
    seat, rules, player = copy.copy(now.seat), now.seat.rules, turn
    try:
        move = notation.parse_move(text, rules)
    except InputError:
        if not (named := people.speaker(text, now.names)):
            raise
        player, move = named[0], notation.parse_move(named[1], rules)
    bidder = now.moves[-1][0] if now.moves else -1
    if player != turn and not notation.may_interrupt(rules, now.dice, bidder, player, move):
        but = "; only calza may come out of turn, from a player with dice who is not the bidder"
        raise InputError(f"it is the turn of {now.names[turn]}{but * (rules.exact == 'calza')}")
    seat.observe(player, move)
    news = "The wilds are off for this round." * (
        not now.moves and screen.turns_wilds_off(rules, move)
    )
    return dataclasses.replace(now, seat=seat, moves=(*now.moves, (player, move)), news=news)


def _settled(now: Position, text: str) -> Position:
    seat, rules, played = copy.copy(now.seat), now.seat.rules, now.round
    (bidder, bid), (caller, call) = now.moves[-2:]
    right = {"y": True, "yes": True, "n": False, "no": False}.get(text.lower().rstrip(".!"))
    if right is None:
        others = [n for n, dice in enumerate(now.dice) if n and dice]
        parts = text.split("/") if "/" in text or len(others) == 1 else text.split()
        if len(parts) != len(others):
            raise InputError(f"give {len(others)} hands, as in 13356 / 2246, or else y or n")
        for player, part in zip(others, parts, strict=True):
            played["hands"][player] = _hand(now, player, part)
        seat.showdown(played["hands"])
        count = screen.count_toward(rules, played)
        right = count < (bid.quantity or 0) if call == "liar" else count == bid.quantity
    facts = np.array(now.dice), now.opener, caller, bidder, call != "liar", right
    dice, opener = (found.tolist() for found in _after_call(rules, *facts))
    played |= {"right": right, "dice_after": dice}
    verdict = f"The call was {'right' if right else 'wrong'}."
    news = " ".join([verdict, *screen.outcome(rules, now.names, played)])
    return Position(seat, now.names, tuple(dice), opener, earlier=(*now.earlier, played), news=news)


@functools.partial(jax.jit, static_argnums=0)
def _after_call(rules: Rules, dice: Any, opener: Any, *call: Any) -> tuple[jax.Array, jax.Array]:
    after = game.settle(rules, dice, *call)
    return after, game.next_opener(rules, after, opener, *call)


def _hand(now: Position, player: int, text: str) -> tuple[int, ...]:
    hand = notation.parse_hand(text, now.seat.rules)
    if len(hand) != now.dice[player]:
        raise InputError(f"{now.names[player]} has {now.dice[player]} dice, not {len(hand)}")
    return hand
