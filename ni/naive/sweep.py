"""The swept estimator: the fast path beside `rollout`, which gives the same values with less noise.

For each draw, it finds the exact expectation of every candidate's rollouts in one pass.

Once the hands are drawn, a player's move depends only on the standing bid, and a raise only goes
up. So V_p(b), NI's expected reward when the player at position p faces bid b, obeys

    V_p(b) = γ · [P(liar) · L_p(b) + P(exact) · E_p(b) + P(raise) · S_p(b) / W_p(b)]
    W_p(b) = Σ w_p(b′ | b)    and    S_p(b) = Σ w_p(b′ | b) · V_next(p)(b′),    over b′ > b,

where L and E are what the two calls pay. A raise's weight w has a part `bid` for any face and a
part `follow` for the standing one, and each falls by the factor `step` for every bid skipped. So
each part of W and S is a running sum down the ladder:

    sum ← step · sum + weight(b) · (1 for W, or V_next(p)(b) for S)

Raising to b is worth V_1(b). The confidence E[γ^d] follows the same recurrence, with L = E = 1.

The pass visits only the bids that the dice in play allow, down to the standing one: under half of
the ladder in an average game. Built-in principles weigh a few bids at a time, to fit the cache.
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
from bluffbox_common.blocks import at_most_passes
from ni.game.ladder import ladder, possible_bids
from ni.game.rules import Rules
from ni.inference.response import Weights, move_shares, only_allowed
from ni.naive.decision import Decision, Draws
from ni.naive.rollout import responses_of

RUNGS_AT_ONCE = 16
Carry = TypeVar("Carry")
Output = TypeVar("Output")


class Value(NamedTuple):
    """V, as the expectations [P, S] of γ^d·ω and of γ^d. Without a discount the second is None."""

    reward: Array
    confidence: Array | None

    def as_arrays(self) -> tuple[Array, Array]:
        confidence = jnp.ones_like(self.reward) if self.confidence is None else self.confidence
        return self.reward, confidence


class Sums(NamedTuple):
    """W and S, over the bids passed so far."""

    weight: Array
    value: Value


class Running(NamedTuple):
    """The two parts of the sums: `anywhere` is [P, S], and `by_face` is [F, P, S]."""

    anywhere: Sums
    by_face: Sums


class Rung(NamedTuple):
    """One bid, and how every drawn player treats it.

    Attributes:
        action: [] The bid.
        face: [] Its face.
        weights: [P, S] Each player's weights on raising to it and on calling it, under the rules
            of this round.
        gap_factor: [P, S] The product of `step` over the impossible bids between this one and the
            next one down. They are not visited, but they count as skipped.
    """

    action: Array
    face: Array
    weights: Weights
    gap_factor: Array

    def own_face(self, by_face: Carry) -> Carry:
        """Returns this face's row of each table [F, ...]."""
        rows = jax.tree.map(lambda table: _row(table, self.face), by_face)
        return lax.optimization_barrier(rows)  # Once copied out, they can be replaced in place.

    def with_own_face(self, by_face: Carry, rows: Carry) -> Carry:
        def replace(table: Array, row: Array) -> Array:
            return lax.dynamic_update_index_in_dim(
                table, row, self.face, 0, allow_negative_indices=False
            )

        return jax.tree.map(replace, by_face, rows)


@dataclasses.dataclass(frozen=True)
class Sweep:
    """One pass down the ladder, for some `draws` of a `decision`."""

    rules: Rules
    decision: Decision
    draws: Draws
    key: Array  # It is not used here, as nothing is left to chance once the hands are drawn.
    discount: float

    def run(self) -> Value:
        """Returns the expectations [B, S] of γ^d·ω and of γ^d, if NI raises to each bid."""

        def down(running: Running, rung: Rung) -> tuple[Running, Value]:
            faced, raised = self.values_at(running, rung)
            return self.with_rung(running, rung, faced), raised

        return self.descend(down, no_value(self.discount, self.draws.shown.shape[1]))

    def values_at(self, running: Running, rung: Rung) -> tuple[Value, Value]:
        """Applies the recurrence at one bid b. Returns V(b) [P, S], and NI's value [S] of b."""
        decision, draws = self.decision, self.draws
        weights, payoffs = rung.weights, pytrees.rows(decision.payoffs, np.s_[:, None])
        raises = jax.tree.map(jnp.add, running.anywhere, rung.own_face(running.by_face))
        liar, exact, raising = move_shares(
            weights.liar, weights.exact, raises.weight, weights.compares
        )
        per_weight = raising / jnp.where(raises.weight > 0, raises.weight, 1)

        def facing(false: Array, spot_on: Array) -> Value:
            """Returns V(b), given the chances that the bid is false and that it is exact."""
            after_liar, after_exact = payoffs.of_calls(false, spot_on)
            confidence = None if raises.value.confidence is None else liar + exact
            calls = Value(liar * after_liar + exact * after_exact, confidence)
            return jax.tree.map(
                lambda now, later: self.discount * (now + per_weight * later), calls, raises.value
            )

        shown = draws.shown[rung.face]
        quantity = jnp.asarray(ladder(self.rules).quantity)[rung.action]
        faced = lax.optimization_barrier(facing(shown < quantity, shown == quantity))
        # If the very next player calls, no other drawn hand has had a say, so the belief's exact
        # odds can replace them. That removes most of the variance, and adds no bias.
        at = draws.holds[rung.face, 1], rung.action
        raised = facing(decision.next_odds.false[at], decision.next_odds.exact[at])
        return faced, pytrees.rows(raised, 1)

    def with_rung(self, running: Running, rung: Rung, faced: Value) -> Running:
        """Returns the sums W and S with one more bid b in them. `faced` is V(b)."""
        weights = rung.weights
        terms = Sums(jnp.float32(1), pytrees.rows(faced, self.decision.following))

        def add_anywhere(total: Array, term: Array) -> Array:
            return rung.gap_factor * (weights.step * total + weights.bid * term)

        def add_on_face(totals: Array, total: Array, term: Array) -> Array:
            return rung.with_own_face(totals, weights.step * total + weights.follow * term)

        return Running(
            jax.tree.map(add_anywhere, running.anywhere, terms),
            jax.tree.map(add_on_face, running.by_face, rung.own_face(running.by_face), terms),
        )

    def descend(
        self, down: Callable[[Running, Rung], tuple[Running, Output]], unvisited: Output
    ) -> Output:
        start = no_sums(self.rules, self.draws, self.discount)
        return descend(self.rules, self.decision, self.draws, down, start, unvisited)


@dataclasses.dataclass(frozen=True)
class SweepEstimator:
    """The estimator that runs one `kind` of sweep."""

    kind: type[Sweep]

    def __call__(
        self, rules: Rules, decision: Decision, draws: Draws, key: Array, discount: float
    ) -> tuple[Array, Array]:
        return self.kind(rules, decision, draws, key, discount).run().as_arrays()


def no_value(discount: float, *shape: int) -> Value:
    zeros, is_discounted = (
        jnp.zeros(shape, jnp.float32),
        isinstance(discount, Array) or discount != 1,
    )
    return Value(zeros, zeros if is_discounted else None)


def no_sums(rules: Rules, draws: Draws, discount: float) -> Running:
    """Returns the sums above the highest bid."""
    shapes = draws.principle.shape, (rules.faces, *draws.principle.shape)
    values = (no_value(discount, *shape) for shape in shapes)
    return Running(*(Sums(value.reward, value) for value in values))


def descend(
    rules: Rules,
    decision: Decision,
    draws: Draws,
    down: Callable[[Carry, Rung], tuple[Carry, Output]],
    start: Carry,
    unvisited: Output,
) -> Output:
    """Scans `down` over the possible bids, from the highest, as `lax.scan` would.

    Args:
        down: Takes the carry and a rung, and returns the new carry and that bid's output.
        start: The first carry.
        unvisited: The output for a bid that the pass does not reach.

    Returns:
        The outputs [B, ...], in the order of the ladder.
    """
    chex.assert_shape(draws.holds, (rules.faces, *draws.principle.shape))
    observation, size = decision.observation, min(RUNGS_AT_ONCE, rules.num_bids)
    listed, below = (jnp.asarray(x[0])[observation.dice.sum()] for x in possible_bids(rules))
    possible, raises = below[-1], below[-1] - below[observation.bid + 1]

    is_ni = jnp.arange(rules.players)[:, None] == 0
    opponent = jnp.maximum(jnp.arange(rules.players)[:, None] - 1, 0)
    # Where each drawn player's row starts [F, P, S] in a block's flattened tables. A look-up by
    # one index is several times faster than by four.
    shape = len(decision.principles), max(rules.dice) + 1, rules.players - 1, size
    rows = jnp.ravel_multi_index((draws.principle, draws.holds, opponent, 0), shape, mode="clip")

    def one_block(number: Array, carry: tuple[Carry, Output]) -> tuple[Carry, Output]:
        state, outputs = carry
        bids = listed[jnp.maximum(possible - 1 - number * size - jnp.arange(size + 1), 0)]
        bids, gaps = bids[:-1], jnp.maximum(-jnp.diff(bids) - 1, 0)
        theirs = responses_of(decision, bids)
        chex.assert_shape(theirs.bid, shape)
        step = jnp.where(is_ni, decision.own.step, theirs.step[opponent, draws.principle])
        compares = jnp.where(
            is_ni, decision.own.compares, theirs.compares[opponent, draws.principle]
        )
        log_step = jnp.log(jnp.maximum(step, 1e-30))
        theirs = theirs.map_tables(jnp.ravel)._replace(step=step, compares=compares)
        own = decision.own.map_tables(lambda table: table[bids])
        faces = jnp.asarray(ladder(rules).face)[bids]

        def one_rung(state: Carry, given: tuple[Array, ...]) -> tuple[Carry, Output]:
            column, action, face, gap = given
            at = rows[face] + column

            def drawn(table: Array, own_table: Array) -> Array:
                found = table.at[at].get(mode="promise_in_bounds", wrap_negative_indices=False)
                return jnp.where(is_ni, _row(own_table, column), found)

            weights = theirs.map_tables(drawn, own)
            weights = only_allowed(rules, weights, observation, decision.seats[:, None], action)
            return down(state, Rung(action, face, weights, jnp.exp(log_step * gap)))

        state, found = lax.scan(one_rung, state, (jnp.arange(size), bids, faces, gaps))
        write = functools.partial(
            lax.dynamic_update_slice_in_dim, start_index=number * size, axis=0
        )
        return state, jax.tree.map(write, outputs, found)

    outputs = jax.tree.map(lambda x: lax.broadcast(x, [rules.num_bids + size]), unvisited)
    with at_most_passes(-(-rules.num_bids // size)):
        _, outputs = lax.fori_loop(0, (raises + size - 1) // size, one_block, (start, outputs))
    is_possible, rungs_from_top = jnp.diff(below) > 0, possible - below[1:]
    return pytrees.rows(outputs, jnp.where(is_possible, rungs_from_top, -1))


def _row(table: Array, at: Array) -> Array:
    return lax.dynamic_index_in_dim(table, at, keepdims=False, allow_negative_indices=False)


SWEPT = SweepEstimator(Sweep)
