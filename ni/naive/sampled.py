"""The sampled estimator: for each draw and each candidate, play the round out move by move."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ni.core.ladder import ladder
from ni.core.rules import Rules
from ni.inference.response import move_shares
from ni.naive.descent import Manner, Rung, descend
from ni.naive.scene import Draws, Scene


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
    shape = rules.players, draws.shown.shape[1]

    def down(carry: Any, rung: Rung, manner: Manner) -> Any:
        def offer(pool: Any, weight: Array, uniform: Array) -> Any:
            total = manner.step * pool[0] + weight
            return total, jnp.where(
                (weight > 0) & (uniform * total <= weight), rung.action, pool[1]
            )

        above, by_face = carry  # Each is (the total weight, the pick).
        same = by_face[0][rung.face], by_face[1][rung.face]
        uniform = jax.random.uniform(jax.random.fold_in(key, rung.action), (4, *shape), "f4")
        raises = above[0] + same[0]
        liar, exact, _ = move_shares(rung.liar, rung.exact, raises, manner.compares)
        raised = jnp.where((same[0] > 0) & (uniform[1] * raises <= same[0]), same[1], above[1])
        reply = jnp.where((uniform[0] < exact + liar) | (raises == 0), rules.liar_action, raised)
        reply = jnp.where(uniform[0] < exact, rules.exact_action, reply)
        on_face = jnp.arange(rules.faces)[:, None, None] == rung.face
        same = offer(same, rung.follow, uniform[2])
        by_face = tuple(jnp.where(on_face, *pair) for pair in zip(same, by_face, strict=True))
        total, pick = offer(above, rung.bid, uniform[3])
        return ((rung.fade * total, pick), by_face), reply

    empty = jnp.zeros(shape, jnp.float32), jnp.full(shape, rules.liar_action, jnp.int32)
    start = empty, tuple(jnp.stack([part] * rules.faces) for part in empty)
    return descend(rules, scene, draws, down, start, unvisited=empty[1])
