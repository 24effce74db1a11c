"""Helpers for recording the state before every move of many games."""

from collections.abc import Callable

import jax
from jax import lax

from bluffbox_common import backend, memory
from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import Tree

CPU_BATCH_SIZE = 512  # This many games fit in a CPU's cache.


def check_size(state: Tree, games: int, moves: int) -> None:
    """Raises an InputError if `games` × `moves` states would not fit in memory.

    `state` is an example, either of one game or of a batch.
    """
    state_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(state)) / max(state.status.size, 1)
    limit = memory.available(memory.DEFAULT_GIGABYTES) / 2  # The states are copied once.
    if (needed := state_bytes * games * moves / 1e9) > limit:
        raise InputError(
            f"the states of {games:,} games of {moves:,} moves need {needed:.1f} GB, but the limit "
            f"is {limit:.0f} GB; use fewer games at a time, or a shorter history"
        )


def vmap_in_blocks(one_game: Callable[..., Tree], *games: Tree) -> Tree:
    """Maps `one_game` over a batch, as `vmap` does. A CPU takes `CPU_BATCH_SIZE` at a time."""
    if not backend.on_cpu():
        return jax.vmap(one_game)(*games)
    return lax.map(lambda game: one_game(*game), games, batch_size=CPU_BATCH_SIZE)
