"""The probability that each bid is true, for a player who holds c dice that count toward it."""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import hands

TINY_VARIANCE = 1e-6  # Replaces a variance of 0, as when every die counts toward a face.


class Odds(NamedTuple):
    """The probabilities [C, B] that a bid is true, false and exactly right.

    `false` is stored separately, because 1 - `true` would round small probabilities to 0.
    """

    true: Array
    false: Array
    exact: Array


@functools.cache
def die_chance(rules: Rules) -> np.ndarray:
    """Returns the probability [2, B] that one die counts toward a bid. Row 1 has the wilds off."""
    gets_wilds = ~ladder(rules).on_wild & (rules.wild != "none")
    return np.stack([1 + gets_wilds, np.ones(rules.num_bids)]) / rules.faces


@functools.cache
def _fair_tables(rules: Rules) -> np.ndarray:
    """Returns the binomial odds [2, total dice + 1, 3, C, B].

    The first three axes are whether the wilds are off, the number of unseen dice, and the field of
    `Odds`.
    """
    total = sum(rules.dice)
    chances, kind = np.unique(die_chance(rules), return_inverse=True)
    n, k, p = np.arange(total + 1)[:, None, None], np.arange(total + 2), chances[:, None]
    binomials = np.vectorize(lambda n, k: float(math.comb(n, k)))(n, k)
    exactly = binomials * p**k * (1 - p) ** np.maximum(n - k, 0)  # [unseen, kind, k]
    at_least = np.cumsum(exactly[..., ::-1], -1)[..., ::-1]
    fewer = np.cumsum(np.pad(exactly, ((0, 0), (0, 0), (1, 0))), -1)
    needed = ladder(rules).quantity - hands.match_range(rules)[:, None]
    index = slice(None), kind.reshape(2, 1, -1), np.maximum(needed, 0)
    tables = np.stack([at_least[index], fewer[index], exactly[index] * (needed >= 0)], axis=2)
    return tables.swapaxes(0, 1).astype(np.float32)


def fair_odds(rules: Rules, unseen: Array, wilds_off: Array) -> Odds:
    """Returns the exact odds when the `unseen` dice are fair."""
    tables = np.moveaxis(_fair_tables(rules), 2, 0)
    return Odds(*(_entry(table, wilds_off, unseen) for table in tables))


def fair_odds_at(rules: Rules, unseen: Array, wilds_off: Array, held: Array, bids: Array) -> Odds:
    """Returns only the entries of `fair_odds` for the given `bids` and matching dice `held`."""
    tables = np.moveaxis(_fair_tables(rules), 2, 0)
    index = jnp.ravel_multi_index(
        (jnp.int32(wilds_off), unseen, held, bids), tables.shape[1:], mode="clip"
    )
    return Odds(*(jnp.take(table.ravel(), index, mode="clip") for table in tables))


def normal_odds(rules: Rules, mean: Array, variance: Array) -> Odds:
    """Returns odds by a normal approximation, from the moments [B] of the unseen matching dice."""
    needed = ladder(rules).quantity - hands.match_range(rules)[:, None]
    deviation = jnp.sqrt(jnp.maximum(variance, TINY_VARIANCE))
    false, true = _normal_tails((needed - 0.5 - mean) / deviation)
    _, beyond = _normal_tails((needed + 0.5 - mean) / deviation)
    return Odds(true, false, jnp.maximum(true - beyond, 0))


def zero_matches_pmf(rules: Rules) -> Array:
    """Returns a point mass at 0 matching dice [F, total dice + 1], to start `convolve_hand`."""
    return jnp.zeros((rules.faces, sum(rules.dice) + 1), jnp.float32).at[:, 0].set(1)


def convolve_hand(rules: Rules, total: Array, hand: Array) -> Array:
    """Adds one hand's matching dice to a total, by convolving their distributions.

    `hand` is [F, C]. `total` and the result are [F, total dice + 1].
    """
    shifted = jnp.stack([jnp.roll(total, c, 1) for c in hands.match_range(rules)], 2)
    return jnp.sum(shifted * hand[:, None], 2)


def exact_odds(rules: Rules, chances: Array) -> Odds:
    """Returns the exact odds, from the distributions [N, F, C] of N hands' matching dice."""
    bids, counts, total = ladder(rules), hands.match_range(rules), zero_matches_pmf(rules)
    for hand in chances:
        total = convolve_hand(rules, total, hand)
    needed = bids.quantity - counts[:, None]
    index = bids.face, np.maximum(needed, 0)
    fewer = jnp.cumsum(jnp.pad(total, ((0, 0), (1, 0))), 1)
    return Odds(
        lax.cumsum(total, 1, reverse=True)[index], fewer[index], total[index] * (needed >= 0)
    )


@functools.cache
def _call_table(rules: Rules) -> np.ndarray:
    n, p = np.arange(sum(rules.dice) + 1)[:, None], die_chance(rules)[:, None]
    z = (ladder(rules).quantity - 0.5 - n * p) / np.sqrt(np.maximum(n * p * (1 - p), TINY_VARIANCE))
    return (np.vectorize(math.erfc)(-z / math.sqrt(2)) / 2).astype(np.float32)


def call_chance(rules: Rules, in_play: Array, wilds_off: Array) -> Array:
    """Returns ZI's estimate [B] of the probability that each bid is called.

    It is Φ((q - ½ - Np) / √(Np(1 - p))), for the quantity q, N dice in play, and p = `die_chance`.
    """
    return _entry(_call_table(rules), wilds_off, in_play)


def _entry(table: np.ndarray, wilds_off: Array, dice: Array) -> Array:
    """Returns table[wilds_off, dice]. It uses one flat index, so that a batch copies whole rows."""
    return jnp.take(np.concatenate(table), wilds_off * table.shape[1] + dice, 0, mode="clip")


def _normal_tails(z: Array) -> tuple[Array, Array]:
    """Returns Φ(z) and Φ(-z), both accurate far into the tail."""
    tail = lax.erfc(jnp.abs(z) * np.float32(math.sqrt(0.5))) / 2
    return jnp.where(z < 0, tail, 1 - tail), jnp.where(z < 0, 1 - tail, tail)
