"""Control variates: features of a roll of the dice whose mean is exactly 0 under any policies."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ni.game import engine
from ni.game.ladder import wild_face
from ni.game.rules import Rules

NUM_FEATURES = 7


def of_roll(rules: Rules, state: engine.State, seat: Array) -> Array:
    """Returns the features [NUM_FEATURES] of a roll for `seat`.

    Three features describe the player's hand: its wilds, its pairs, and the sum of its faces. Three
    more are the same for the average opponent's hand. The last counts the pairs between the
    player's hand and the average opponent's. Each is centred on its mean over fair rolls.

    They are integers, so that their sums are the same in a batch of any size.
    """
    faces, dice, is_own = rules.faces, state.dice, jnp.arange(rules.players) == seat
    wilds = faces * state.hands[:, wild_face(rules) or 0] - dice
    pairs = faces * jnp.sum(state.hands * (state.hands - 1), 1) - dice * (dice - 1)
    face_sum = jnp.sum(state.hands * (2 * np.arange(faces) - faces + 1), 1)
    cross_pairs = faces * jnp.sum(state.hands * state.hands[seat], 1) - dice * dice[seat]
    by_seat, players_left = jnp.stack([wilds, pairs, face_sum, cross_pairs]), jnp.sum(dice > 0)
    others = jnp.sum(by_seat * ~is_own, 1) * (60 // jnp.maximum(players_left - 1, 1))
    # A round matters more as the dice run out, and not at all to a player who is out.
    weight = (dice[seat] > 0) * (200 // dice.sum())
    return jnp.int32(weight * jnp.concatenate([60 * by_seat[:3, seat], others]))
