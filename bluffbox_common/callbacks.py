"""Host callbacks through which compiled code gets an action from Python."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import Tree
from bluffbox_common.states import PackedState


def action_from_host(choose: Callable[..., Sequence[int]], legal: Array, *arguments: Tree) -> Array:
    """Returns the action that the Python function `choose` picks, or -1 if no action is legal.

    Under `vmap`, the whole batch makes one call to the host. A batch runs every branch in every
    game, so the caller should clear `legal` in the games whose action will not be used.

    Args:
        choose: Called as `choose(rows, *arguments)`, with NumPy arrays [G, ...] for G games. `rows`
            are the indices of the games that have a legal action, and it returns an action for
            each. It is not called if there are no such games.
        legal: [A] The mask of legal actions.
        *arguments: Pytrees that are passed on to `choose`.
    """
    try:
        jax.local_devices(backend="cpu")
    except RuntimeError:
        raise InputError(
            "this player runs in Python, so JAX needs its CPU backend too; unset JAX_PLATFORMS, "
            "or set it to cuda,cpu"
        ) from None

    def for_batch(*inputs: Tree) -> np.ndarray:
        has_move, values = jax.tree.map(np.asarray, inputs)
        values = jax.tree.map(lambda x: x.reshape(has_move.size, *x.shape[has_move.ndim :]), values)
        actions = np.full(has_move.size, -1, np.int32)
        if len(rows := np.flatnonzero(has_move)):
            actions[rows] = choose(rows, *values)
        return actions.reshape(has_move.shape)

    action = jax.ShapeDtypeStruct((), np.int32)
    return jax.pure_callback(for_batch, action, legal.any(), arguments, vmap_method="broadcast_all")


def clear_legal_unless(is_needed: Array, position: Tree) -> Tree:
    """Returns the state or observation `position`, with no legal move unless `is_needed`."""
    if isinstance(position, PackedState):
        return position._replace(terminated=position.terminated | ~jnp.asarray(is_needed))
    return position._replace(legal_action_mask=position.legal_action_mask & is_needed)
