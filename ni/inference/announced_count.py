"""The likelihood of a count of dice that the players announce without showing their hands."""

import jax.numpy as jnp
from jax import Array

from ni.game import engine
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import hands, odds


def likelihood(
    rules: Rules, observation: Observation, seats: Array, chances: Array, counts: Array
) -> Array:
    """Returns the likelihood [P - 1, H] of the announcement, given each hand of each opponent.

    The announcement is about the total number of dice that match the standing bid.

    Args:
        rules: The rules.
        observation: What the observer saw before the call.
        seats: [P - 1] The seats of the observer's opponents.
        chances: [P - 1, H] The probability of each hand of each opponent.
        counts: [total dice + 1] A mask of the totals that agree with the announcement.
    """
    dice, wilds_off = observation.dice[seats], engine.wilds_off(rules, observation)
    face = jnp.asarray(ladder(rules).face)[observation.bid]
    by_count = hands.match_chances(rules, chances, dice, wilds_off)
    own_matching = engine.own_matching_dice(rules, observation)[face]
    known = own_matching + hands.matches_by_face(rules, dice, wilds_off)[:, face]

    def of_opponent(row: int) -> Array:
        """Marginalises over the matching dice of all the other opponents."""
        rest_pmf = odds.zero_matches_pmf(rules)
        for other in (n for n in range(rules.players - 1) if n != row):
            rest_pmf = odds.convolve_hand(rules, rest_pmf, by_count[other])
        total = known[row, :, None] + jnp.arange(len(counts))
        return jnp.sum(rest_pmf[face] * counts.at[total].get(mode="fill", fill_value=False), 1)

    return jnp.stack([of_opponent(row) for row in range(rules.players - 1)])
