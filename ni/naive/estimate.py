"""Running totals over draws, and the value Σγ^d·ω / Σγ^d and standard error that they give."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Totals(NamedTuple):
    """Sums [B] over draws of x = γ^d·(ω - centre) and y = γ^d.

    Centring on a typical reward keeps float32 from cancelling in the variance.
    """

    draws: Array
    x: Array
    y: Array
    xx: Array
    xy: Array
    yy: Array


def empty(bids: int) -> Totals:
    return Totals(jnp.int32(0), *[jnp.zeros(bids, jnp.float32)] * 5)


def add(totals: Totals, paid: Array, confidence: Array, centre: Array, used: Array) -> Totals:
    """Adds the `used` [S] columns of γ^d·ω and γ^d [B, S]."""
    x, y = paid - centre * confidence, confidence
    # On a CPU a product with a vector is far faster than a sum along the last axis.
    sums = (jnp.dot(t, jnp.float32(used), precision="highest") for t in (x, y, x * x, x * y, y * y))
    return Totals(*map(jnp.add, totals, (used.sum(dtype=jnp.int32), *sums)))


def value_and_stderr(totals: Totals, centre: Array) -> tuple[Array, Array]:
    """Returns the ratio [B], and its standard error by the delta method."""
    y = jnp.maximum(totals.y, 1e-30)
    ratio = totals.x / y
    squares = jnp.maximum(totals.xx - 2 * ratio * totals.xy + ratio**2 * totals.yy, 0)
    return centre + ratio, jnp.sqrt(squares * totals.draws / (totals.draws - 1)) / y
