"""Asking Python for a move, from inside compiled code."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import Tree


def ask_host(choose: Callable[..., np.int32], legal: Array, *arguments: Tree) -> Array:
    """Returns the action `choose(*arguments)`, or -1 without asking if no move is `legal` [A].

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
        actions = np.full(due.shape, -1, np.int32)
        for game in map(tuple, np.argwhere(due)):
            actions[game] = choose(*pytrees.rows(values, game))
        return actions

    action = jax.ShapeDtypeStruct((), np.int32)
    return jax.pure_callback(for_batch, action, legal.any(), arguments, vmap_method="broadcast_all")


def only_if(due: Array, position: Tree) -> Tree:
    """Returns a state or an observation that has no legal move unless a move is `due`."""
    return position._replace(legal_action_mask=position.legal_action_mask & due)
