"""Actions as the engines take them."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common.errors import InputError


def as_action(actor: object, action: ArrayLike) -> Array:
    """Returns what `actor.act` returned as an int32, or says that it is not one integer."""
    action = jnp.asarray(action)
    if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
        got = jax.typeof(action).str_short()
        raise InputError(f"{type(actor).__name__}.act must return one integer, not {got}")
    return action.astype(jnp.int32)
