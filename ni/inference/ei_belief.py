"""Infers hands from bids as the EI agent does, by modelling every player as a softmax ZI agent.

The code calls this *reading* the bids. It uses only public information, so NI also uses it as the
belief of its simulated players.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ni.game import engine
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import hands, odds, response
from ni.inference.losses import move_losses

TEMPERATURE = 0.07  # The temperature of the softmax over ZI's losses.
BLUFF_SHARE = 0.15  # The weight of the prior when it is mixed into each posterior.


class Moments(NamedTuple):
    """The mean and variance of a number of matching dice."""

    mean: Array
    variance: Array


def soft_zi(rules: Rules, observation: Observation, player: Array) -> response.MoveWeights:
    """Returns the weights of a softmax over ZI's losses, narrowed to the standing bid's face."""
    unseen = observation.dice.sum() - observation.dice[player]
    fair = odds.fair_odds(rules, unseen, engine.wilds_off(rules, observation))
    bid, liar, exact = (
        jnp.exp(-loss / TEMPERATURE) for loss in move_losses(rules, fair, observation)
    )
    weights = response.weights_of(response.Response(bid, liar, exact), fair.true.shape)
    return weights.narrowed(response.standing_face_bids(rules, observation))


def update(rules: Rules, beliefs: Array, observation: Observation, action: Array) -> Array:
    """Returns the beliefs [P, H] after the player to move plays `action`."""
    player = observation.current_player
    weights = soft_zi(rules, observation, player)
    totals = response.weight_totals(rules, weights, observation, action)
    likelihood = response.likelihood(rules, totals, observation, action)
    return beliefs.at[player].set(_keep_bluffs(beliefs[player], beliefs[player] * likelihood))


def match_chances(rules: Rules, beliefs: Array, observation: Observation) -> Array:
    """Returns the probability [P, F, C] that each player holds c matching dice for each face."""
    return hands.match_chances(
        rules, beliefs, observation.dice, engine.wilds_off(rules, observation)
    )


def update_match_chances(
    rules: Rules, beliefs: Array, chances: Array, observation: Observation, action: Array
) -> Array:
    """Returns `match_chances` for the `beliefs` after `update`, reusing the earlier `chances`."""
    if rules.bids_end_wilds:  # The move may have turned the wilds off for everyone.
        return match_chances(rules, beliefs, engine.after_bid(rules, observation, action))
    player = observation.current_player
    player_chances = hands.match_chances(
        rules, beliefs[player], observation.dice[player], observation.palifico
    )
    return lax.dynamic_update_index_in_dim(chances, player_chances, player, 0)


def moments(chances: Array) -> Moments:
    """Returns the moments [...] of distributions [..., C] over numbers of dice."""
    counts = jnp.arange(chances.shape[-1])
    mean = jnp.sum(chances * counts, -1)
    return Moments(mean, jnp.sum(chances * (counts - mean[..., None]) ** 2, -1))


def unseen_moments(rules: Rules, chances: Array, known: Array) -> Moments:
    """Returns the moments [B] of each bid's matching dice, in all but the `known` [P] hands."""
    sums = (jnp.sum(jnp.where(known[:, None], 0, moment), 0) for moment in moments(chances))
    return Moments(*(total[ladder(rules).face] for total in sums))


def moments_given_bid(
    rules: Rules, beliefs: Array, chances: Array, observation: Observation, player: Array
) -> Moments:
    """Returns the moments [B] of `player`'s matching dice for each bid, if it makes that bid."""
    weights = soft_zi(rules, observation, player)
    dice_and_wilds = observation.dice[player], engine.wilds_off(rules, observation)
    totals = response.weight_totals(rules, weights, observation)
    *_, per_weight = response.move_type_chances_by_hand(
        rules, totals, observation.bid, hands.matches_by_face(rules, *dice_and_wilds)
    )
    reach = hands.match_chances(rules, beliefs[player] * per_weight, *dice_and_wilds)
    face = ladder(rules).face
    return moments(_keep_bluffs(chances[player, face], reach[face] * weights.bid.T))


def _keep_bluffs(prior: Array, joint: Array) -> Array:
    """Normalises `joint`, and mixes in some of the `prior`, because the move may be a bluff."""
    total = joint.sum(-1, keepdims=True)
    posterior = jnp.where(total > 0, joint / total, prior)
    return (1 - BLUFF_SHARE) * posterior + BLUFF_SHARE * prior
