"""Two things that most methods of inference start from, in the forms that `ni` makes public."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ni.game import engine
from ni.game.rules import Rules
from ni.inference import hands, odds
from ni.inference.losses import own_row


def possible_hands(rules: Rules, dice: ArrayLike) -> tuple[Array, Array]:
    """Returns every hand [..., H, F] of so many `dice` [...], and the chance [..., H] to roll it.

    A hand counts its dice by face. H is the same for any number of dice, as a shorter list is
    padded with hands whose chance is 0.
    """
    return hands.hands_of(rules, jnp.asarray(dice)), hands.prior(rules, jnp.asarray(dice))


def fair_odds(rules: Rules, observation: engine.Observation) -> tuple[Array, Array]:
    """Returns the chances [B] that each bid is true, and that it is exact, to the observer.

    It knows its own hand, and takes all the other dice to be fair, whatever has been bid.
    """
    unseen = observation.dice.sum() - observation.hand.sum()
    tables = odds.fair_odds(rules, unseen, engine.wilds_off(rules, observation))
    return own_row(rules, tables.true, observation), own_row(rules, tables.exact, observation)
