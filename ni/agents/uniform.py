"""A uniformly random legal action, by counting. That is far faster than a pass over the mask."""

import jax.numpy as jnp
from jax import Array

from ni.game import NO_BID, Observation
from ni.ladder import ladder, possible_bids
from ni.rules import Rules


def random_action(rules: Rules, observation: Observation, bits: Array) -> Array:
    """Returns the legal action that 32 random `bits` pick."""
    bids, bid, palifico = ladder(rules), observation.bid, observation.palifico
    opening, in_play = bid == NO_BID, observation.dice.sum()
    listed, passed = (jnp.asarray(table) for table in possible_bids(rules))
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
