"""Behaviour cloning: fits a policy network to the moves of players whose hands were shown.

A fit starts from a given network's weights, and the prior in `pooled` keeps it near them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.compiling import jit
from ni.fitting.move_data import FLOOR
from ni.fitting.pooled import Objective, PooledFit
from ni.fitting.rounds import BLOCK_SIZE, Round, map_moves
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.selfplay import features, network
from ni.selfplay.network import Params


class NetworkExample(NamedTuple):
    """One move, as a training example for a network.

    Attributes:
        inputs: The network's inputs.
        target: [F · R + 2] The move, one-hot over the network's outputs. It is all false for a
            raise that the network cannot make, such as a long jump.
        legal: [] The number of legal moves.
    """

    inputs: features.Inputs
    target: Array
    legal: Array


def example_of(rules: Rules, observation: Observation, action: Array) -> NetworkExample:
    inputs = features.inputs(rules, observation)
    return NetworkExample(
        inputs, inputs.legal & (inputs.actions == action), observation.legal_action_mask.sum()
    )


def examples(rules: Rules, rounds: Sequence[Round]) -> tuple[np.ndarray, NetworkExample]:
    """Returns the subject [M] and the example [M] of each move that has a subject, in order.

    A subject is a player to be modelled. See `rounds.Round`.
    """
    return map_moves(rules, rounds, _move_example)


def _move_example(
    rules: Rules, view: object, observation: Observation, action: Array, *_: object
) -> NetworkExample:
    return example_of(rules, observation, action)


def chances(weights: Params, examples: NetworkExample) -> tuple[np.ndarray, np.ndarray]:
    """Returns a network's probability [M] of each move made, and of calling liar at that turn."""
    policies = np.asarray(_policies(weights, examples.inputs))
    return np.sum(policies * examples.target, 1), policies[:, -2]


@jit
def _policies(weights: Params, inputs: features.Inputs) -> Array:
    return jnp.exp(
        lax.map(lambda row: network.log_policy(weights, row), inputs, batch_size=BLOCK_SIZE)
    )


def log_likelihoods(weights: Params, examples: NetworkExample, floor: float = FLOOR) -> Array:
    """Returns the log-likelihood [M] of each move.

    As in NI's belief, the policy is mixed with a uniformly random move, at the weight `floor`.
    """

    def log_likelihood(example: NetworkExample) -> Array:
        chance = jnp.sum(example.target * jnp.exp(network.log_policy(weights, example.inputs)))
        return jnp.log((1 - floor) * chance + floor / example.legal)

    return jax.vmap(log_likelihood)(examples)


OBJECTIVE = Objective(log_likelihoods, shared_precision=120, own_precision=1200)


def new_fit(start: Params, players: int) -> PooledFit:
    return PooledFit.of(start, list(start), players)


def with_logits_scaled(weights: Params, factor: float) -> Params:
    """Returns the weights with the output layers, and so the logits, multiplied by `factor`."""
    return weights | {name: factor * weights[name] for name in ("raises", "whole")}
