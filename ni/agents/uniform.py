"""A uniformly random legal action, by counting. That is far faster than a pass over the mask."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array

from ni.game import NO_BID, Observation
from ni.ladder import ladder
from ni.rules import Rules


def random_action(rules: Rules, observation: Observation, bits: Array) -> Array:
    """Returns the legal action that 32 random `bits` pick."""
    bids, bid, palifico = ladder(rules), observation.bid, observation.palifico
    opening, in_play = bid == NO_BID, observation.dice.sum()
    listed, passed = (jnp.asarray(table) for table in _possible_bids(rules))
    kind = (opening & ~palifico & (not rules.wild_opening)).astype(jnp.int32)
    first = passed[kind, in_play, bid + 1]
    raises = passed[kind, in_play, -1] - first
    locked, quantity = palifico & ~opening, jnp.asarray(bids.quantity)[bid]
    raises = jnp.where(locked, in_play - quantity, raises)
    calls = ~opening * (1 + (~palifico & (rules.exact != "none")))
    pick = (bits % jnp.uint32(raises + calls)).astype(jnp.int32)
    raised = listed[kind, in_play, first + pick]
    if rules.palifico:
        same_face = jnp.asarray(bids.action)[quantity + pick, jnp.asarray(bids.face)[bid]]
        raised = jnp.where(locked, same_face, raised)
    return jnp.where(pick < raises, raised, rules.liar_action + pick - raises)


@functools.cache
def _possible_bids(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """For any bids, or those off the wild face, and each number of dice in play: the possible
    bids in order [2, dice + 1, B], and how many of them lie below each rung [2, dice + 1, B + 1].
    """
    bids = ladder(rules)
    possible = bids.quantity <= np.arange(sum(rules.dice) + 1)[:, None]
    possible = np.stack([possible, possible & ~bids.on_wild])
    passed = np.pad(possible.cumsum(2), ((0, 0), (0, 0), (1, 0)))
    return np.argsort(~possible, stable=True).astype(np.int32), passed.astype(np.int32)
