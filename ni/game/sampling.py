"""Categorical sampling that is several times faster on a CPU than `jax.random.categorical`."""

import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import streams


def inverse_cdf(weights: Array, uniform: Array) -> Array:
    """Returns an index [...] into `weights` [N] for each `uniform` [...], by inverse-CDF sampling.

    An index with zero weight is never returned, whatever the rounding of the cumulative sum.
    """
    cumulative, positive = jnp.cumsum(weights), weights > 0
    starts, point = cumulative - weights, uniform * cumulative[-1]
    index = jnp.where(positive, jnp.arange(len(weights)), positive.argmax())
    if uniform.ndim:  # For many samples, binary search is faster than a linear pass for each.
        position = jnp.searchsorted(starts, point, side="right", method="scan_unrolled")
        return lax.cummax(index)[jnp.maximum(position - 1, 0)].astype(jnp.int32)
    return jnp.where(starts <= point, index, 0).max().astype(jnp.int32)


def sample(key: Array, weights: Array) -> Array:
    """Samples one index with probability proportional to `weights` [N]."""
    scores = lax.optimization_barrier(weights * gumbel_factor(key, jnp.arange(len(weights))))
    return argmax_option(jnp.arange(len(weights), dtype=jnp.int32), scores)


def gumbel_factor(key: Array, positions: Array) -> Array:
    """Returns exp(g), where g is Gumbel noise at these `positions` of the key's random stream.

    The index that maximises weight · exp(g) is a sample in proportion to the weights: this is the
    Gumbel-max trick. With the same noise, similar weights give the same sample.
    """
    return -1 / jnp.log(streams.uniform(key, positions) + 1e-9)


def argmax_option(options: Array, scores: Array) -> Array:
    """Returns the option with the highest score on axis 0. Unlike `argmax`, XLA vectorises this."""
    return jnp.max(jnp.where(scores == scores.max(0), options, 0), 0)
