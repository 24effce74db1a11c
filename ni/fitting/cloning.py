"""Behaviour cloning: a policy network fitted to the moves of players whose hands were shown.

A fit starts from the weights of `selfplay`, and a normal prior keeps it near them, so that network
stands in where the games show nothing. Several players are fitted together. Each one's weights are
the start, a change that all share, and a change of its own, so those who are alike share moves.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.pytrees import Tree
from ni.fitting.evidence import FLOOR
from ni.fitting.rounds import BLOCK, Round, look_at_moves
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.selfplay import agent as selfplay
from ni.selfplay import features, network
from ni.selfplay.network import Weights

SHARED_PULL, OWN_PULL = 120, 1200  # toward no change: the prior's precision for each weight
SHARPNESS = 0.7  # It scales the logits at the start, as another player has other favourite moves.
RATE = 0.0015  # Adam's highest, between games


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


def log_likelihoods(weights: Weights, examples: Example, floor: float = FLOOR) -> Array:
    """Returns that [M] of each move, with NI's floor, so that a fit is judged as it is used."""

    def one(example: Example) -> Array:
        chance = jnp.sum(example.made * jnp.exp(network.log_policy(weights, example.seen)))
        return jnp.log((1 - floor) * chance + floor / example.legal)

    return jax.vmap(one)(examples)


class Cloner(NamedTuple):
    """A fit of N players under way.

    Attributes:
        shared: The change to the weights that all share.
        own: [N, ...] Each one's own.
        moments: Adam's.
    """

    shared: Weights
    own: Weights
    moments: Tree

    @classmethod
    def of(cls, players: int) -> Self:
        import optax  # It is slow to import, and most NIs never learn.

        shared = jax.tree.map(np.zeros_like, selfplay.shipped().weights)
        own = jax.tree.map(lambda x: np.zeros((players, *x.shape), x.dtype), shared)
        return cls(shared, own, optax.ScaleByAdamState(np.int32(0), (shared, own), (shared, own)))

    @property
    def weights(self) -> Weights:
        """Each player's [N, ...]."""
        return _weights(self.shared, self.own)

    def after_steps(
        self,
        examples: Sequence[Example | None],
        rates: np.ndarray,
        moves: int,
        random: np.random.RandomState,
        floor: float = FLOOR,
    ) -> "Cloner":
        """Takes a step at each of the `rates`, on so many `moves` from each player's `examples`."""
        counts = np.array([len(one.legal) if one else 0 for one in examples], np.float32)
        stand_in = next(filter(None, examples))  # for one who has not been seen, with no weight

        def drawn(some: Example) -> Example:
            return pytrees.rows(some, random.randint(len(some.legal), size=(len(rates), moves)))

        batches = [drawn(one or stand_in) for one in examples]
        stacked = jax.tree.map(lambda *parts: np.stack(parts, 1), *batches)
        return jax.device_get(_climb(self, stacked, counts, np.float32(rates), floor))


def first_weights() -> Weights:
    weights = selfplay.shipped().weights
    return weights | {name: SHARPNESS * weights[name] for name in ("raises", "whole")}


def _weights(shared: Weights, own: Weights) -> Weights:
    return jax.tree.map(lambda a, b, c: a + b + c, first_weights(), shared, own)


@jit(tuning=SMALL_OPERATIONS)
def _climb(cloner: Cloner, batches: Example, counts: Array, rates: Array, floor: float) -> Cloner:
    """Climbs the posterior on `batches` [steps, N, moves], drawn from `counts` [N] moves."""
    import optax

    def surprise(weights: Weights, examples: Example, count: Array) -> Array:
        return -count * log_likelihoods(weights, examples, floor).mean()

    def step(cloner: Cloner, given: tuple[Example, Array]) -> tuple[Cloner, None]:
        batch, rate = given
        each = lax.map(lambda one: jax.grad(surprise)(*one), (cloner.weights, batch, counts))
        gradient = (
            jax.tree.map(lambda dx, x: dx.sum(0) + SHARED_PULL * x, each, cloner.shared),
            jax.tree.map(lambda dx, x: dx + OWN_PULL * x, each, cloner.own),
        )
        mean = jax.tree.map(lambda dx: dx / counts.sum(), gradient)
        direction, moments = optax.scale_by_adam(b2=0.99).update(mean, cloner.moments)
        shared, own = jax.tree.map(lambda x, dx: x - rate * dx, cloner[:2], direction)
        return Cloner(shared, own, moments), None

    return lax.scan(step, cloner, (batches, rates))[0]
