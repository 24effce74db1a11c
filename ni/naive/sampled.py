"""The sampled estimator: for each draw and each candidate, play the round out move by move."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ni.ladder import ladder
from ni.naive.scene import Draws, Scene, rung
from ni.response import move_shares
from ni.rules import Rules


def roll_out(
    rules: Rules, scene: Scene, draws: Draws, key: Array, discount: float
) -> tuple[Array, Array]:
    """Returns γ^d·ω and γ^d [B, S] of one rollout per draw, if NI raises to each bid."""
    bids, payoffs = ladder(rules), scene.payoffs

    def one(candidate: Array, replies: Array, shown: Array) -> tuple[Array, Array]:
        def play_on(turn: Any) -> Any:
            _, player, action, depth = turn
            player = scene.following[player]
            return action, player, replies[action, player], depth + 1

        bid, caller, call, depth = lax.while_loop(
            lambda turn: turn[2] < rules.num_bids, play_on, (candidate, 0, candidate, 0)
        )
        spare = shown[jnp.asarray(bids.face)[bid]] - jnp.asarray(bids.quantity)[bid]
        liar = jnp.where(spare < 0, payoffs.liar_right[caller], payoffs.wrong[caller])
        exact = jnp.where(spare == 0, payoffs.exact_right[caller], payoffs.wrong[caller])
        confidence = jnp.float32(discount) ** depth
        return confidence * jnp.where(call == rules.liar_action, liar, exact), confidence

    over_draws = jax.vmap(one, (None, 2, 1))
    return jax.vmap(over_draws, (0, None, None))(
        jnp.arange(rules.num_bids), _replies(rules, scene, draws, key), draws.shown
    )


def _replies(rules: Rules, scene: Scene, draws: Draws, key: Array) -> Array:
    """Samples the move [B, P, S] of every player against every bid, so a rollout only looks up.

    Going down the ladder, each bid displaces a player's pick among the higher ones in proportion
    to its weight. Picks against different bids are correlated, which makes candidates easier to
    compare; but a rollout only climbs, so it never meets one random number twice.
    """
    faces = jnp.asarray(ladder(rules).face)

    def offer(pool: Any, bid: Array, weight: Array, uniform: Array) -> Any:
        total = draws.step * pool[0] + weight
        return total, jnp.where((weight > 0) & (uniform * total <= weight), bid, pool[1])

    def down(carry: Any, bid: Array) -> Any:
        above, by_face = carry  # Each is (the total weight, the pick).
        same = by_face[0][faces[bid]], by_face[1][faces[bid]]
        weights = rung(rules, scene, draws, bid)
        uniform = jax.random.uniform(jax.random.fold_in(key, bid), (4, *draws.step.shape), "f4")
        raises = above[0] + same[0]
        liar, exact, _ = move_shares(weights.liar, weights.exact, raises, draws.compares)
        reply = jnp.select(
            [
                uniform[0] < exact,
                (uniform[0] < exact + liar) | (raises == 0),
                (same[0] > 0) & (uniform[1] * raises <= same[0]),
            ],
            [rules.exact_action, rules.liar_action, same[1]],
            above[1],
        )
        same = offer(same, bid, weights.follow, uniform[2])
        by_face = tuple(
            all_.at[faces[bid]].set(new) for all_, new in zip(by_face, same, strict=True)
        )
        return (offer(above, bid, weights.bid, uniform[3]), by_face), reply

    empty = jnp.zeros_like(draws.step), jnp.full(draws.step.shape, rules.liar_action)
    start = empty, tuple(jnp.stack([part] * rules.faces) for part in empty)
    return lax.scan(down, start, jnp.arange(rules.num_bids), reverse=True)[1]
