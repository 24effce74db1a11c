"""Bots written in plain Python. Compiled games call back to them, one turn at a time."""

import dataclasses
import functools
import random
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import static
from ni.agents.base import Agent, Memory
from ni.core import notation
from ni.core.game import Observation
from ni.core.notation import Move
from ni.core.rules import Rules


class Turn(NamedTuple):
    """What a plain-Python bot is told. Seats count from 0 and faces from 1."""

    rules: Rules
    seat: int
    hand: tuple[int, ...]
    dice: tuple[int, ...]  # each seat's
    bids: tuple[tuple[int, Move], ...]  # this round's, in order, each with its seat
    bid: Move | None  # the standing bid
    legal: tuple[Move, ...]  # the raises from the lowest up, and then the calls
    palifico: bool
    rng: random.Random  # seeded by the game, so a bot that draws from it repeats


# Compiled code cannot carry an exception, so a failing bot forfeits and leaves its reason here.
_failures: dict[tuple[Agent, bytes], str] = {}


@dataclasses.dataclass(frozen=True)
class PythonBot(Agent):
    """Plays `function`, which takes a `Turn` and returns a move in any form that people type."""

    games_at_once: ClassVar[int] = 1

    function: Callable[[Turn], str] = static()

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        return jax.pure_callback(
            functools.partial(self.ask, rules),
            jax.ShapeDtypeStruct((), np.int32),
            observation,
            seed_of(key),
            vmap_method="sequential",
        )

    def ask(self, rules: Rules, observation: Observation, seed: Array) -> np.int32:
        """Returns the bot's action, or -1 if it fails."""
        observation = jax.tree.map(np.asarray, observation)
        if not observation.legal_action_mask.any():  # A finished game, in a batch that goes on.
            return np.int32(-1)
        try:
            move = self.function(_turn(rules, observation, int(seed)))
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            failure = f"raised {type(error).__name__}: {error}"
        else:
            try:
                return np.int32(notation.legal_action(move, rules, observation))
            except InputError as error:
                failure = f"played {move!r}, but {error}"
        _failures[self, _fingerprint(observation)] = failure
        return np.int32(-1)


def seed_of(key: Array) -> Array:
    return jax.random.bits(key, dtype=np.uint32)


def illegal_move(agent: Agent, observation: Observation) -> str:
    """Says what went wrong when `agent` forfeited on seeing `observation`."""
    failure = isinstance(agent, PythonBot) and _failures.get((agent, _fingerprint(observation)))
    return failure or "played an illegal action"


def _turn(rules: Rules, observation: Observation, seed: int) -> Turn:
    made = np.flatnonzero(np.asarray(observation.bidders) >= 0)
    bids = tuple((int(observation.bidders[bid]), _moves(rules)[bid]) for bid in made)
    return Turn(
        rules=rules,
        seat=int(observation.seat),
        hand=notation.to_faces(observation.hand),
        dice=tuple(observation.dice.tolist()),
        bids=bids,
        bid=bids[-1][1] if bids else None,
        legal=tuple(
            _moves(rules)[action] for action in np.flatnonzero(observation.legal_action_mask)
        ),
        palifico=bool(observation.palifico),
        rng=random.Random(seed),
    )


@functools.cache
def _moves(rules: Rules) -> list[Move]:
    return [notation.to_move(action, rules) for action in range(rules.num_actions)]


def _fingerprint(observation: Observation) -> bytes:
    return b"".join(
        np.asarray(x).tobytes() for x in (observation.hand, observation.dice, observation.bidders)
    )
