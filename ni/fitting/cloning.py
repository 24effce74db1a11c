"""Behaviour cloning: a policy network fitted to the moves of players whose hands were shown.

A fit starts from some network's weights, and the prior of `pooled` keeps it near them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.compiling import jit
from ni.fitting.evidence import FLOOR
from ni.fitting.pooled import PooledFit, Posterior
from ni.fitting.rounds import BLOCK, Round, look_at_moves
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.selfplay import features, network
from ni.selfplay.network import Weights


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


POSTERIOR = Posterior(log_likelihoods, shared_precision=120, own_precision=1200)


def new_fit(start: Weights, players: int) -> PooledFit:
    return PooledFit.of(start, list(start), players)


def with_logits_scaled(weights: Weights, factor: float) -> Weights:
    return weights | {name: factor * weights[name] for name in ("raises", "whole")}
