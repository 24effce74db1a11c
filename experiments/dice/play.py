"""A game of Liar's Dice between a person and agents."""

import contextlib
import dataclasses
import secrets
from typing import Any

import jax
import numpy as np

from bluffbox_common.errors import InputError
from bluffbox_common.integers import hashed
from experiments.dice import advising, screen
from experiments.dice_play import Config
from experiments.flags import dice as dice_flags
from experiments.flags.config import about
from experiments.output import dialogue, terminal
from experiments.runs import compiling
from experiments.runs.folder import execute
from experiments.runs.stored import Finished, Result
from ni.core import game, notation
from ni.core.rules import Rules
from ni.play.seat import Seat

_init, _step = (jax.jit(function, static_argnums=0) for function in (game.init, game.step))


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
    names = [f"{spec.partition(':')[0]}#{n + 1}" for n, spec in enumerate(specs)]
    names[humans[0]] = "You"
    sitting = _Game(rules, seats, names, humans[0])
    return execute(dataclasses.replace(config, seed=seed), lambda run: sitting.play(seed))


@dataclasses.dataclass
class _Game:
    rules: Rules
    seats: list[Seat]
    names: list[str]
    human: int

    def play(self, seed: int) -> Result:
        terminal.say("Bid as in 3x4 or 'three fours', or call liar. Also: hint, rules, quit.")
        state = _init(self.rules, jax.random.key(seed), seed % self.rules.players)
        rounds: list[dict[str, Any]] = []
        with contextlib.suppress(dialogue.Quit, KeyboardInterrupt):
            while not state.terminated and sum(len(r["moves"]) for r in rounds) < game.longest_game(
                self.rules
            ):
                state = self._round(state, rounds)
        winner = self.names[int(state.winner)] if state.terminated else None
        return {"players": self.names, "winner": winner, "rounds": rounds}

    def _round(self, state: game.State, rounds: list[dict[str, Any]]) -> game.State:
        rules, dice, palifico = self.rules, state.dice.tolist(), bool(state.palifico)
        hands = [notation.to_faces(hand) for hand in np.asarray(state.hands)]
        counts = ", ".join(f"{name}: {n}" for name, n in zip(self.names, dice, strict=True) if n)
        terminal.say(
            f"\nRound {len(rounds) + 1}{', palifico' * palifico}. {sum(dice)} dice ({counts})"
        )
        if hands[self.human]:
            terminal.say(screen.dice_picture(hands[self.human]))
        for seat, hand in zip(self.seats, hands, strict=True):
            seat.start_round(dice, hand, int(state.opener), palifico)
        moves: list[tuple[int, notation.Move]] = []
        while not moves or moves[-1][1].quantity:
            player = int(state.current_player)
            move = self._ask(state, moves) if player == self.human else self._decide(player)
            for seat in self.seats:
                seat.observe(player, move)
            moves.append((player, move))
            state = _step(rules, state, notation.to_action(move, rules))
        for seat in self.seats:
            seat.showdown(hands)
        after = state.dice.tolist()
        rounds.append({"hands": hands, "palifico": palifico, "moves": moves, "dice_after": after})
        terminal.show(screen.showdown(rules, self.names, rounds[-1]))
        return state

    def _decide(self, player: int) -> notation.Move:
        with terminal.progress_bar(f"{self.names[player]} is thinking", None), about("agents"):
            move = self.seats[player].decide()
        terminal.say(f"{self.names[player]} {'bids' if move.quantity else 'calls'} {move}")
        return move

    def _ask(self, state: game.State, moves: list[tuple[int, notation.Move]]) -> notation.Move:
        def read(text: str) -> notation.Move:
            action = notation.legal_action(text, self.rules, game.observe(state, self.human))
            return notation.to_move(action, self.rules)

        def hint() -> None:
            terminal.show(
                advising.summary(advising.advice_of(self.seats[self.human]), 3, self.names)
            )

        prompt = f"Bids: {' '.join(move for _, move in moves)}. Your move" if moves else "You open"
        return dialogue.ask(
            prompt, read, {"hint": hint, "rules": lambda: screen.explain(self.rules)}
        )


def summary(result: Result) -> terminal.Summary:
    endings = {None: "You left the game, or it reached the limit on moves.", "You": "You win!"}
    return ["", endings.get(result["winner"], f"{result['winner']} wins.")]
