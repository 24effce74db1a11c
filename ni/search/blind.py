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
    """A principle that calls like its family's first policy, but whose raises ignore its hand.

    It is part of the belief, but rollouts never simulate it.
    """


def likelihood(
    rules: Rules, action: Array, move_chance: Array, raise_chance: Array, prior: Array
) -> Array:
    """Returns the blind bidder's P(action | h) [H].

    For a raise, this is P(any raise | h) · P(that raise | any raise). The second factor is averaged
    over all hands.

    Args:
        rules: The rules.
        action: The move.
        move_chance: [H] The probability of that move under the policy.
        raise_chance: [H] The probability of any raise under the policy.
        prior: [H] The probability of rolling each hand.
    """
    given_raise = jnp.sum(prior * move_chance) / jnp.maximum(jnp.sum(prior * raise_chance), 1e-30)
    return jnp.where(action < rules.num_bids, raise_chance * given_raise, move_chance)
