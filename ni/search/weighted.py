"""Weighted rollouts, which replace `ni.naive.rollout` when a principle may be a `PolicyAgent`.

Backward induction does not apply to policies, and evaluating a policy is expensive. So these
rollouts need a low variance, which they get in two ways:

- At every move, both calls add to the value, each weighted by its probability. Only two things are
  sampled: whether the rollout continues, and with which raise.
- The outcome of a call is averaged over the belief about every player who has not yet moved in the
  rollout, in place of that player's drawn hand.

Weighted rollouts have the same expectation as plain rollouts. All of them make their d-th move in
one batch, and the candidate raises use common random numbers.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import backend, pytrees, streams, vmap_rules
from bluffbox_common.blocks import loop_bound, map_where
from ni.agents.base import PolicyAgent
from ni.game import sampling
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import odds
from ni.naive.decision import Decision, Draws
from ni.naive.rollout import OddsFn
from ni.search import branches as branching
from ni.search import moves
from ni.search.branches import Branches
from ni.search.moves import MoveChances
from ni.search.players import Players
from ni.search.policies import Stack


class _Rollouts(NamedTuple):
    """The loop state of N rollouts, one for each candidate raise in each draw.

    Attributes:
        depth: [] The number of the next move, where 1 is the move after NI's raise.
        player: [] The position that is to move.
        branches: The bids of each rollout.
        continues: [N] Whether the rollout is still running, because nobody has called yet.
        discounted_reward: [N] The sum of γ^d·ω over the calls so far, each weighted by its
            probability.
        discount_weight: [N] The same weighted sum of γ^d.
    """

    depth: Array
    player: Array
    branches: Branches
    continues: Array
    discounted_reward: Array
    discount_weight: Array


class _Turn(NamedTuple):
    """What all the rollouts share at one depth: the `root` of their branches, and a random seed."""

    root: Observation
    seed: streams.Seed


class _PolicyInputs(NamedTuple):
    """The bids of N rollouts, the mover's `hands` [F, N], and the indices of their `draws` [N]."""

    branches: Branches
    hands: Array
    draws: Array


class _PolicyOutputs(NamedTuple):
    """The probabilities [3, N] of a raise, liar and the exact call, and a sampled raise [N]."""

    chances: Array
    bid: Array


def roll_out(
    rules: Rules,
    decision: Decision,
    draws: Draws,
    players: Players,
    call_odds: OddsFn,
    key: Array,
    discount: float,
    max_raises: int,
) -> tuple[Array, Array]:
    """Returns two sums [B bids, S draws] over each rollout's calls, weighted by their probability.

    The first sums γ^d·ω and the second γ^d, where d is the call's depth and ω is NI's reward. A bid
    that is not legal gets 0 in both.

    `max_raises` is a static upper bound on the number of legal raises.
    """
    observation, num_draws = decision.observation, draws.total_matches.shape[1]
    legal = observation.legal_action_mask[: rules.num_bids]
    candidates = jnp.sum(jnp.cumsum(legal)[:, None] <= jnp.arange(max_raises), 0)  # padded with B
    draw_of = jnp.tile(jnp.arange(num_draws), max_raises)

    def next_move(rollouts: _Rollouts) -> _Rollouts:
        depth, player, branches = rollouts[:3]
        seat = decision.seats[player]
        root = observation._replace(seat=seat, current_player=seat, bidder=seats_before[player])
        turn = _Turn(root, streams.seed_of(streams.fold_in(key, 2 * depth)))
        inputs = _PolicyInputs(branches, jnp.tile(players.hands[player].T, max_raises), draw_of)
        policy_index = jnp.where(
            rollouts.continues, jnp.tile(players.policy_index[player], max_raises), -1
        )
        (raising, liar, exact), bids = _evaluate_policies(
            rules, players, policy_index, player, turn, inputs
        )

        def odds_in(branch: Branches, draw: Array) -> tuple[Array, Array]:
            return call_odds(branching.observation(rules, root, branch), depth, draw)

        payoffs, weight = pytrees.rows(decision.payoffs, player), jnp.float32(discount) ** depth
        after_liar, after_exact = payoffs.call_values(*jax.vmap(odds_in, -1)(branches, draw_of))
        uniform = streams.uniform(streams.fold_in(key, 2 * depth + 1), draw_of)
        return _Rollouts(
            depth=depth + 1,
            player=decision.next_position[player],
            branches=branching.after_bids(rules, branches, seat, bids),
            continues=uniform < raising,
            discounted_reward=rollouts.discounted_reward
            + weight * (liar * after_liar + exact * after_exact),
            discount_weight=rollouts.discount_weight + weight * (liar + exact),
        )

    def any_continues(rollouts: _Rollouts) -> Array:
        return rollouts.continues.any()  # The loop ends, as the highest bid cannot be raised.

    is_before = decision.next_position[:, None] == jnp.arange(rules.players)
    seats_before = decision.seats[is_before.argmax(0)]
    bids, zeros = jnp.repeat(candidates, num_draws), jnp.zeros(max_raises * num_draws, jnp.float32)
    raised = branching.after_bids(rules, branching.of(rules, observation), observation.seat, bids)
    start = _Rollouts(
        jnp.int32(1), decision.next_position[0], raised, bids < rules.num_bids, zeros, zeros
    )
    with loop_bound(rules.num_bids):
        final = lax.while_loop(any_continues, next_move, start)

    def by_bid(sums: Array) -> Array:
        rank = jnp.cumsum(legal) - 1
        return legal[:, None] * jnp.take(sums.reshape(max_raises, num_draws), rank, 0, mode="clip")

    return by_bid(final.discounted_reward), by_bid(final.discount_weight)


def _evaluate_policies(
    rules: Rules,
    players: Players,
    policy_index: Array,
    player: Array,
    turn: _Turn,
    inputs: _PolicyInputs,
) -> _PolicyOutputs:
    """Evaluates the policy of the player to move in each rollout.

    `policy_index` [N] has the index of that policy, or -1 for a rollout that has ended.
    """
    outputs = _PolicyOutputs(
        jnp.zeros((3, len(policy_index)), jnp.float32), jnp.zeros_like(policy_index)
    )

    def block_size(size: int) -> int | None:
        return size if backend.on_cpu() else None

    def by_policy(policy: PolicyAgent, turn: _Turn, batch: _PolicyInputs) -> _PolicyOutputs:
        moves_of = moves.evaluator(rules, policy, turn.root, batch.branches, batch.hands)
        return _sample_raises(rules, moves_of(policy), turn, batch.draws)

    def by_member(
        stack: Stack, offset: int, number: Array, outputs: _PolicyOutputs
    ) -> _PolicyOutputs:
        # The rollouts are divided among an ensemble's members, so each member uses smaller blocks.
        size = block_size(moves.BLOCK_SIZE if stack.size == 1 else moves.BLOCK_SIZE // 2)
        arguments = stack.member(number), turn, inputs, outputs
        return vmap_rules.map_model_where(
            policy_index == offset + number, size, by_policy, *arguments
        )

    def by_response_policy(batch: _PolicyInputs) -> _PolicyOutputs:
        def chances(table: Observation, draw: Array) -> Array:
            return players.response_policy(table, player, draw)  # type: ignore[misc]

        move_chances = moves.over_all_actions(
            rules, chances, turn.root, batch.branches, batch.draws
        )
        return _sample_raises(rules, move_chances, turn, batch.draws)

    for stack, offset in zip(players.stacks, players.offsets[:-1], strict=True):
        outputs = lax.fori_loop(0, stack.size, functools.partial(by_member, stack, offset), outputs)
    if players.response_policy:
        uses_responses = policy_index == players.offsets[-1]
        outputs = map_where(
            uses_responses, block_size(moves.BLOCK_SIZE // 2), by_response_policy, inputs, outputs
        )
    return outputs


def _sample_raises(rules: Rules, options: MoveChances, turn: _Turn, draws: Array) -> _PolicyOutputs:
    """Samples a raise in each rollout by the Gumbel-max trick.

    At one depth, the noise depends only on the draw and the bid, so the candidates share it.
    """
    bids, raises, calls = options.actions[:-2], options.chances[:-2], options.chances[-2:]
    noise = sampling.gumbel_factor(streams.key_of(turn.seed), draws * rules.num_bids + bids)
    bid = sampling.argmax_option(bids, lax.optimization_barrier(raises * noise))
    return _PolicyOutputs(jnp.concatenate([raises.sum(0, keepdims=True), calls]), bid)


def marginal_odds(rules: Rules, decision: Decision, draws: Draws) -> OddsFn:
    """Returns a `call_odds`: the probabilities that a bid is false, and that it is exact.

    By move d of a rollout, NI and the next d players have acted, so their known or sampled dice are
    used. The other hands are marginalised under NI's belief.
    """
    unseen_pmfs = [odds.zero_matches_pmf(rules)]
    for chances in decision.match_chances[:1:-1]:
        unseen_pmfs.insert(0, odds.convolve_hand(rules, unseen_pmfs[0], chances))
    pmf = jnp.stack(unseen_pmfs)  # [P - 1, F, number of matching dice]
    drawn_total = jnp.cumsum(draws.matches, 1)  # [F, P, S]
    chance_of_fewer = jnp.cumsum(pmf, 2) - pmf

    def of_bid(table: Observation, depth: Array, draw: Array) -> tuple[Array, Array]:
        quantity, face = (jnp.asarray(column)[table.bid] for column in ladder(rules)[:2])
        last = jnp.minimum(depth, rules.players - 1)
        needed = quantity - drawn_total[face, last, draw]
        index = last - 1, face, jnp.maximum(needed, 0)
        return chance_of_fewer[index], pmf[index] * (needed >= 0)

    return of_bid
