"""The null hypothesis for a policy: a player who moves like it, but whose raises ignore the hand.

A policy can predict an erratic player better than the default family does, and still be the worse
model to search with. The reason is that the search relies on what each bid says about the hand. So
the belief also includes this *blind bidder*. If the blind bidder explains the revealed hands
better, the posterior on the policy falls.
"""

import dataclasses

import jax.numpy as jnp
from jax import Array

from ni.game.rules import Rules


@dataclasses.dataclass(frozen=True)
class BlindBidder:
    """A principle that calls like its family's first policy, but picks a raise ignoring its hand.

    It is part of the belief, but rollouts never simulate it.
    """


def likelihood(rules: Rules, action: Array, made: Array, raises: Array, prior: Array) -> Array:
    """Returns the blind bidder's P(action | h) [H].

    For a raise, this is P(any raise | h) · P(that raise | any raise). The second factor is averaged
    over all hands.

    Args:
        rules: The rules.
        action: The move.
        made: [H] The probability of that move under the policy.
        raises: [H] The probability of any raise under the policy.
        prior: [H] The probability of rolling each hand.
    """
    among_raises = jnp.sum(prior * made) / jnp.maximum(jnp.sum(prior * raises), 1e-30)
    return jnp.where(action < rules.num_bids, raises * among_raises, made)
