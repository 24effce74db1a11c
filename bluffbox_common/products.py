"""A matrix product, and the elementwise work after it, written so that a CPU runs them fastest.

Where it can, XLA writes the result of an elementwise operation in place, over its input. XLA's
older code generator then cannot vectorise the loop. So these functions add a spare row to the
input's buffer. The buffer then has a different shape from the result, and XLA cannot reuse it.
"""

import jax.numpy as jnp
from jax import Array, lax


def matrix_times(matrix: Array, x: Array) -> Array:
    """Contracts the last axis of `matrix` with the first of `x`, at full precision."""
    rows = _with_spare_row(matrix.reshape(-1, len(x)))
    product = lax.optimization_barrier(jnp.dot(rows, x.reshape(len(x), -1), precision="highest"))
    return product[:-1].reshape(*matrix.shape[:-1], *x.shape[1:])


def not_overwritten(x: Array) -> Array:
    """Returns `x`, in a buffer that the next elementwise operation will not overwrite."""
    return lax.optimization_barrier(_with_spare_row(x))[:-1]


def _with_spare_row(x: Array) -> Array:
    return jnp.concatenate([x, jnp.zeros_like(x[:1])])
