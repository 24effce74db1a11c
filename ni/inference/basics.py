"""Two public helpers for writing an inference method: the possible hands, and the odds of bids."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ni.game import engine
from ni.game.rules import Rules
from ni.inference import hands, odds
from ni.inference.losses import select_own_hand


def possible_hands(rules: Rules, dice: ArrayLike) -> tuple[Array, Array]:
    """Returns every hand [..., H, F] with the given number of `dice` [...], and its probability.

    A hand is a count of dice for each face. The second result [..., H] is the probability of
    rolling each hand. H is the same for any number of dice: a shorter list is padded with hands of
    probability 0.
    """
    return hands.hands_of(rules, jnp.asarray(dice)), hands.prior(rules, jnp.asarray(dice))


def fair_odds(rules: Rules, observation: engine.Observation) -> tuple[Array, Array]:
    """Returns the probabilities [B] that each bid is true, and that it is exactly right.

    They are conditioned on the observer's own hand. All other dice are assumed to be fair, so the
    bids made so far are ignored.
    """
    unseen = observation.dice.sum() - observation.hand.sum()
    tables = odds.fair_odds(rules, unseen, engine.wilds_off(rules, observation))
    true = select_own_hand(rules, tables.true, observation)
    exact = select_own_hand(rules, tables.exact, observation)
    return true, exact
