"""Drawing from weights, several times faster on a CPU than `jax.random.categorical` does."""

import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import streams


def inverse_cdf(weights: Array, uniform: Array) -> Array:
    """Returns the index [...] that `uniform` [...] picks from `weights` [N].

    An index of zero weight is never returned, however the running sum rounds.
    """
    running, positive = jnp.cumsum(weights), weights > 0
    before, point = running - weights, uniform * running[-1]
    index = jnp.where(positive, jnp.arange(len(weights)), positive.argmax())
    if uniform.ndim:  # For many draws, bisection beats a pass over the weights for each.
        found = jnp.searchsorted(before, point, side="right", method="scan_unrolled")
        return lax.cummax(index)[jnp.maximum(found - 1, 0)].astype(jnp.int32)
    return jnp.where(before <= point, index, 0).max().astype(jnp.int32)


def sample(key: Array, weights: Array) -> Array:
    """Returns one index, in proportion to `weights` [N]."""
    scores = lax.optimization_barrier(weights * gumbel_factor(key, jnp.arange(len(weights))))
    return best_of(jnp.arange(len(weights), dtype=jnp.int32), scores)


def gumbel_factor(key: Array, numbers: Array) -> Array:
    """Returns exp(g), for the Gumbel noise g that has each of those `numbers` in the key's stream.

    The index that maximises weight · exp(g) is a draw in proportion to the weights. With the same
    noise, similar weights give the same draw.
    """
    return -1 / jnp.log(streams.uniform(key, numbers) + 1e-9)


def best_of(options: Array, scores: Array) -> Array:
    """Returns the option of the highest score on the first axis. Unlike `argmax`, it vectorises."""
    return jnp.max(jnp.where(scores == scores.max(0), options, 0), 0)
