"""The swept estimator: for each draw, the exact expectation of every candidate in one pass.

Once the hands are drawn, a player's move depends only on the standing bid, and a raise only goes
up. So V_p(b), NI's expected reward when the player at position p faces bid b, obeys

    V_p(b) = γ · [P(liar) · L_p(b) + P(exact) · E_p(b) + P(raise) · S_p(b) / W_p(b)]
    W_p(b) = Σ w_p(b′ | b)    and    S_p(b) = Σ w_p(b′ | b) · V_next(p)(b′),    over b′ > b,

where L and E are what the two calls pay. A raise's weight w has a part `bid` for any face and a
part `follow` for the standing one, and each falls by the factor `step` for every bid skipped. So
each part of W and S is a running sum down the ladder:

    sum ← step · sum + weight(b) · (1 for W, or V_next(p)(b) for S)

Raising to b is worth V_1(b). The confidence E[γ^d] follows the same recurrence, with L = E = 1.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from ni.core.ladder import ladder
from ni.core.rules import Rules
from ni.inference.response import move_shares
from ni.naive.descent import Rung, descend
from ni.naive.scene import Draws, Scene


class Value(NamedTuple):
    """V, as the expectations [P, S] of γ^d·ω and of γ^d. Without a discount the second is None."""

    reward: Array
    confidence: Array | None


class Sums(NamedTuple):
    """W and S, over the bids passed so far."""

    weight: Array
    value: Value


class Running(NamedTuple):
    """The two parts of the sums: `anywhere` is [P, S], and `by_face` is [F, P, S]."""

    anywhere: Sums
    by_face: Sums


def sweep(
    rules: Rules, scene: Scene, draws: Draws, key: Array, discount: float
) -> tuple[Array, Array]:
    """Returns the expectations [B, S] of γ^d·ω and of γ^d, if NI raises to each bid."""
    del key  # Nothing is left to chance once the hands are drawn.
    shape = draws.principle.shape
    payoffs = jax.tree.map(lambda payoff: payoff[:, None], scene.payoffs)
    discounted = isinstance(discount, Array) or discount != 1

    def down(running: Running, rung: Rung) -> tuple[Running, Array]:
        weights = rung.weights
        same_face = rung.own_face(running.by_face)
        raises = jax.tree.map(jnp.add, running.anywhere, same_face)
        liar, exact, raising = move_shares(
            weights.liar, weights.exact, raises.weight, weights.compares
        )
        per_weight = raising / jnp.where(raises.weight > 0, raises.weight, 1)

        def facing(false: Array, spot_on: Array) -> Value:
            """Returns V(b), given the chances that the bid is false and that it is exact."""
            after_liar, after_exact = payoffs.of_calls(false, spot_on)
            calls = Value(
                liar * after_liar + exact * after_exact, liar + exact if discounted else None
            )
            return jax.tree.map(
                lambda now, later: discount * (now + per_weight * later), calls, raises.value
            )

        shown, quantity = draws.shown[rung.face], jnp.asarray(ladder(rules).quantity)[rung.action]
        faced = lax.optimization_barrier(facing(shown < quantity, shown == quantity))
        terms = Sums(jnp.float32(1), jax.tree.map(lambda value: value[scene.following], faced))

        def add_anywhere(total: Array, term: Array) -> Array:
            return rung.gap_factor * (weights.step * total + weights.bid * term)

        def add_on_face(totals: Array, total: Array, term: Array) -> Array:
            return rung.with_own_face(totals, weights.step * total + weights.follow * term)

        running = Running(
            jax.tree.map(add_anywhere, running.anywhere, terms),
            jax.tree.map(add_on_face, running.by_face, same_face, terms),
        )
        # If the very next player calls, no other drawn hand has had a say, so the belief's exact
        # odds can replace them. That removes most of the variance, and adds no bias.
        at = draws.holds[rung.face, 1], rung.action
        candidate = facing(scene.next_odds.false[at], scene.next_odds.exact[at])
        return running, jnp.stack(jax.tree.leaves(candidate))[:, 1]

    def no_sums(*shape: int) -> Sums:
        zeros = jnp.zeros(shape, jnp.float32)
        return Sums(zeros, Value(zeros, zeros if discounted else None))

    start = Running(no_sums(*shape), no_sums(rules.faces, *shape))
    unvisited = jnp.zeros((1 + discounted, shape[1]), jnp.float32)
    values = descend(rules, scene, draws, down, start, unvisited)
    reward = values[:, 0]
    chex.assert_shape(reward, (rules.num_bids, shape[1]))
    return reward, values[:, 1] if discounted else jnp.ones_like(reward)
