"""Drawing from weights with one uniform number, where `jax.random.categorical` takes one each."""

import jax
import jax.numpy as jnp
from jax import Array


def inverse_cdf(weights: Array, uniform: Array) -> Array:
    """Returns the index [...] that `uniform` [...] picks from `weights` [..., N].

    An index of zero weight is never returned, however the running sum rounds.
    """
    running = jnp.cumsum(weights, -1)
    reached = running - weights <= uniform[..., None] * running[..., -1:]
    first = jnp.argmax(weights > 0, -1)[..., None]
    index = jnp.where(reached & (weights > 0), jnp.arange(weights.shape[-1]), first)
    return index.max(-1).astype(jnp.int32)


def sample(key: Array, weights: Array) -> Array:
    """Returns one index, in proportion to `weights` [N]."""
    return inverse_cdf(weights, jax.random.uniform(key, dtype=jnp.float32))
