"""How good a roll was for one player, in numbers whose mean is exactly 0 however anyone plays."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ni.game import engine
from ni.game.ladder import wild_face
from ni.game.rules import Rules

MEASURES = 7


def of_roll(rules: Rules, state: engine.State, seat: Array) -> Array:
    """Returns [MEASURES], as whole numbers so that they add up alike in any batch.

    They are the wilds, the pairs and the height of the player's hand, the same for the average
    other hand, and the pairs that the two have in common. Each is less its mean over fair rolls.
    """
    faces, dice, own = rules.faces, state.dice, jnp.arange(rules.players) == seat
    wilds = faces * state.hands[:, wild_face(rules) or 0] - dice
    pairs = faces * jnp.sum(state.hands * (state.hands - 1), 1) - dice * (dice - 1)
    height = jnp.sum(state.hands * (2 * np.arange(faces) - faces + 1), 1)
    shared = faces * jnp.sum(state.hands * state.hands[seat], 1) - dice * dice[seat]
    by_seat, left = jnp.stack([wilds, pairs, height, shared]), jnp.sum(dice > 0)
    others = jnp.sum(by_seat * ~own, 1) * (60 // jnp.maximum(left - 1, 1))
    # A round matters more as the dice run out, and not at all to a player who is out.
    weight = (dice[seat] > 0) * (200 // dice.sum())
    return jnp.int32(weight * jnp.concatenate([60 * by_seat[:3, seat], others]))
