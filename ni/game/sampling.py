"""Drawing from weights, several times faster on a CPU than `jax.random.categorical` does."""

import math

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
    return luckiest(weights, luck(key, weights.shape))


def luck(key: Array, shape: tuple[int, ...]) -> Array:
    """Returns exp(g) for Gumbel numbers g."""
    uniform = streams.uniform(key, jnp.arange(math.prod(shape)).reshape(shape))
    return -1 / jnp.log(uniform + 1e-9)


def luckiest(weights: Array, luck: Array) -> Array:
    """The Gumbel-max trick. With the same luck, it picks alike from weights that are alike."""
    scores = lax.optimization_barrier(weights * luck)
    # This is `argmax`, in two passes that a CPU can vectorise.
    return jnp.max(jnp.where(scores == scores.max(), jnp.arange(len(scores), dtype=jnp.int32), 0))
