"""A uniformly random legal action, by counting. That is far faster than a pass over the mask."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from ni.core import game
from ni.core.game import NO_BID, Observation
from ni.core.ladder import ladder, possible_bids
from ni.core.rules import Rules


def random_action(rules: Rules, observation: Observation, bits: Array) -> Array:
    """Returns the legal action that 32 random `bits` pick."""
    bids, bid, palifico = ladder(rules), observation.bid, observation.palifico
    opening, in_play = bid == NO_BID, observation.dice.sum()
    listed, passed = possible_bids(rules)
    barred = opening & ~palifico & (not rules.effective.wild_opening)
    if not rules.effective.wild_bids:
        barred |= ~opening & ~game.wilds_off(rules, observation)
    row, player = in_play + listed.shape[1] * barred, observation.current_player
    first = _at(passed, row, bid + 1)
    raises = _at(passed, row, rules.num_bids) - first
    locked = game.face_locked(rules, observation, player) & ~opening & rules.palifico
    quantity = jnp.asarray(bids.quantity)[bid]
    raises = jnp.where(locked, in_play - quantity, raises)
    calls = ~opening * (1 + game.may_call_exact(rules, observation, player))
    # Division does not vectorise, so the barriers keep it out of the loops that do.
    bits, choices = lax.optimization_barrier((bits, jnp.uint32(raises + calls)))
    pick = lax.rem(bits, choices).astype(jnp.int32)
    raised = _at(listed, row, first + pick)
    if rules.palifico:
        same_face = jnp.asarray(bids.action)[quantity + pick, jnp.asarray(bids.face)[bid]]
        raised = jnp.where(locked, same_face, raised)
    return jnp.where(pick < raises, raised, rules.liar_action + pick - raises)


def _at(table: np.ndarray, row: Array, column: ArrayLike) -> Array:
    return jnp.take(table.ravel(), row * table.shape[-1] + column, mode="clip")
