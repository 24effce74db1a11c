"""Asking Python for a move, from inside compiled code."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import Tree
from bluffbox_common.states import PackedState


def ask_host(choose: Callable[..., Sequence[int]], legal: Array, *arguments: Tree) -> Array:
    """Returns the action that Python picks, or -1 without asking if no move is `legal` [A].

    `choose(rows, *arguments)` gets NumPy arrays [G, ...], and returns an action for some `rows`.

    Under `vmap`, a whole batch makes one trip to the host. A batch computes every branch in every
    game, so its caller clears `legal` in the games where the answer would be thrown away.
    """
    try:
        jax.local_devices(backend="cpu")
    except RuntimeError:
        raise InputError(
            "this player runs in Python, for which JAX needs the CPU as well; unset JAX_PLATFORMS, "
            "or set it to cuda,cpu"
        ) from None

    def for_batch(*given: Tree) -> np.ndarray:
        due, values = jax.tree.map(np.asarray, given)
        values = jax.tree.map(lambda x: x.reshape(due.size, *x.shape[due.ndim :]), values)
        actions = np.full(due.size, -1, np.int32)
        if len(rows := np.flatnonzero(due)):
            actions[rows] = choose(rows, *values)
        return actions.reshape(due.shape)

    action = jax.ShapeDtypeStruct((), np.int32)
    return jax.pure_callback(for_batch, action, legal.any(), arguments, vmap_method="broadcast_all")


def only_if(due: Array, position: Tree) -> Tree:
    """Returns a state or an observation that has no legal move unless a move is `due`."""
    if isinstance(position, PackedState):
        return position._replace(terminated=position.terminated | ~jnp.asarray(due))
    return position._replace(legal_action_mask=position.legal_action_mask & due)
