"""A game of Liar's Dice between a person and agents."""

import contextlib
import copy
import dataclasses
import functools
import secrets
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from bluffbox_common.errors import InputError
from bluffbox_common.integers import hashed
from experiments.dice import advising, people, rehearsal, screen
from experiments.dice_play import Config
from experiments.flags import dice as dice_flags
from experiments.flags.config import about
from experiments.output import dialogue, terminal
from experiments.runs import compiling, game_log
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from ni.core import game, notation
from ni.core.rules import Rules
from ni.play.seat import Seat

_init, _step = (jax.jit(function, static_argnums=0) for function in (game.init, game.step))
_observe = jax.jit(game.observe)


def run(config: Config) -> Finished:
    compiling.configure()
    seed = secrets.randbelow(2**32) if config.seed is None else config.seed
    specs = dice_flags.agent_list(config.agents)
    humans = [n for n, spec in enumerate(specs) if spec.lower() == "human"]
    if len(humans) != 1:
        raise InputError(
            f"--agents must have human exactly once, as in human,ni,ei, not {config.agents!r}"
        )
    rules = config.game(len(specs))
    # The agents get another seed than the dice, or an agent could work them out from its key.
    with about("agents"):  # An NI sits in the person's seat too, to give hints.
        seats = [
            Seat(
                rules,
                dice_flags.with_principles("ni" if n in humans else spec, config.ni_principles),
                n,
                hashed("agents", seed),
            )
            for n, spec in enumerate(specs)
        ]
    usual = [
        f"{dice_flags.public_name(spec).partition(':')[0]}#{n + 1}" for n, spec in enumerate(specs)
    ]
    usual[humans[0]] = "You"
    sitting = _Sitting(rules, people.names_of(config.names, usual), humans[0])
    return execute(
        dataclasses.replace(config, seed=seed), lambda run: sitting.play(run, seats, seed)
    )


class _Position(NamedTuple):
    """A game between two moves. Each move gives a new one, so undo is a stack."""

    state: game.State
    seats: list[Seat]  # who have not yet heard of a round that has no moves
    moves: tuple[tuple[int, notation.Move], ...] = ()
    earlier: tuple[dict[str, Any], ...] = ()

    @property
    def round(self) -> dict[str, Any]:
        hands = [notation.to_faces(hand) for hand in np.asarray(self.state.hands)]
        return {"hands": hands, "palifico": bool(self.state.palifico), "moves": self.moves}

    def told(self) -> list[Seat]:
        """Returns copies of the seats, who know of this round."""
        seats, state = [copy.copy(seat) for seat in self.seats], self.state
        if not self.moves:
            for seat, hand in zip(seats, self.round["hands"], strict=True):
                seat.start_round(state.dice.tolist(), hand, int(state.opener), bool(state.palifico))
        return seats

    def after(self, move: notation.Move) -> "_Position":
        seats, player = self.told(), int(self.state.current_player)
        for seat in seats:
            seat.observe(player, move)
        rules, moves = seats[0].rules, (*self.moves, (player, move))
        state = _step(rules, self.state, notation.to_action(move, rules))
        if move.quantity:
            return _Position(state, seats, moves, self.earlier)
        played = self.round | {"moves": moves, "dice_after": state.dice.tolist()}
        for seat in seats:
            seat.showdown(self.round["hands"])
        return _Position(state, seats, (), (*self.earlier, played))


@dataclasses.dataclass
class _Sitting:
    rules: Rules
    names: list[str]
    human: int

    def play(self, run: Run, seats: list[Seat], seed: int) -> Result:
        rules = self.rules
        now = _Position(_init(rules, jax.random.key(seed), seed % rules.players), seats)
        steps = [step for s in seats for step in rehearsal.of_seat(s, s.seat == self.human)]
        steps += [
            functools.partial(_step, rules, now.state, 0),
            functools.partial(_observe, now.state, 0),
        ]
        history: list[_Position] = []  # The positions in which the person has had to move.
        with (
            rehearsal.in_background(steps) as ready,
            contextlib.suppress(dialogue.Quit, KeyboardInterrupt),
        ):
            screen.explain(rules)
            terminal.say("Type a move, or else hint, undo, rules or quit.")
            ready()
            now = self._resumed(run, now, history)
            self._show_round(now)
            while not now.state.terminated and not self._at_limit(now):
                now = self._next(now, history)
                game_log.keep(run, self._record(now))
        winner = self.names[int(now.state.winner)] if now.state.terminated else None
        return {"players": self.names, "winner": winner, "rounds": now.earlier}

    def _at_limit(self, now: _Position) -> bool:
        return sum(len(one["moves"]) for one in now.earlier) >= game.longest_game(self.rules)

    def _next(self, now: _Position, history: list[_Position]) -> _Position:
        if (player := int(now.state.current_player)) == self.human:
            history.append(now)
            try:
                move = self._ask(now, dialogue.undo_command(history))
            except dialogue.Undo:
                now, history[-2:] = history[-2], []
                self._show_round(now)
                return now
        else:
            with about("agents"):
                move = now.told()[player].decide()
            said = f"{'bids' if move.quantity else 'calls'} {notation.spoken(move, self.rules)}"
            terminal.say(f"{self.names[player]} {said}")
        if not now.moves and screen.turns_wilds_off(self.rules, move):
            terminal.say("The wilds are off for this round.")
        if not (now := now.after(move)).moves:
            terminal.show(screen.showdown(self.rules, self.names, now.earlier[-1]))
            self._show_round(now)
        return now

    def _ask(self, now: _Position, undo: Callable[[], None]) -> notation.Move:
        def read(text: str) -> notation.Move:
            seen = jax.device_get(_observe(now.state, self.human))
            return notation.to_move(notation.legal_action(text, self.rules, seen), self.rules)

        def hint() -> None:
            advice = advising.advice_of(now.told()[self.human], self.names)
            terminal.show(advising.summary(advice, 3))

        bids = " ".join(move for _, move in now.moves)
        commands = {"hint": hint, "undo": undo, "rules": lambda: screen.explain(self.rules)}
        return dialogue.ask(f"Bids: {bids}. Your move" if bids else "You open", read, commands)

    def _show_round(self, now: _Position) -> None:
        if now.state.terminated:
            return
        dice, title = now.state.dice.tolist(), f"Round {len(now.earlier) + 1}"
        counts = ", ".join(f"{name}: {n}" for name, n in zip(self.names, dice, strict=True) if n)
        terminal.say(
            f"\n{title}{', palifico' * now.round['palifico']}. {sum(dice)} dice ({counts})"
        )
        if hand := now.round["hands"][self.human]:
            terminal.say(screen.dice_picture(hand))

    def _record(self, now: _Position) -> dict[str, Any]:
        """The log does not give away the hands of a round under way."""
        hands = [
            None if hand and n != self.human else hand for n, hand in enumerate(now.round["hands"])
        ]
        under_way = now.round | {"hands": hands, "dice": now.state.dice.tolist()}
        return {
            "agents": self.names,
            "rules": dataclasses.asdict(self.rules),
            "winner": int(now.state.winner) if now.state.terminated else None,
            "rounds": [*now.earlier, *[under_way] * bool(now.moves)],
        }

    def _resumed(self, run: Run, now: _Position, history: list[_Position]) -> _Position:
        if run.folder is not None and (record := game_log.find(run.folder, 0)):
            with game_log.reading(run.folder):
                for player, move in (turn for one in record["rounds"] for turn in one["moves"]):
                    history += [now] * (player == self.human)
                    now = now.after(notation.parse_move(move, self.rules))
        return now


def summary(result: Result) -> terminal.Summary:
    endings = {None: "You left the game, or it reached the limit on moves.", "You": "You win!"}
    return ["", endings.get(result["winner"], f"{result['winner']} wins.")]
