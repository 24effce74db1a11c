"""Backward induction: a fast form of `rollout` with the same expectation and lower variance.

This is NI's default estimator, `estimator="swept"`. A *draw* is one sample of every opponent's hand
and principle. For each draw, the estimator computes the exact expectation of every candidate
raise's rollouts. It makes one *backward pass* over the *ladder*, which is the ordered list of all
bids. The pass goes from the highest bid to the lowest.

Once the hands are drawn, a player's move depends only on the standing (latest) bid, and bids only
rise. A player's *position* is its place in the turn order, with NI at 0. Let V_p(b) be NI's
expected reward when the player at position p faces bid b. Then

    V_p(b) = γ · [P(liar) · L_p(b) + P(exact) · E_p(b) + P(raise) · S_p(b) / W_p(b)]
    W_p(b) = Σ w_p(b′ | b)    and    S_p(b) = Σ w_p(b′ | b) · V_next(p)(b′),    over b′ > b,

where γ is the discount, and w is the weight of a raise. L is NI's reward after a call of liar, and
E is NI's reward after an exact call. The weight comes from the fields `bid`, `follow` and `step` of
the principle's `Response`:

    w(b′ | b) = bid(b′) · step^m + follow(b′) · step^n

Here m counts the bids between b and b′, and n counts the quantities between them. The second term
is 0 unless b′ has the same face as b. So each term of W and S is a running sum down the ladder:

    sum ← step · sum + weight(b) · (1 for W, or V_next(p)(b) for S)

The value of NI's raise to b is V_1(b). A rollout lasts d moves, and ends with the reward ω. The
*discount weight* is the expectation of γ^d. It follows the same recurrence, with L = E = 1.

The pass needs only the *possible* bids above the standing bid. A bid is possible if it claims no
more dice than are in play. In an average game, the pass covers under half of the ladder. The
weights of built-in principles are computed for a block of bids at a time, so that the weights fit
in the CPU's cache.

In shapes, S is the number of draws, and not the sum above.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.blocks import loop_bound
from ni.game.ladder import ladder, possible_bids
from ni.game.rules import Rules
from ni.inference.response import MoveWeights, mask_forbidden, move_type_chances
from ni.naive.decision import Decision, Draws
from ni.naive.rollout import opponent_weights

BIDS_PER_BLOCK = 16
Carry = TypeVar("Carry")
Output = TypeVar("Output")


class Value(NamedTuple):
    """V, as the expectations [P, S] of γ^d·ω and of γ^d. `discount_weight` is None if γ is 1."""

    reward: Array
    discount_weight: Array | None

    def as_arrays(self) -> tuple[Array, Array]:
        discount_weight = (
            jnp.ones_like(self.reward) if self.discount_weight is None else self.discount_weight
        )
        return self.reward, discount_weight


class Sums(NamedTuple):
    """The sums W and S, over the bids that the pass has visited so far."""

    weight: Array
    value: Value


class RunningSums(NamedTuple):
    """The carry of the pass: the two parts of the running sums.

    `any_face` [P, S] sums the weights `bid`, and `by_face` [F, P, S] sums the weights `follow`.
    """

    any_face: Sums
    by_face: Sums


class BidStep(NamedTuple):
    """One bid of the ladder, with every simulated player's weights for it.

    Attributes:
        action: [] The bid.
        face: [] Its face.
        weights: [P, S] Each player's weights for raising to the bid and for calling it. Moves that
            this round forbids have no weight.
        gap_factor: [P, S] `step`^n, where n impossible bids lie between this bid and the next
            possible bid below. The pass does not visit those n bids, but they count as skipped.
    """

    action: Array
    face: Array
    weights: MoveWeights
    gap_factor: Array

    def face_row(self, by_face: Carry) -> Carry:
        """Returns the row for this bid's face, from each table [F, ...]."""
        rows = jax.tree.map(lambda table: _row(table, self.face), by_face)
        return lax.optimization_barrier(rows)  # A copy lets XLA update the tables in place.

    def with_face_row(self, by_face: Carry, rows: Carry) -> Carry:
        def replace(table: Array, row: Array) -> Array:
            return lax.dynamic_update_index_in_dim(
                table, row, self.face, 0, allow_negative_indices=False
            )

        return jax.tree.map(replace, by_face, rows)


@dataclasses.dataclass(frozen=True)
class BackwardPass:
    """One pass down the ladder, for a batch of `draws` of one `decision`."""

    rules: Rules
    decision: Decision
    draws: Draws
    key: Array  # Only `SampledBackwardPass` uses it. This pass is deterministic, given the draws.
    discount: float

    def run(self) -> Value:
        """Returns the expectations [B, S] of γ^d·ω and of γ^d, if NI raises to each bid."""

        def visit(running: RunningSums, bid_step: BidStep) -> tuple[RunningSums, Value]:
            faced, raised = self.values_at(running, bid_step)
            return self.add_bid(running, bid_step, faced), raised

        return scan_bids(self, visit, zero_value(self.discount, self.draws.total_matches.shape[1]))

    def values_at(self, running: RunningSums, bid_step: BidStep) -> tuple[Value, Value]:
        """Applies the recurrence at bid b. Returns V(b) [P, S], and NI's value [S] of bidding b."""
        decision, draws = self.decision, self.draws
        weights, payoffs = bid_step.weights, pytrees.rows(decision.payoffs, np.s_[:, None])
        raises = jax.tree.map(jnp.add, running.any_face, bid_step.face_row(running.by_face))
        liar, exact, raising = move_type_chances(
            weights.liar, weights.exact, raises.weight, weights.compares
        )
        per_weight = raising / jnp.where(raises.weight > 0, raises.weight, 1)

        def facing(false_chance: Array, exact_chance: Array) -> Value:
            """Returns V(b), given the probabilities that the bid is false and that it is exact."""
            after_liar, after_exact = payoffs.call_values(false_chance, exact_chance)
            discount_weight = None if raises.value.discount_weight is None else liar + exact
            calls = Value(liar * after_liar + exact * after_exact, discount_weight)
            return jax.tree.map(
                lambda now, later: self.discount * (now + per_weight * later), calls, raises.value
            )

        total_matches = draws.total_matches[bid_step.face]
        quantity = jnp.asarray(ladder(self.rules).quantity)[bid_step.action]
        faced = lax.optimization_barrier(
            facing(total_matches < quantity, total_matches == quantity)
        )
        # If the very next player calls, only that player's drawn hand has affected the moves. So
        # the belief's exact odds can replace the other opponents' drawn hands. This replacement
        # removes most of the variance, and adds no bias.
        index = draws.matches[bid_step.face, 1], bid_step.action
        raised = facing(decision.next_odds.false[index], decision.next_odds.exact[index])
        return faced, pytrees.rows(raised, 1)

    def add_bid(self, running: RunningSums, bid_step: BidStep, faced: Value) -> RunningSums:
        """Adds one more bid b to the running sums W and S. `faced` is V(b)."""
        weights = bid_step.weights
        terms = Sums(jnp.float32(1), pytrees.rows(faced, self.decision.next_position))

        def add_any_face(total: Array, term: Array) -> Array:
            return bid_step.gap_factor * (weights.step * total + weights.bid * term)

        def add_on_face(totals: Array, total: Array, term: Array) -> Array:
            return bid_step.with_face_row(totals, weights.step * total + weights.follow * term)

        return RunningSums(
            jax.tree.map(add_any_face, running.any_face, terms),
            jax.tree.map(add_on_face, running.by_face, bid_step.face_row(running.by_face), terms),
        )


@dataclasses.dataclass(frozen=True)
class BackwardEstimator:
    """An estimator that runs one backward pass, of the class `pass_class`."""

    pass_class: type[BackwardPass]

    def __call__(
        self, rules: Rules, decision: Decision, draws: Draws, key: Array, discount: float
    ) -> tuple[Array, Array]:
        return self.pass_class(rules, decision, draws, key, discount).run().as_arrays()


def zero_value(discount: float, *shape: int) -> Value:
    """Returns a `Value` of zeros."""
    zeros = jnp.zeros(shape, jnp.float32)
    is_discounted = isinstance(discount, Array) or discount != 1
    return Value(zeros, zeros if is_discounted else None)


def zero_sums(rules: Rules, draws: Draws, discount: float) -> RunningSums:
    """Returns the initial running sums, which are all zero."""
    shapes = draws.principle.shape, (rules.faces, *draws.principle.shape)
    values = (zero_value(discount, *shape) for shape in shapes)
    return RunningSums(*(Sums(value.reward, value) for value in values))


def scan_bids(
    backward_pass: BackwardPass,
    visit: Callable[[RunningSums, BidStep], tuple[RunningSums, Output]],
    unvisited: Output,
) -> Output:
    """Scans `visit` over the possible bids, from the highest to the lowest, like `lax.scan`.

    Args:
        backward_pass: The pass, which has the rules, the decision and the draws.
        visit: Takes the carry and a `BidStep`, and returns the new carry and that bid's output.
        unvisited: The output for a bid that the pass does not reach.

    Returns:
        The outputs [B, ...], in the order of the ladder.
    """
    rules, decision, draws = backward_pass.rules, backward_pass.decision, backward_pass.draws
    start = zero_sums(rules, draws, backward_pass.discount)
    chex.assert_shape(draws.matches, (rules.faces, *draws.principle.shape))
    observation, block_size = decision.observation, min(BIDS_PER_BLOCK, rules.num_bids)
    # `below[b]` is the number of possible bids below bid b.
    listed_bids, below = (jnp.asarray(x[0])[observation.dice.sum()] for x in possible_bids(rules))
    num_possible, num_raises = below[-1], below[-1] - below[observation.bid + 1]

    is_ni = jnp.arange(rules.players)[:, None] == 0
    opponent = jnp.maximum(jnp.arange(rules.players)[:, None] - 1, 0)
    # The offset [F, P, S] of each simulated player's row in a block's flattened tables. A gather
    # with one index is several times faster than a gather with four.
    shape = len(decision.principles), max(rules.dice) + 1, rules.players - 1, block_size
    rows = jnp.ravel_multi_index((draws.principle, draws.matches, opponent, 0), shape, mode="clip")

    def one_block(block: Array, carry: tuple[RunningSums, Output]) -> tuple[RunningSums, Output]:
        running, outputs = carry
        bids = listed_bids[
            jnp.maximum(num_possible - 1 - block * block_size - jnp.arange(block_size + 1), 0)
        ]
        bids, gaps = bids[:-1], jnp.maximum(-jnp.diff(bids) - 1, 0)
        opponent_tables = opponent_weights(decision, bids)
        chex.assert_shape(opponent_tables.bid, shape)
        step = jnp.where(
            is_ni, decision.own_weights.step, opponent_tables.step[opponent, draws.principle]
        )
        compares = jnp.where(
            is_ni,
            decision.own_weights.compares,
            opponent_tables.compares[opponent, draws.principle],
        )
        log_step = jnp.log(jnp.maximum(step, 1e-30))
        opponent_tables = opponent_tables.map_tables(jnp.ravel)._replace(
            step=step, compares=compares
        )
        own_tables = decision.own_weights.map_tables(lambda table: table[bids])
        faces = jnp.asarray(ladder(rules).face)[bids]

        def one_bid(
            running: RunningSums, bid_inputs: tuple[Array, ...]
        ) -> tuple[RunningSums, Output]:
            column, action, face, gap = bid_inputs
            index = rows[face] + column

            def drawn(table: Array, own_table: Array) -> Array:
                entries = table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
                return jnp.where(is_ni, _row(own_table, column), entries)

            weights = opponent_tables.map_tables(drawn, own_tables)
            weights = mask_forbidden(rules, weights, observation, decision.seats[:, None], action)
            return visit(running, BidStep(action, face, weights, jnp.exp(log_step * gap)))

        running, block_outputs = lax.scan(
            one_bid, running, (jnp.arange(block_size), bids, faces, gaps)
        )
        write = functools.partial(
            lax.dynamic_update_slice_in_dim, start_index=block * block_size, axis=0
        )
        return running, jax.tree.map(write, outputs, block_outputs)

    outputs = jax.tree.map(lambda x: lax.broadcast(x, [rules.num_bids + block_size]), unvisited)
    with loop_bound(-(-rules.num_bids // block_size)):
        _, outputs = lax.fori_loop(
            0, (num_raises + block_size - 1) // block_size, one_block, (start, outputs)
        )
    is_possible, index_from_top = jnp.diff(below) > 0, num_possible - below[1:]
    return pytrees.rows(outputs, jnp.where(is_possible, index_from_top, -1))


def _row(table: Array, at: Array) -> Array:
    return lax.dynamic_index_in_dim(table, at, keepdims=False, allow_negative_indices=False)


BACKWARD_INDUCTION = BackwardEstimator(BackwardPass)
