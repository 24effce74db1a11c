"""The sampled estimator's fast form: the rollouts of `rollout`, all drawn in one pass of `sweep`.

Where the sweep averages over a player's moves, this draws one of them. Going down the ladder, each
player keeps one raise among those passed so far, by weighted reservoir sampling: a new bid replaces
it with the chance weight / W. So at every bid, the raise that it keeps is a fair draw from all that
are legal, and no move has to weigh the whole ladder.

A rollout meets each player and bid at most once, so one random number for each pair is enough.
Every rollout then has exactly the distribution of one that is played move by move.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees, streams
from ni.game.ladder import ladder
from ni.inference.response import move_shares
from ni.naive.sweep import Rung, Running, Sums, Sweep, SweepEstimator, Value


@dataclasses.dataclass(frozen=True)
class SampledSweep(Sweep):
    """In its `Sums`, `value` is the outcome of the one raise that is kept, and not a sum."""

    def values_at(self, running: Running, rung: Rung) -> tuple[Value, Value]:
        """Draws each player's answer to one bid."""
        weights, payoffs = rung.weights, pytrees.rows(self.decision.payoffs, np.s_[:, None])
        anywhere, on_face = running.anywhere, rung.own_face(running.by_face)
        total = anywhere.weight + on_face.weight
        liar, exact, raising = move_shares(weights.liar, weights.exact, total, weights.compares)

        shown = self.draws.shown[rung.face]
        quantity = jnp.asarray(ladder(self.rules).quantity)[rung.action]
        after_liar, after_exact = payoffs.of_calls(shown < quantity, shown == quantity)
        uniform = self._uniform(rung)
        is_call = uniform >= raising
        is_exact = uniform < raising + exact
        follows = uniform * total < raising * on_face.weight

        def outcome(of_call: Array, of_follow: Array, of_other: Array) -> Array:
            of_raise = jnp.where(follows, of_follow, of_other)
            return self.discount * jnp.where(is_call, of_call, of_raise)

        confidence = None if anywhere.value.confidence is None else jnp.ones_like(liar)
        called = Value(jnp.where(is_exact, after_exact, after_liar), confidence)
        faced = lax.optimization_barrier(
            jax.tree.map(outcome, called, on_face.value, anywhere.value)
        )
        return faced, pytrees.rows(faced, 1)

    def with_rung(self, running: Running, rung: Rung, faced: Value) -> Running:
        """Offers one more bid to each player's two reservoirs."""
        weights, raised = rung.weights, pytrees.rows(faced, self.decision.following)

        def offered(sums: Sums, weight: Array) -> Sums:
            total = weights.step * sums.weight + weight
            is_taken = self._uniform(rung) * total < weight
            return Sums(total, pytrees.where(is_taken, raised, sums.value))

        anywhere = offered(running.anywhere, weights.bid)
        on_face = offered(rung.own_face(running.by_face), weights.follow)
        return Running(
            anywhere._replace(weight=rung.gap_factor * anywhere.weight),
            rung.with_own_face(running.by_face, on_face),
        )

    def _uniform(self, rung: Rung) -> Array:
        """Returns the random number [P, S] of each player at this bid."""
        players = np.arange(self.draws.principle.size).reshape(self.draws.principle.shape)
        return lax.optimization_barrier(
            streams.uniform(self.key, rung.action * players.size + players)
        )


SAMPLED = SweepEstimator(SampledSweep)
