"""Drawing from weights with one uniform number, where `jax.random.categorical` takes one each."""

import jax
import jax.numpy as jnp
from jax import Array, lax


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
    return inverse_cdf(weights, jax.random.uniform(key, dtype=jnp.float32))
