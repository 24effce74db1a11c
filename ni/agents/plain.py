"""Bots written in plain Python. Compiled games call back to them, one turn at a time."""

import dataclasses
import functools
import random
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import jax
import numpy as np
from jax import Array

from bluffbox_common.callbacks import ask_host
from bluffbox_common.errors import InputError
from bluffbox_common.packing import with_fields
from bluffbox_common.pytrees import static
from ni.agents.base import Agent, Memory
from ni.agents.rounds import Log, PastGames, PastRound
from ni.game import notation
from ni.game.engine import Observation
from ni.game.notation import Move
from ni.game.rules import Rules

MOST_ROUNDS = 2048  # that a bot is shown


class Turn(NamedTuple):
    """What a plain-Python bot is told. Seats count from 0 and faces from 1.

    Attributes:
        rules: The rules.
        seat: Its own seat.
        hand: Its faces.
        dice: Each seat's number of dice.
        bids: This round's pairs of a seat and its bid, in order.
        bid: The standing bid, or None.
        legal: The raises from the lowest up, and then the calls.
        palifico: Whether this is a palifico round.
        rng: Seeded by the game, so a bot that draws from it repeats.
        rounds: Each earlier `PastRound` of this game.
        games: The rounds of each earlier game of a series.
    """

    rules: Rules
    seat: int
    hand: tuple[int, ...]
    dice: tuple[int, ...]
    bids: tuple[tuple[int, Move], ...]
    bid: Move | None
    legal: tuple[Move, ...]
    palifico: bool
    rng: random.Random
    rounds: tuple[PastRound, ...] = ()
    games: Sequence[tuple[PastRound, ...]] = ()


# Compiled code cannot carry an exception, so a failing bot forfeits and leaves its reason here.
_failures: dict[tuple[Agent, bytes], str] = {}


@dataclasses.dataclass(frozen=True)
class PythonBot(Agent):
    """Plays `function`, which takes a `Turn` and returns a move in any form that people type."""

    games_at_once: ClassVar[int] = 1

    function: Callable[[Turn], str] = static()
    _games: int = dataclasses.field(default=1, init=False, repr=False)  # that its log has room for

    def start(self, rules: Rules) -> Log:
        # A round costs a die, but a right calza gives one back.
        in_a_game = sum(rules.dice) * (4 if rules.exact == "calza" else 1)
        rounds = self._games * (1 if rules.one_round else in_a_game)
        return Log.empty(rules, min(rounds, MOST_ROUNDS))

    def next_game(self, rules: Rules, memory: Log) -> Log:
        return memory._replace(game=memory.game + (memory.ended > 0))

    def observe(self, rules: Rules, memory: Log, observation: Observation, action: Array) -> Log:
        return memory and memory.after_move(rules, observation, action)

    def showdown(self, rules: Rules, memory: Log, observation: Observation, hands: Array) -> Log:
        return memory and memory.after_showdown(observation, hands)

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        ask, legal = functools.partial(self.ask, rules), observation.legal_action_mask
        return ask_host(ask, legal, observation, seed_of(key), memory)

    def ask(
        self, rules: Rules, observation: Observation, seed: Array, log: Memory = ()
    ) -> np.int32:
        """Returns the bot's action, or -1 if it fails or has no move. `log` is its memory."""
        log, observation = jax.tree.map(np.asarray, (log, observation))
        if not observation.legal_action_mask.any():
            return np.int32(-1)
        try:
            move = self.function(_turn(rules, log, observation, int(seed)))
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            failure = f"raised {type(error).__name__}: {error}"
        else:
            try:
                return np.int32(notation.legal_action(move, rules, observation))
            except InputError as error:
                failure = f"played {move!r}, but {error}"
        _failures[self, _fingerprint(observation)] = failure
        return np.int32(-1)


def for_series(agent: Agent, games: int) -> Agent:
    """Gives a plain bot room to remember so many games. Any other agent is returned as it is."""
    return with_fields(agent, _games=games) if isinstance(agent, PythonBot) else agent


def seed_of(key: Array) -> Array:
    return jax.random.bits(key, dtype=np.uint32)


def illegal_move(agent: Agent, observation: Observation) -> str:
    """Says what went wrong when `agent` forfeited on seeing `observation`."""
    failure = isinstance(agent, PythonBot) and _failures.get((agent, _fingerprint(observation)))
    return failure or "played an illegal action"


def _turn(rules: Rules, log: Log, observation: Observation, seed: int) -> Turn:
    made = np.flatnonzero(np.asarray(observation.bidders) >= 0)
    bids = tuple((int(observation.bidders[bid]), notation.all_moves(rules)[bid]) for bid in made)
    past = PastGames(rules, int(observation.seat), log)
    return Turn(
        rules=rules,
        seat=int(observation.seat),
        hand=notation.to_faces(observation.hand),
        dice=tuple(observation.dice.tolist()),
        bids=bids,
        bid=bids[-1][1] if bids else None,
        legal=tuple(
            notation.all_moves(rules)[action]
            for action in np.flatnonzero(observation.legal_action_mask)
        ),
        palifico=bool(observation.palifico),
        rng=random.Random(seed),
        rounds=past.rounds(int(log.game)) if log else (),
        games=past if log and log.game else (),
    )


def _fingerprint(observation: Observation) -> bytes:
    return b"".join(
        np.asarray(x).tobytes() for x in (observation.hand, observation.dice, observation.bidders)
    )
