"""Discounting: a longer rollout is less reliable, so a rollout of d moves has the weight γ^d.

A move's value is the weighted mean Σ γ^d·ω / Σ γ^d of its rollouts' rewards ω. The plain mean of
γ^d·ω would penalise every raise relative to an immediate call, because ω is positive. The code
calls γ^d the *discount weight*, and γ^d·ω the *discounted reward*.

Running totals give the value and its standard error, so the rollouts need not be stored.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Totals(NamedTuple):
    """Running sums [B], over the draws, of x = γ^d·(ω - centre), y = γ^d, and their products.

    `centre` is a typical reward. Subtracting it avoids float32 cancellation in the variance.
    `draws` [] counts the draws. `products` [2B, 2B] sums the outer product of the vector (x, y)
    with itself. It is None unless the covariance is wanted.
    """

    draws: Array
    x: Array
    y: Array
    xx: Array
    xy: Array
    yy: Array
    products: Array | None


def empty(bids: int, paired: bool = False) -> Totals:
    zeros = jnp.zeros(bids, jnp.float32)
    products = jnp.zeros((2 * bids, 2 * bids), jnp.float32) if paired else None
    return Totals(jnp.int32(0), zeros, zeros, zeros, zeros, zeros, products)


def add(
    totals: Totals, discounted_reward: Array, discount_weight: Array, centre: Array, used: Array
) -> Totals:
    """Adds the draws in the mask `used` [S] to the totals.

    `discounted_reward` is γ^d·ω, `discount_weight` is γ^d, and both are [B, S].
    """
    x, y = discounted_reward - centre * discount_weight, discount_weight
    # On a CPU a product with a vector is far faster than a sum along the last axis.
    sums = (jnp.dot(t, jnp.float32(used), precision="highest") for t in (x, y, x * x, x * y, y * y))
    if (products := totals.products) is not None:
        both = jnp.concatenate([x, y]) * used
        products += jnp.dot(both, both.T, precision="highest")
    added = (total + batch_sum for total, batch_sum in zip(totals[1:6], sums, strict=True))
    return Totals._make([totals.draws + used.sum(dtype=jnp.int32), *added, products])


def value_and_stderr(totals: Totals, centre: Array) -> tuple[Array, Array]:
    """Returns each raise's value [B], and its standard error [B] by the delta method."""
    y = jnp.maximum(totals.y, 1e-30)
    ratio = totals.x / y
    squares = jnp.maximum(totals.xx - 2 * ratio * totals.xy + ratio**2 * totals.yy, 0)
    return centre + ratio, jnp.sqrt(squares * totals.draws / (totals.draws - 1)) / y


def covariance(totals: Totals) -> Array:
    """Returns the covariance [B, B] of the values, which are estimated from the same draws."""
    assert totals.products is not None
    y = jnp.maximum(totals.y, 1e-15)
    # To first order, one draw changes a value by (x - ratio · y) / Σy.
    slopes = jnp.stack([1 / y, -totals.x / y / y])
    products = totals.products.reshape(2, len(y), 2, len(y))
    summed = jnp.sum(slopes[:, :, None, None] * products * slopes, (0, 2))
    return summed * totals.draws / (totals.draws - 1)
