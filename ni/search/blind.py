"""The null hypothesis for a policy: a player who moves as it does, but bids blind to its hand.

A policy can predict an erratic player better than the default family does, and still be the worse
model to search with, because the search relies on what each bid says about the hand. So the belief
also holds this hypothesis. If it explains the showdowns better, the policy loses its posterior.
"""

import dataclasses

import jax.numpy as jnp
from jax import Array

from ni.game.rules import Rules


@dataclasses.dataclass(frozen=True)
class BlindBidder:
    """It calls as the first policy of its family does. It is in the belief, but never simulated."""


def likelihood(rules: Rules, action: Array, made: Array, raises: Array, prior: Array) -> Array:
    """Returns P(action | h) [H]. For a raise, it is P(any raise | h) · P(that raise | any raise).

    Args:
        rules: The rules.
        action: The move.
        made: [H] Its chance under the policy.
        raises: [H] The policy's chance of any raise.
        prior: [H] The chance of rolling each hand.
    """
    among_raises = jnp.sum(prior * made) / jnp.maximum(jnp.sum(prior * raises), 1e-30)
    return jnp.where(action < rules.num_bids, raises * among_raises, made)
