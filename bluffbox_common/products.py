"""A product of matrices, and elementwise work after it, in the forms that a CPU runs fastest.

XLA writes an elementwise result over its argument where it can, and its older code generator then
cannot vectorise the loop. An argument with one spare row has another shape, which rules that out.
"""

import jax.numpy as jnp
from jax import Array, lax


def matrix_times(matrix: Array, x: Array) -> Array:
    """Contracts the last axis of `matrix` with the first of `x`, at full precision."""
    rows = _with_spare_row(matrix.reshape(-1, len(x)))
    product = lax.optimization_barrier(jnp.dot(rows, x.reshape(len(x), -1), precision="highest"))
    return product[:-1].reshape(*matrix.shape[:-1], *x.shape[1:])


def not_overwritten(x: Array) -> Array:
    """Returns `x`, in an array that the next elementwise step will not write over."""
    return lax.optimization_barrier(_with_spare_row(x))[:-1]


def _with_spare_row(x: Array) -> Array:
    return jnp.concatenate([x, jnp.zeros_like(x[:1])])
