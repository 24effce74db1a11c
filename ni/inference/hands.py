"""Enumerates hands as multisets: five six-sided dice give 252 hands, in place of 7,776 rolls.

Shapes use H for hands, and C for the possible numbers of matching dice, from 0 to the largest
number of dice that a player holds.
"""

import functools
import itertools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ni.game import engine
from ni.game.rules import Rules


@functools.cache
def enumerate_hands(dice: int, faces: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the hands [H, F] of `dice` dice, and the probability [H] of rolling each."""
    rolls = itertools.combinations_with_replacement(range(faces), dice)
    hands = np.array([[roll.count(face) for face in range(faces)] for roll in rolls], np.int32)
    orderings = [math.factorial(dice) // math.prod(map(math.factorial, hand)) for hand in hands]
    return hands, np.array(orderings) / faces**dice


@functools.cache
def padded_hands(max_dice: int, faces: int) -> tuple[np.ndarray, np.ndarray]:
    """Stacks the hands of 0 to `max_dice` dice, and their probabilities, padded with zeros."""
    length = math.comb(max_dice + faces - 1, max_dice)
    hands = np.zeros((max_dice + 1, length, faces), np.int32)
    chances = np.zeros((max_dice + 1, length), np.float32)
    for dice in range(max_dice + 1):
        unpadded, chance = enumerate_hands(dice, faces)
        hands[dice, : len(unpadded)], chances[dice, : len(unpadded)] = unpadded, chance
    return hands, chances


def hands_of(rules: Rules, dice: Array) -> Array:
    """Returns the hands [..., H, F] that players with `dice` [...] dice can hold."""
    return jnp.asarray(padded_hands(max(rules.dice), rules.faces)[0])[dice]


def prior(rules: Rules, dice: Array) -> Array:
    """Returns the probability [..., H] of rolling each hand of `hands_of`."""
    return jnp.asarray(padded_hands(max(rules.dice), rules.faces)[1])[dice]


def match_range(rules: Rules) -> np.ndarray:
    """Returns the C possible numbers of matching dice in one hand."""
    return np.arange(max(rules.dice) + 1, dtype=np.int32)


def matches_by_face(rules: Rules, dice: Array, wilds_off: Array) -> Array:
    """Returns how many dice of each hand count toward each face, as [..., F, H]."""
    return engine.matching_dice(rules, hands_of(rules, dice), wilds_off).mT


def match_chances(rules: Rules, chances: Array, dice: Array, wilds_off: Array) -> Array:
    """Returns P(c dice match face f) [..., F, C], from the probabilities of hands [..., H]."""
    # Without a barrier, XLA would recompute the counts for each c.
    counts = lax.optimization_barrier(matches_by_face(rules, dice, wilds_off))
    indicator = counts[..., None, :] == match_range(rules)[:, None]
    return jnp.einsum("...fch,...h->...fc", jnp.float32(indicator), chances, precision="highest")


def matches_of_seats(rules: Rules, observation: engine.Observation, seats: Array) -> Array:
    """Returns the matching dice [..., H, F] for each face, in each hand that `seats` can hold."""
    return engine.matching_dice(
        rules, hands_of(rules, observation.dice[seats]), engine.wilds_off(rules, observation)
    )
