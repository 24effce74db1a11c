"""Finds the equilibrium strategy of each two-player round, and looks it up in compiled code.

We call such a round an endgame. The strategies normally come from one solution of the whole game.
The rounds are solved separately only if every one meets two conditions: its payoff depends only on
who wins it, and its full tree fits in memory. Both methods then give the same equilibrium.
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


def equilibria(rules: Rules, max_dice: int, wanted: Sequence[RoundKey]) -> dict[RoundKey, Strategy]:
    """Returns a strategy for each `wanted` round, from the game of up to `max_dice` dice."""
    game = rounds.heads_up(rules)
    if all(
        size.gigabytes(_standalone_rules(rules, key)) <= DEFAULT_GIGABYTES
        and rounds.is_win_or_lose(game, key)
        for key in wanted
    ):
        return {key: _solved(_standalone_rules(rules, key)) for key in wanted}
    return dict.fromkeys(wanted, solutions.solution(rules, max_dice))


def equilibria_up_to(rules: Rules, max_dice: int) -> dict[RoundKey, Strategy]:
    """Returns the equilibrium of each round that has at most `max_dice` dice in total."""
    return equilibria(rules, max_dice, rounds.all_rounds(rules, max_dice))


def prepare_lookup(rules: Rules, strategies: Mapping[RoundKey, Strategy]) -> Endgames:
    sparse = {
        key: strategy
        for key, strategy in strategies.items()
        if isinstance(strategy, SparseStrategy)
    }
    full = {key[:2]: strategy for key, strategy in strategies.items() if key not in sparse}
    return Endgames(
        tuple(full.values()), _book_arrays(rules, tuple(sparse.items())) if sparse else None
    )


def round_of(rules: Rules, observation: Observation) -> tuple[RoundKey, int]:
    """Returns the key of the current two-player round. The observer must be the player to move.

    The second result is the observer's seat in that round: 0 for the opener, and 1 for the other.
    """
    seat = int(np.sum(observation.bidders >= 0)) % 2
    own_dice = int(observation.dice[observation.seat])
    other_dice = int(observation.dice.sum()) - own_dice
    dice = (other_dice, own_dice) if seat else (own_dice, other_dice)
    return rounds.round_key(rules, *dice, (int(observation.seat) + seat) % 2), seat


def policy(rules: Rules, endgames: Endgames, observation: Observation) -> Array:
    """Returns the policy [A] of the strategy that covers this round, or zeros if none does."""
    player = jnp.sum(observation.bidders >= 0) % 2
    own_dice = observation.dice[observation.seat]
    # The opener's dice come first.
    dice = jnp.roll(jnp.stack([own_dice, observation.dice.sum() - own_dice]), player)
    heads_up = jnp.sum(observation.dice > 0) == 2
    chances = jnp.zeros(rules.num_actions, jnp.float32)
    for strategy in endgames.full:
        applies = heads_up & jnp.all(dice == np.array(strategy.rules.dice))
        first, second = (_look_up(rules, strategy, p, observation) for p in (0, 1))
        chances += jnp.where(applies, jnp.where(player == 0, first, second), 0)
    if endgames.sparse is not None:
        chances += lookup.policy(rules, endgames.sparse, observation)
    return chances


def _standalone_rules(rules: Rules, key: RoundKey) -> Rules:
    """Returns the rules of one round, as a game of its own."""
    # Under calza_after_loss, allow calza only if both players are certain to have lost a die.
    forbids_calza = rules.effective.calza_after_loss and max(key[:2]) >= min(rules.dice)
    return size.one_round(dataclasses.replace(rules, dice=key[:2], calza_after_loss=forbids_calza))


def covered_rounds(saved: Strategy, rules: Rules) -> list[RoundKey]:
    """Returns the rounds that `saved` can play. Raises an InputError if it is for other rules."""
    all_rounds = rounds.all_rounds(rules, sum(rules.dice))
    if isinstance(saved, SparseStrategy):
        covered = [key for key in all_rounds if saved.key_of(key)]
    else:
        covered = [key for key in all_rounds if key[:2] == saved.rules.dice]
    if saved.rules.one_round:
        saved_rules = saved.rules
        game_rules = _standalone_rules(rules, covered[0] if covered else all_rounds[-1])
    elif rules.one_round:
        saved_rules, game_rules = size.one_round(saved.rules), size.one_round(rules)
    else:
        saved_rules, game_rules = rounds.heads_up(saved.rules), rounds.heads_up(rules)
    game_rules = dataclasses.replace(game_rules, dice=saved_rules.dice)
    if differences := describe_differences(saved_rules, game_rules):
        raise InputError(f"the saved strategy is for other rules: {differences}")
    return covered


@functools.lru_cache(4)
def _book_arrays(rules: Rules, sparse: tuple[tuple[RoundKey, SparseStrategy], ...]) -> BookArrays:
    return lookup.flatten_books(
        rules, {key: strategy.books[strategy.key_of(key) or key] for key, strategy in sparse}
    )


@functools.cache
def _solved(rules: Rules) -> Strategy:
    # This may run while JAX traces a caller's loop, perhaps inside a device mesh. The solver must
    # run outside both the trace and the mesh.
    with jax.core.eval_context(), jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())):
        return cfr.solve(rules)


def _look_up(rules: Rules, strategy: Strategy, player: int, observation: Observation) -> Array:
    round_ladder = ladder(strategy.rules)
    # The round's bids, as actions of the whole game.
    bids = ladder(rules).action[round_ladder.quantity - 1, round_ladder.face]
    starts = np.array([block.start for block in tree.blocks(strategy.rules)], np.int32)
    node = jnp.sum(jnp.where(observation.bidders[bids] >= 0, starts, 0))
    hand = jnp.all(observation.hand == tree.hands(strategy.rules, player)[0], 1).argmax()
    raises, calls = (jnp.asarray(part, jnp.float32) for part in strategy.policies[player])
    policy = jnp.zeros(rules.num_actions, jnp.float32)
    raise_chances = jnp.where(bids > observation.bid, raises[hand, node + starts], 0)
    policy = policy.at[bids].set(raise_chances, unique_indices=True)
    call_actions = slice(rules.liar_action, rules.liar_action + len(calls))
    return policy.at[call_actions].set(
        jnp.where(observation.bid == NO_BID, 0, calls[:, hand, node])
    )
