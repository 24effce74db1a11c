"""The one-step losses that ZI and EI minimise: the chance of losing a die at once."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ni.game import engine
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import odds


class Losses(NamedTuple):
    """Tables [C, B]: the loss of raising to a bid, and of each call on it."""

    bid: Array
    liar: Array
    exact: Array


def losses(chances: odds.Odds, call_chance: Array) -> Losses:
    return Losses(chances.false * call_chance, chances.true, 1 - chances.exact)


def move_losses(rules: Rules, chances: odds.Odds, observation: engine.Observation) -> Losses:
    wilds_off = engine.wilds_off(rules, observation)
    return losses(chances, odds.call_chance(rules, observation.dice.sum(), wilds_off))


def own_row(rules: Rules, by_count: Array, observation: engine.Observation) -> Array:
    """Picks from a table [C, B] the entries [B] for the observer's own hand."""
    return by_held(by_count, engine.own_matches(rules, observation)[ladder(rules).face])


def by_held(by_count: Array, held: Array) -> Array:
    """Picks from a table [C, B] the entries [B] for the dice `held` [B] toward each bid."""
    found = by_count[0]
    for count in range(1, len(by_count)):  # Unlike a look-up, a chain of choices vectorises.
        found = jnp.where(held == count, by_count[count], found)
    return found


def own_losses(rules: Rules, chances: odds.Odds, observation: engine.Observation) -> Array:
    """Returns the observer's loss [A] for each move, infinite for an illegal one."""
    tables = move_losses(rules, chances, observation)
    bid, liar, exact = (own_row(rules, table, observation) for table in tables)
    loss = jnp.concatenate([bid, jnp.stack([liar, exact])[:, observation.bid]])
    return jnp.where(observation.legal_action_mask, loss, jnp.inf)


def least_loss(rules: Rules, chances: odds.Odds, observation: engine.Observation) -> Array:
    """Returns the policy [A] that is uniform over the legal moves of least loss."""
    loss = own_losses(rules, chances, observation)
    best = loss <= loss.min() * (1 + 1e-5)  # Rounding must not decide a tie.
    return best / best.sum()
