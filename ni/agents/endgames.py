"""Finds the equilibrium strategy of each two-player round, and looks it up in compiled code.

Such a round is an endgame. The strategies normally come from one solution of the whole game. The
rounds are solved separately only if, for each round, nothing but its winner matters and its full
tree fits in memory. Both methods then give the same equilibrium.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError
from bluffbox_common.memory import DEFAULT_GIGABYTES
from ni.equilibrium.full_tree import cfr, size, tree
from ni.equilibrium.full_tree.strategy import Strategy
from ni.equilibrium.sparse_tree import lookup, rounds, solutions
from ni.equilibrium.sparse_tree.lookup import BookArrays
from ni.equilibrium.sparse_tree.rounds import RoundKey
from ni.equilibrium.sparse_tree.strategy import SparseStrategy
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules, describe_differences


class Endgames(NamedTuple):
    full: tuple[Strategy, ...]
    sparse: BookArrays | None


def equilibria(
    rules: Rules, most_dice: int, wanted: Sequence[RoundKey]
) -> dict[RoundKey, Strategy]:
    """Returns a strategy for each `wanted` round, in the game with at most `most_dice` in all."""
    game = rounds.heads_up(rules)
    if all(
        size.gigabytes(_standalone_rules(rules, one)) <= DEFAULT_GIGABYTES
        and rounds.is_win_or_lose(game, one)
        for one in wanted
    ):
        return {one: _solved(_standalone_rules(rules, one)) for one in wanted}
    return dict.fromkeys(wanted, solutions.solution(rules, most_dice))


def equilibria_up_to(rules: Rules, most_dice: int) -> dict[RoundKey, Strategy]:
    """Returns the equilibrium of each round that has at most `most_dice` in all."""
    return equilibria(rules, most_dice, rounds.all_rounds(rules, most_dice))


def prepare_lookup(rules: Rules, strategies: Mapping[RoundKey, Strategy]) -> Endgames:
    sparse = {one: found for one, found in strategies.items() if isinstance(found, SparseStrategy)}
    full = {one[:2]: found for one, found in strategies.items() if one not in sparse}
    return Endgames(
        tuple(full.values()), _book_arrays(rules, tuple(sparse.items())) if sparse else None
    )


def round_of(rules: Rules, observation: Observation) -> tuple[RoundKey, int]:
    """Returns the two-player round that the observer is in, who must be the player to move.

    The second result is the observer's seat in that round: 0 for the opener, and 1 for the other.
    """
    seat, own = int(np.sum(observation.bidders >= 0)) % 2, int(observation.dice[observation.seat])
    other = int(observation.dice.sum()) - own
    dice = (other, own) if seat else (own, other)
    return rounds.round_key(rules, *dice, (int(observation.seat) + seat) % 2), seat


def policy(rules: Rules, endgames: Endgames, observation: Observation) -> Array:
    """Returns the policy [A] of the strategy that covers this round, or zeros if none does."""
    player = jnp.sum(observation.bidders >= 0) % 2
    own = observation.dice[observation.seat]
    dice = jnp.roll(jnp.stack([own, observation.dice.sum() - own]), player)  # opener, then other
    heads_up, found = jnp.sum(observation.dice > 0) == 2, jnp.zeros(rules.num_actions, jnp.float32)
    for strategy in endgames.full:
        applies = heads_up & jnp.all(dice == np.array(strategy.rules.dice))
        first, second = (_look_up(rules, strategy, p, observation) for p in (0, 1))
        found += jnp.where(applies, jnp.where(player == 0, first, second), 0)
    if endgames.sparse is not None:
        found += lookup.policy(rules, endgames.sparse, observation)
    return found


def _standalone_rules(rules: Rules, one: RoundKey) -> Rules:
    """Returns the rules of one round, as a game of its own."""
    # Under calza_after_loss, allow calza only if both players are certain to have lost a die.
    barred = rules.effective.calza_after_loss and max(one[:2]) >= min(rules.dice)
    return size.one_round(dataclasses.replace(rules, dice=one[:2], calza_after_loss=barred))


def covered_rounds(saved: Strategy, rules: Rules) -> list[RoundKey]:
    """Returns the rounds that `saved` can play. Raises an InputError if it is for other rules."""
    every = rounds.all_rounds(rules, sum(rules.dice))
    if isinstance(saved, SparseStrategy):
        shared = [one for one in every if saved.key_of(one)]
    else:
        shared = [one for one in every if one[:2] == saved.rules.dice]
    if saved.rules.one_round:
        own, ours = saved.rules, _standalone_rules(rules, shared[0] if shared else every[-1])
    elif rules.one_round:
        own, ours = size.one_round(saved.rules), size.one_round(rules)
    else:
        own, ours = rounds.heads_up(saved.rules), rounds.heads_up(rules)
    if other := describe_differences(own, dataclasses.replace(ours, dice=own.dice)):
        raise InputError(f"the saved strategy is for other rules: {other}")
    return shared


@functools.lru_cache(4)
def _book_arrays(rules: Rules, sparse: tuple[tuple[RoundKey, SparseStrategy], ...]) -> BookArrays:
    return lookup.flatten_books(
        rules, {one: found.books[found.key_of(one) or one] for one, found in sparse}
    )


@functools.cache
def _solved(rules: Rules) -> Strategy:
    # This may run while a caller's loop is traced, perhaps inside a device mesh. So leave both.
    with jax.core.eval_context(), jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())):
        return cfr.solve(rules)


def _look_up(rules: Rules, strategy: Strategy, player: int, observation: Observation) -> Array:
    small = ladder(strategy.rules)
    bids = ladder(rules).action[small.quantity - 1, small.face]  # in the whole game's ladder
    starts = np.array([block.start for block in tree.blocks(strategy.rules)], np.int32)
    node = jnp.sum(jnp.where(observation.bidders[bids] >= 0, starts, 0))
    hand = jnp.all(observation.hand == tree.hands(strategy.rules, player)[0], 1).argmax()
    raises, calls = (jnp.asarray(part, jnp.float32) for part in strategy.policies[player])
    policy = jnp.zeros(rules.num_actions, jnp.float32)
    above = jnp.where(bids > observation.bid, raises[hand, node + starts], 0)
    policy = policy.at[bids].set(above, unique_indices=True)
    at = slice(rules.liar_action, rules.liar_action + len(calls))
    return policy.at[at].set(jnp.where(observation.bid == NO_BID, 0, calls[:, hand, node]))
