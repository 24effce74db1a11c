"""Weighted rollouts: the fast form of `rollout` where a player may follow a policy.

The sweep cannot serve there, and evaluating a policy is expensive, so each answer is used in full:

- At every move, both calls count toward the value, each weighted by its chance. Only whether the
  rollout goes on, and with which raise, is drawn.
- A call is judged by the belief's exact odds for every player who has not moved in the rollout.

They have the expectation of plain rollouts. All make their d-th move together, and the candidates
share their random numbers.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import backend, pytrees, streams
from bluffbox_common.blocks import update_where
from ni.game import engine, sampling
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import odds
from ni.naive.decision import Decision, Draws
from ni.naive.rollout import OddsFn, PolicyFn

ROLLOUTS_AT_ONCE = 32


class Stack(NamedTuple):
    """So many policies that compile once. `policy` takes the number of one, and returns it."""

    size: int
    policy: Callable[[Array | int], PolicyFn]


class Players(NamedTuple):
    """The policies by which simulated players move, and the one [P, S] that each `follows`.

    The policies are numbered through all the `stacks` in turn.
    """

    stacks: list[Stack]
    follows: Array

    @property
    def firsts(self) -> np.ndarray:
        """The number of the first policy in each stack."""
        return np.cumsum([0, *(stack.size for stack in self.stacks[:-1])])

    def policy(self, table: Observation, position: Array, draw: Array) -> Array:
        number = self.follows[position, draw]
        pairs = zip(self.stacks, self.firsts, strict=True)
        branches = [stack.policy(number - first) for stack, first in pairs]
        return lax.switch(jnp.sum(number >= self.firsts[1:]), branches, table, position, draw)


class _Rollout(NamedTuple):
    """One candidate in one draw. `paid` and `confidence` sum γ^d·ω and γ^d over its calls."""

    table: Observation
    goes_on: Array
    paid: Array
    confidence: Array


def roll_out(
    rules: Rules,
    decision: Decision,
    draws: Draws,
    players: Players,
    call_odds: OddsFn,
    key: Array,
    discount: float,
    most: int,
) -> tuple[Array, Array]:
    """Returns γ^d·ω and γ^d [B, S] for the legal raises, of which there are at `most` so many."""
    legal, count = decision.observation.legal_action_mask[: rules.num_bids], draws.shown.shape[1]
    (candidates,) = jnp.nonzero(legal, size=most, fill_value=rules.num_bids)
    draw_of = jnp.tile(jnp.arange(count), most)

    def next_moves(turn: tuple[Array, Array, _Rollout]) -> tuple[Array, Array, _Rollout]:
        depth, player, rollouts = turn
        luck = sampling.luck(streams.child(key, 2 * depth), (count, rules.num_bids))
        coin = streams.uniform(streams.child(key, 2 * depth + 1), jnp.arange(count))
        payoffs, kept = pytrees.rows(decision.payoffs, player), jnp.float32(discount) ** depth

        def move(policy: PolicyFn, row: Array, rollout: _Rollout) -> _Rollout:
            draw, table = draw_of[row], rollout.table
            raises, calls = jnp.split(policy(table, player, draw), [rules.num_bids])
            rewards = jnp.stack(payoffs.of_calls(*call_odds(table, depth, draw)))
            return _Rollout(
                engine.after_bid(rules, table, sampling.luckiest(raises, luck[draw])),
                coin[draw] < raises.sum(),
                rollout.paid + kept * jnp.sum(calls * rewards),
                rollout.confidence + kept * calls.sum(),
            )

        going, block = rollouts.goes_on, ROLLOUTS_AT_ONCE if backend.on_cpu() else None

        def move_all(stack: Stack, first: int, member: Array, rollouts: _Rollout) -> _Rollout:
            due = going & (players.follows[player, draw_of] == first + member)
            return update_where(due, block, functools.partial(move, stack.policy(member)), rollouts)

        for stack, first in zip(players.stacks, players.firsts, strict=True):
            by_member = functools.partial(move_all, stack, first)
            rollouts = lax.fori_loop(0, stack.size, by_member, rollouts)
        return depth + 1, decision.following[player], rollouts

    def goes_on(turn: tuple[Array, Array, _Rollout]) -> Array:
        return turn[2].goes_on.any()  # A raise goes up the ladder, at whose top none is left.

    def after(candidate: Array) -> _Rollout:
        table = engine.after_bid(rules, decision.observation, candidate)
        return _Rollout(table, candidate < rules.num_bids, *jnp.zeros(2, jnp.float32))

    start = jax.tree.map(lambda x: jnp.repeat(x, count, 0), jax.vmap(after)(candidates))
    *_, ended = lax.while_loop(goes_on, next_moves, (jnp.int32(1), decision.following[0], start))

    def by_bid(sums: Array) -> Array:
        is_bid = jnp.arange(rules.num_bids)[:, None] == candidates
        return jnp.dot(jnp.float32(is_bid), sums.reshape(most, count), precision="highest")

    return by_bid(ended.paid), by_bid(ended.confidence)


def exact_odds(rules: Rules, decision: Decision, draws: Draws) -> OddsFn:
    """Returns a function that gives the chances that a bid is false, and that it is exact.

    At the d-th move of a rollout the hands up to position d have shaped it, and count as drawn. The
    others are still as NI believes.
    """
    unseen = [odds.no_matches(rules)]
    for chances in decision.match_chances[:1:-1]:
        unseen.insert(0, odds.with_hand(rules, unseen[0], chances))
    exactly, seen = jnp.stack(unseen), jnp.cumsum(draws.holds, 1)  # [P - 1, F, N], [F, P, S]
    fewer = jnp.cumsum(exactly, 2) - exactly

    def of_bid(table: Observation, depth: Array, draw: Array) -> tuple[Array, Array]:
        quantity, face = (jnp.asarray(column)[table.bid] for column in ladder(rules)[:2])
        last = jnp.minimum(depth, rules.players - 1)
        needed = quantity - seen[face, last, draw]
        at = last - 1, face, jnp.maximum(needed, 0)
        return fewer[at], exactly[at] * (needed >= 0)

    return of_bid
