"""Rollouts: sample every opponent's hand from the belief, and simulate the round move by move.

This is the method as first described. It has two fast forms, which tests compare with it.
`backward_induction` computes the expectation of these rollouts, and `sampled` samples them all in
one pass over the bids.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees, streams
from ni.game import engine
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.game.sampling import sample
from ni.inference import response
from ni.inference.losses import select_by_held
from ni.inference.response import MoveWeights
from ni.inference.view import concatenate_views
from ni.naive.decision import Decision, Draws
from ni.naive.principles.written import are_elementwise, principle_weights

PolicyFn = Callable[[Observation, Array, Array], Array]
OddsFn = Callable[[Observation, Array, Array], tuple[Array, Array]]


class Simulation(NamedTuple):
    """The two functions that `roll_out` needs in order to simulate a set of draws.

    In both, `table` is the observation that the rollout has reached, and `draw` is the index of its
    draw.

    Attributes:
        policy: policy(table, position, draw) returns the probability [A] of each move by the player
            at that position.
        call_odds: call_odds(table, depth, draw) returns the probabilities that the standing bid is
            false, and that it is exact. The call comes `depth` moves after NI's raise.
    """

    policy: PolicyFn
    call_odds: OddsFn


class _Turn(NamedTuple):
    """The latest move of a rollout: `player` saw `table` and chose `action`, at this `depth`."""

    table: Observation
    player: Array
    action: Array
    depth: Array


def roll_out(
    rules: Rules,
    decision: Decision,
    draws: Draws,
    simulation: Simulation,
    key: Array,
    discount: float,
) -> tuple[Array, Array]:
    """Simulates one rollout for each candidate raise in each draw. Returns γ^d·ω and γ^d [B, S].

    ω is NI's reward, and d is the number of moves after NI's raise. All candidates use common
    random numbers, which reduces the variance of their differences.
    """

    def rollout(candidate: Array, draw: Array, key: Array) -> tuple[Array, Array]:
        def next_move(turn: _Turn) -> _Turn:
            table = engine.after_bid(rules, turn.table, turn.action)
            player = decision.next_position[turn.player]
            action = sample(
                streams.fold_in(key, turn.depth), simulation.policy(table, player, draw)
            )
            return _Turn(table, player, action, turn.depth + 1)

        def is_raise(turn: _Turn) -> Array:  # Bids only rise, so every rollout ends in a call.
            return (turn.action < rules.num_bids) & (turn.depth <= rules.num_bids)

        first = _Turn(decision.observation, jnp.int32(0), candidate, jnp.int32(0))
        call = lax.while_loop(is_raise, next_move, first)
        odds = simulation.call_odds(call.table, call.depth, draw)
        after_liar, after_exact = pytrees.rows(decision.payoffs, call.player).call_values(*odds)
        reward = jnp.where(call.action == rules.liar_action, after_liar, after_exact)
        discount_weight = jnp.float32(discount) ** call.depth
        return discount_weight * reward, discount_weight

    num_draws = draws.total_matches.shape[1]
    keys, zeros = jax.random.split(key, num_draws), jnp.zeros(num_draws, jnp.float32)

    def in_every_draw(candidate: Array) -> tuple[Array, Array]:
        return lax.cond(
            decision.observation.legal_action_mask[candidate],
            lambda: jax.vmap(rollout, (None, 0, 0))(candidate, jnp.arange(num_draws), keys),
            lambda: (zeros, zeros),
        )

    return lax.map(in_every_draw, jnp.arange(rules.num_bids, dtype=jnp.int32))


def simulation_of(rules: Rules, decision: Decision, draws: Draws) -> Simulation:
    """Returns the plain simulation: players follow their drawn principles, with the drawn dice."""
    policy = drawn_policy(rules, decision, draws, opponent_weights(decision))
    return Simulation(policy, showdown_odds(rules, decision, draws))


def opponent_weights(decision: Decision, bids: Array | None = None) -> MoveWeights:
    """Returns the opponents' weights [K, C, P - 1, R] under every principle.

    R is the number of `bids`, or B if `bids` is None. The fields `step` and `compares` are
    [P - 1, K].
    """
    opponents = len(decision.joint)
    if not are_elementwise(decision.principles):  # A user's principle may need the whole ladder.
        weights = jax.vmap(functools.partial(principle_weights, decision.principles))(
            decision.views
        )
        return weights.map_tables(lambda x: jnp.moveaxis(x if bids is None else x[..., bids], 0, 2))
    weights = principle_weights(decision.principles, concatenate_views(decision.views, bids))
    weights = weights.map_tables(lambda table: table.reshape(*table.shape[:2], opponents, -1))
    step, compares = (jnp.tile(x, (opponents, 1)) for x in (weights.step, weights.compares))
    return weights._replace(step=step, compares=compares)


def drawn_policy(rules: Rules, decision: Decision, draws: Draws, weights: MoveWeights) -> PolicyFn:
    """Returns the policy of the simulated players.

    `weights` comes from `opponent_weights`. An opponent uses the entries for its drawn principle
    and hand. NI uses `decision.own_weights`.
    """

    def policy(table: Observation, position: Array, draw: Array) -> Array:
        opponent, principle = position - 1, draws.principle[position, draw]
        matches = draws.matches[:, position, draw][ladder(rules).face]  # [B]
        drawn_weights = weights.map_tables(
            lambda table: select_by_held(table[principle, :, opponent], matches)
        )
        drawn_weights = drawn_weights._replace(
            step=weights.step[opponent, principle],
            compares=weights.compares[opponent, principle],
        )
        return response.move_chances(
            rules, pytrees.where(position == 0, decision.own_weights, drawn_weights), table
        )

    return policy


def showdown_odds(rules: Rules, decision: Decision, draws: Draws) -> OddsFn:
    """Returns a `call_odds` that counts the drawn dice, so each probability is 0 or 1."""

    def of_bid(table: Observation, depth: Array, draw: Array) -> tuple[Array, Array]:
        quantity, face = (jnp.asarray(column)[table.bid] for column in ladder(rules)[:2])
        return (
            draws.total_matches[face, draw] < quantity,
            draws.total_matches[face, draw] == quantity,
        )

    return of_bid


@dataclasses.dataclass(frozen=True)
class RolloutEstimator:
    """An estimator in two steps: it builds a `Simulation` from the draws, and then rolls it out."""

    simulation_of: Callable[[Rules, Decision, Draws], Simulation]
    roll_out: Callable[..., tuple[Array, Array]]

    def __call__(
        self, rules: Rules, decision: Decision, draws: Draws, key: Array, discount: float
    ) -> tuple[Array, Array]:
        simulation = self.simulation_of(rules, decision, draws)
        return self.roll_out(rules, decision, draws, simulation, key, discount)


MOVE_BY_MOVE = RolloutEstimator(simulation_of, roll_out)
