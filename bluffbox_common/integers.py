"""Converts users' integers to 32 bits, without letting a large one silently wrap round."""

import hashlib
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError


def as_index(value: Any, name: str = "an action") -> Array:
    """Returns an action or a seat as int32. A value that is too large becomes the invalid -1."""
    if isinstance(value, int) and not isinstance(value, bool):
        value = max(min(value, 2**31), -1)
    value = value if isinstance(value, jax.Array) else np.asarray(value)
    if not jnp.issubdtype(value.dtype, jnp.integer):
        raise TypeError(f"{name} must be an integer, not {value.dtype}")
    if value.dtype.itemsize > 4:
        xp = jnp if isinstance(value, jax.Array) else np
        value = xp.where((value >= 0) & (value < 2**31), value.astype(np.int32), -1)
    return jnp.asarray(value).astype(jnp.int32)


def as_action(actor: object, action: Any) -> Array:
    """Returns the result of `actor.act` as int32. Raises an InputError if it is not one integer."""
    if np.shape(action) or not jnp.issubdtype(jnp.result_type(action), jnp.integer):
        got = jax.typeof(jnp.asarray(action)).str_short()
        raise InputError(f"{type(actor).__name__}.act must return one integer, not {got}")
    return as_index(action)


def game_numbers(indices: Any, bits: int) -> Array:
    """Returns the indices of games as int32, after checking that they are below 2^`bits`.

    A larger index would repeat another game. Traced indices are not checked.
    """
    if not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(indices)):
        indices = np.asarray(indices)
        if indices.size and not -(2**31) <= int(indices.min()) <= int(indices.max()) < 2**bits:
            raise InputError(
                f"a game's index must be below 2^{bits}; to play more games, use another key"
            )
        indices = indices.astype(np.int32)
    return jnp.asarray(indices, jnp.int32)


def as_seed(seed: Any) -> Any:
    """Returns `seed` if it fits in 32 bits, and otherwise a 32-bit hash of the whole seed."""
    if not isinstance(seed, Integral) or -(2**31) <= int(seed) < 2**32:
        return seed
    return hash32(int(seed))


def hash32(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4])
