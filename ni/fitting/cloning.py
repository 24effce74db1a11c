"""Behaviour cloning: a policy network fitted to the moves of players whose hands were shown.

A fit starts from the weights of `selfplay`, and a normal prior keeps it near them, so that network
stands in where the games show nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from ni.fitting.evidence import FLOOR
from ni.fitting.rounds import BLOCK, Round, look_at_moves
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.selfplay import agent as selfplay
from ni.selfplay import features, network
from ni.selfplay.network import Weights

PULL = 120  # toward the start: the prior's precision for each weight
MOVES = 256  # in a step
_ADAM = optax.scale_by_adam(b2=0.99)


class Example(NamedTuple):
    """One move, as a network sees it.

    Attributes:
        seen: The network's inputs.
        made: [F · R + 2] Which of its outputs is the move. A long jump may be none of them.
        legal: [] The number of legal moves.
    """

    seen: features.Inputs
    made: Array
    legal: Array


def example_of(rules: Rules, observation: Observation, action: Array) -> Example:
    seen = features.inputs(rules, observation)
    return Example(seen, seen.legal & (seen.actions == action), observation.legal_action_mask.sum())


def examples(rules: Rules, rounds: Sequence[Round]) -> tuple[np.ndarray, Example]:
    """Returns the subject [M] and the `Example` [M] of each move that has a subject, in order."""
    return look_at_moves(rules, rounds, _look)


def _look(
    rules: Rules, view: object, observation: Observation, action: Array, *_: object
) -> Example:
    return example_of(rules, observation, action)


def chances(weights: Weights, examples: Example) -> tuple[np.ndarray, np.ndarray]:
    """Returns a network's chance [M] of each move that was made, and of calling liar there."""
    every = np.asarray(_policies(weights, examples.seen))
    return np.sum(every * examples.made, 1), every[:, -2]


@jit
def _policies(weights: Weights, seen: features.Inputs) -> Array:
    return jnp.exp(lax.map(lambda one: network.log_policy(weights, one), seen, batch_size=BLOCK))


def log_likelihoods(weights: Weights, examples: Example) -> Array:
    """Returns that [M] of each move, with NI's floor, so that a fit is judged as it is used."""

    def one(example: Example) -> Array:
        chance = jnp.sum(example.made * jnp.exp(network.log_policy(weights, example.seen)))
        return jnp.log((1 - FLOOR) * chance + FLOOR / example.legal)

    return jax.vmap(one)(examples)


class Cloner(NamedTuple):
    """A fit under way: the weights, and Adam's moments."""

    weights: Weights
    moments: optax.OptState


def start() -> Cloner:
    weights = selfplay.load().weights
    return Cloner(weights, _ADAM.init(weights))


def after_steps(
    cloner: Cloner, examples: Example, rates: np.ndarray, random: np.random.RandomState
) -> Cloner:
    """Takes a step at each of the `rates`, on `MOVES` of the `examples` drawn at random."""
    count = len(examples.legal)
    batches = pytrees.rows(examples, random.randint(count, size=(len(rates), MOVES)))
    return _climb(cloner, selfplay.load().weights, batches, count, np.float32(rates))


@jit(tuning=SMALL_OPERATIONS)
def _climb(cloner: Cloner, first: Weights, batches: Example, count: int, rates: Array) -> Cloner:
    """Climbs the posterior on `batches` [steps, MOVES], which were drawn from `count` moves."""

    def surprise(weights: Weights, batch: Example) -> Array:
        straying = optax.tree_utils.tree_norm(
            optax.tree_utils.tree_sub(weights, first), squared=True
        )
        return PULL * straying / (2 * count) - log_likelihoods(weights, batch).mean()

    def step(cloner: Cloner, given: tuple[Example, Array]) -> tuple[Cloner, None]:
        batch, rate = given
        direction, moments = _ADAM.update(jax.grad(surprise)(cloner.weights, batch), cloner.moments)
        return Cloner(
            optax.tree_utils.tree_add_scale(cloner.weights, -rate, direction), moments
        ), None

    return lax.scan(step, cloner, (batches, rates))[0]
