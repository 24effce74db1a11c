"""Which strategy plays each round between two players, and its policy in compiled code.

If every round is small enough for a full tree, each is solved on its own. Otherwise all of them
come from one solution of the whole game.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError
from bluffbox_common.memory import DEFAULT_GIGABYTES
from ni.core.game import NO_BID, Observation
from ni.core.ladder import ladder
from ni.core.rules import Rules
from ni.exact import cfr, size, tree
from ni.exact.strategy import Strategy
from ni.grown import lookup, rounds, stock
from ni.grown.lookup import Shelf
from ni.grown.rounds import Dice
from ni.grown.strategy import GrownStrategy


class Endgames(NamedTuple):
    full: tuple[Strategy, ...]
    grown: Shelf | None


def chosen(rules: Rules, most_dice: int, saved: Strategy | None = None) -> dict[Dice, Strategy]:
    """Returns the strategy of each round that has at most `most_dice` in all."""
    small = {dice: _alone(rules, dice) for dice in size.pairs_of_dice(rules, most_dice)}
    found = {} if saved is None else dict.fromkeys(covered(saved, rules), saved)
    missing = [dice for dice in small if dice not in found]
    if all(size.gigabytes(small[dice]) <= DEFAULT_GIGABYTES for dice in missing):
        found |= {dice: _solved(small[dice]) for dice in missing}
    else:
        found |= dict.fromkeys(missing, stock.solution(rules, most_dice))
    return {dice: found[dice] for dice in small}


def prepared(rules: Rules, most_dice: int, saved: Strategy | None = None) -> Endgames:
    strategies = chosen(rules, most_dice, saved)
    grown = {dice: one for dice, one in strategies.items() if isinstance(one, GrownStrategy)}
    full = tuple(one for dice, one in strategies.items() if dice not in grown)
    return Endgames(full, _shelved(rules, tuple(grown.items())) if grown else None)


def policy(rules: Rules, endgames: Endgames, observation: Observation) -> Array:
    """Returns the policy [A] of the strategy that covers this round, or zeros if none does."""
    player = jnp.sum(observation.bidders >= 0) % 2
    own = observation.dice[observation.seat]
    dice = jnp.roll(jnp.stack([own, observation.dice.sum() - own]), player)  # The opener's first.
    heads_up, found = jnp.sum(observation.dice > 0) == 2, jnp.zeros(rules.num_actions, jnp.float32)
    for strategy in endgames.full:
        applies = heads_up & jnp.all(dice == np.array(strategy.rules.dice))
        first, second = (_look_up(rules, strategy, p, observation) for p in (0, 1))
        found += jnp.where(applies, jnp.where(player == 0, first, second), 0)
    if endgames.grown is not None:
        found += lookup.policy(rules, endgames.grown, observation)
    return found


def _alone(rules: Rules, dice: Dice) -> Rules:
    """Returns a round as a game of its own."""
    # Under calza_after_loss, it has no calza unless both players surely do.
    barred = rules.calza_after_loss and max(dice) >= min(rules.dice)
    return size.one_round(dataclasses.replace(rules, dice=dice, calza_after_loss=barred))


def covered(saved: Strategy, rules: Rules) -> list[Dice]:
    """Returns the rounds that `saved` can play, and refuses it if there are none."""
    theirs = saved.books if isinstance(saved, GrownStrategy) else [saved.rules.dice]
    shared = [dice for dice in size.pairs_of_dice(rules, sum(rules.dice)) if dice in theirs]
    if saved.rules.one_round:
        own, ours = saved.rules, size.one_round(rules)
        shared = [dice for dice in shared if _alone(own, dice) == _alone(rules, dice)]
    else:
        own, ours = (rounds.round_rules(one, (1, 1)) for one in (saved.rules, rules))
        if own != ours:
            shared = []
        elif not shared:
            own, ours = size.one_round(saved.rules), size.one_round(rules)
    if not shared:
        a, b = dataclasses.asdict(own), dataclasses.asdict(ours)
        other = (f"{name}={a[name]}, not {b[name]}" for name in a if a[name] != b[name])
        raise InputError(f"the saved strategy is for other rules: {'; '.join(other)}")
    return shared


@functools.lru_cache(4)
def _shelved(rules: Rules, grown: tuple[tuple[Dice, GrownStrategy], ...]) -> Shelf:
    return lookup.shelve(rules, {dice: strategy.books[dice] for dice, strategy in grown})


@functools.cache
def _solved(rules: Rules) -> Strategy:
    # A caller's own compiled loop gets here while it is traced, perhaps within a mesh of devices.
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
