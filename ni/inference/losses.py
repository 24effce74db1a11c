"""The one-step losses that the ZI and EI agents minimise: the probability of losing a die now."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ni.game import engine
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import odds


class Losses(NamedTuple):
    """Tables [C, B]: the loss of raising to each bid, and of each kind of call on that bid."""

    bid: Array
    liar: Array
    exact: Array


def losses(chances: odds.Odds, call_chance: Array) -> Losses:
    return Losses(chances.false * call_chance, chances.true, 1 - chances.exact)


def move_losses(rules: Rules, chances: odds.Odds, observation: engine.Observation) -> Losses:
    wilds_off = engine.wilds_off(rules, observation)
    return losses(chances, odds.call_chance(rules, observation.dice.sum(), wilds_off))


def select_own_hand(rules: Rules, by_count: Array, observation: engine.Observation) -> Array:
    """Selects from a table [C, B] the entries [B] for the observer's own hand."""
    return select_by_held(
        by_count, engine.own_matching_dice(rules, observation)[ladder(rules).face]
    )


def select_by_held(by_count: Array, held: Array) -> Array:
    """Returns by_count[held[b], b] for each bid b. `held` [B] is the matching dice in one hand."""
    selected = by_count[0]
    for count in range(1, len(by_count)):  # A chain of `where` vectorises, unlike a gather.
        selected = jnp.where(held == count, by_count[count], selected)
    return selected


def own_losses(rules: Rules, chances: odds.Odds, observation: engine.Observation) -> Array:
    """Returns the observer's loss [A] for each move, infinite for an illegal one."""
    tables = move_losses(rules, chances, observation)
    bid, liar, exact = (select_own_hand(rules, table, observation) for table in tables)
    loss = jnp.concatenate([bid, jnp.stack([liar, exact])[:, observation.bid]])
    return jnp.where(observation.legal_action_mask, loss, jnp.inf)


def min_loss_policy(rules: Rules, chances: odds.Odds, observation: engine.Observation) -> Array:
    """Returns the policy [A] that is uniform over the legal moves with the lowest loss."""
    loss = own_losses(rules, chances, observation)
    best = loss <= loss.min() * (1 + 1e-5)  # Rounding must not decide a tie.
    return best / best.sum()
