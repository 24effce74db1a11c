"""The fast form of the sampled estimator: it samples the rollouts of `rollout` in one pass.

The pass goes down the ladder as in `sweep`. But where the sweep averages over a player's moves,
this module samples one move. Each player keeps one raise among the bids passed so far, by weighted
reservoir sampling: a new bid replaces the kept raise with probability weight / W, where W is the
total weight so far. So at every bid, the kept raise is a correct sample from all the legal raises,
and no move has to evaluate the whole ladder. A player has one reservoir for the weights `bid`, and
one for each face for the weights `follow`.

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
    """A sweep that samples. In its `Sums`, `value` is the outcome of the kept raise, not a sum."""

    def values_at(self, running: RunningSums, rung: BidStep) -> tuple[Value, Value]:
        """Samples each player's move at one bid. Returns the outcomes [P, S], and NI's row [S].

        NI's row is the outcome if NI raises to this bid, so that position 1 faces it.
        """
        weights, payoffs = rung.weights, pytrees.rows(self.decision.payoffs, np.s_[:, None])
        anywhere, on_face = running.any_face, rung.face_row(running.by_face)
        total = anywhere.weight + on_face.weight
        liar, exact, raising = move_type_chances(
            weights.liar, weights.exact, total, weights.compares
        )

        shown = self.draws.total_matches[rung.face]
        quantity = jnp.asarray(ladder(self.rules).quantity)[rung.action]
        after_liar, after_exact = payoffs.call_values(shown < quantity, shown == quantity)
        # [0, 1) is split in this order: a raise by `follow`, a raise by `bid`, exact, and liar.
        uniform = self._uniform(rung)
        is_call = uniform >= raising
        is_exact = uniform < raising + exact
        follows = uniform * total < raising * on_face.weight

        def outcome(of_call: Array, of_follow: Array, of_other: Array) -> Array:
            of_raise = jnp.where(follows, of_follow, of_other)
            return self.discount * jnp.where(is_call, of_call, of_raise)

        confidence = None if anywhere.value.discount_weight is None else jnp.ones_like(liar)
        called = Value(jnp.where(is_exact, after_exact, after_liar), confidence)
        faced = lax.optimization_barrier(
            jax.tree.map(outcome, called, on_face.value, anywhere.value)
        )
        return faced, pytrees.rows(faced, 1)

    def add_bid(self, running: RunningSums, rung: BidStep, faced: Value) -> RunningSums:
        """Offers one more bid to each player's reservoirs for `bid` and for `follow`."""
        weights, raised = rung.weights, pytrees.rows(faced, self.decision.next_position)

        def updated(sums: Sums, weight: Array) -> Sums:
            total = weights.step * sums.weight + weight
            is_taken = self._uniform(rung) * total < weight
            return Sums(total, pytrees.where(is_taken, raised, sums.value))

        anywhere = updated(running.any_face, weights.bid)
        on_face = updated(rung.face_row(running.by_face), weights.follow)
        return RunningSums(
            anywhere._replace(weight=rung.gap_factor * anywhere.weight),
            rung.with_face_row(running.by_face, on_face),
        )

    def _uniform(self, rung: BidStep) -> Array:
        """Returns the random number [P, S] of each player at this bid."""
        players = np.arange(self.draws.principle.size).reshape(self.draws.principle.shape)
        return lax.optimization_barrier(
            streams.uniform(self.key, rung.action * players.size + players)
        )


SAMPLED = BackwardEstimator(SampledBackwardPass)
