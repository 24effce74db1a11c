"""The fast form of the sampled estimator: it samples the rollouts of `rollout` in one pass.

The pass goes from the highest bid to the lowest, as in `backward_induction`. That module averages
over a player's moves, but this one samples a single move.

Each player keeps one raise among the bids visited so far, by weighted reservoir sampling. A new bid
replaces the kept raise with probability weight / W, where W is the total weight so far. So at every
bid, the kept raise is a correct sample from all the legal raises, and no move has to evaluate every
bid. A player has one reservoir for the weights `bid`, and one per face for the weights `follow`.

One random number for each pair of a player and a bid is enough. A player's move depends only on its
numbers from the bid that it faces up to the bid that it makes, and its next turn starts higher. So
a rollout depends on each number at most once, and it has exactly the distribution of a rollout that
is played move by move.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees, streams
from ni.game.ladder import ladder
from ni.inference.response import move_type_chances
from ni.naive.backward_induction import (
    BackwardEstimator,
    BackwardPass,
    BidStep,
    RunningSums,
    Sums,
    Value,
)


@dataclasses.dataclass(frozen=True)
class SampledBackwardPass(BackwardPass):
    """A backward pass that samples. Its `Sums.value` is the kept raise's outcome, not a sum."""

    def values_at(self, running: RunningSums, bid_step: BidStep) -> tuple[Value, Value]:
        """Samples each player's move at one bid. Returns the outcomes [P, S], and NI's row [S].

        NI's row is the outcome if NI raises to this bid, so that position 1 faces it.
        """
        weights, payoffs = bid_step.weights, pytrees.rows(self.decision.payoffs, np.s_[:, None])
        any_face, on_face = running.any_face, bid_step.face_row(running.by_face)
        total = any_face.weight + on_face.weight
        liar, exact, raising = move_type_chances(
            weights.liar, weights.exact, total, weights.compares
        )

        total_matches = self.draws.total_matches[bid_step.face]
        quantity = jnp.asarray(ladder(self.rules).quantity)[bid_step.action]
        after_liar, after_exact = payoffs.call_values(
            total_matches < quantity, total_matches == quantity
        )
        # [0, 1) is split in this order: a raise by `follow`, a raise by `bid`, exact, and liar.
        uniform = self._uniform(bid_step)
        is_call = uniform >= raising
        is_exact = uniform < raising + exact
        follows = uniform * total < raising * on_face.weight

        def outcome(of_call: Array, of_follow: Array, of_any_face: Array) -> Array:
            of_raise = jnp.where(follows, of_follow, of_any_face)
            return self.discount * jnp.where(is_call, of_call, of_raise)

        discount_weight = None if any_face.value.discount_weight is None else jnp.ones_like(liar)
        called = Value(jnp.where(is_exact, after_exact, after_liar), discount_weight)
        faced = lax.optimization_barrier(
            jax.tree.map(outcome, called, on_face.value, any_face.value)
        )
        return faced, pytrees.rows(faced, 1)

    def add_bid(self, running: RunningSums, bid_step: BidStep, faced: Value) -> RunningSums:
        """Offers one more bid to each player's reservoirs for `bid` and for `follow`."""
        weights, raised = bid_step.weights, pytrees.rows(faced, self.decision.next_position)

        def updated(sums: Sums, weight: Array) -> Sums:
            total = weights.step * sums.weight + weight
            is_taken = self._uniform(bid_step) * total < weight
            return Sums(total, pytrees.where(is_taken, raised, sums.value))

        any_face = updated(running.any_face, weights.bid)
        on_face = updated(bid_step.face_row(running.by_face), weights.follow)
        return RunningSums(
            any_face._replace(weight=bid_step.gap_factor * any_face.weight),
            bid_step.with_face_row(running.by_face, on_face),
        )

    def _uniform(self, bid_step: BidStep) -> Array:
        """Returns the random number [P, S] of each player at this bid."""
        indices = np.arange(self.draws.principle.size).reshape(self.draws.principle.shape)
        return lax.optimization_barrier(
            streams.uniform(self.key, bid_step.action * indices.size + indices)
        )


SAMPLED = BackwardEstimator(SampledBackwardPass)
