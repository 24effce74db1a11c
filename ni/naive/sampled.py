"""The sampled estimator: for each draw and each candidate, play the round out move by move."""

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


class Pool(NamedTuple):
    """Some raises: their total `weight`, and the one that is the `pick` among them."""

    weight: Array
    pick: Array


class _Turn(NamedTuple):
    """A move of a rollout: the `player` faced the `bid`, so many moves after NI's own."""

    bid: Array
    player: Array
    action: Array
    depth: Array


def roll_out(
    rules: Rules, scene: Scene, draws: Draws, key: Array, discount: float
) -> tuple[Array, Array]:
    """Returns γ^d·ω and γ^d [B, S] of one rollout per draw, if NI raises to each bid."""
    bids, payoffs = ladder(rules), scene.payoffs

    def one(candidate: Array, replies: Array, shown: Array) -> tuple[Array, Array]:
        def play_on(turn: _Turn) -> _Turn:
            player = scene.following[turn.player]
            return _Turn(turn.action, player, replies[turn.action, player], turn.depth + 1)

        own_raise = _Turn(candidate, jnp.int32(0), candidate, jnp.int32(0))
        bid, caller, call, depth = lax.while_loop(
            lambda turn: turn.action < rules.num_bids, play_on, own_raise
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
    shape = draws.principle.shape

    def down(pools: tuple[Pool, Pool], rung: Rung) -> tuple[tuple[Pool, Pool], Array]:
        def offer(pool: Pool, weight: Array, uniform: Array) -> Pool:
            total = weights.step * pool.weight + weight
            displaces = (weight > 0) & (uniform * total <= weight)
            return Pool(total, jnp.where(displaces, rung.action, pool.pick))

        weights, (anywhere, by_face) = rung.weights, pools
        same_face = rung.own_face(by_face)
        for_call, for_pool, for_face, for_anywhere = jax.random.uniform(
            jax.random.fold_in(key, rung.action), (4, *shape), jnp.float32
        )
        raises = anywhere.weight + same_face.weight
        liar, exact, _ = move_shares(weights.liar, weights.exact, raises, weights.compares)
        follows = (same_face.weight > 0) & (for_pool * raises <= same_face.weight)
        reply = jnp.where(follows, same_face.pick, anywhere.pick)
        reply = jnp.where((for_call < exact + liar) | (raises == 0), rules.liar_action, reply)
        reply = jnp.where(for_call < exact, rules.exact_action, reply)

        same_face = offer(same_face, weights.follow, for_face)
        by_face = rung.with_own_face(by_face, same_face)
        anywhere = offer(anywhere, weights.bid, for_anywhere)
        return (anywhere._replace(weight=rung.gap_factor * anywhere.weight), by_face), reply

    empty = Pool(jnp.zeros(shape, jnp.float32), jnp.full(shape, rules.liar_action, jnp.int32))
    by_face = jax.tree.map(lambda part: jnp.stack([part] * rules.faces), empty)
    replies = descend(rules, scene, draws, down, (empty, by_face), unvisited=empty.pick)
    chex.assert_shape(replies, (rules.num_bids, *shape))
    return replies
