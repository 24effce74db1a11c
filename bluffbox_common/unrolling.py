"""Keeping the state before every move of many games."""

from collections.abc import Callable

import jax
from jax import lax

from bluffbox_common import backend, memory
from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import Tree

GAMES_AT_ONCE = 512  # On a CPU, these fit the cache.


def check_size(state: Tree, games: int, moves: int) -> None:
    """Refuses more states than fit in memory, given one of them or a batch."""
    each = sum(leaf.nbytes for leaf in jax.tree.leaves(state)) / max(state.status.size, 1)
    most = memory.available(memory.DEFAULT_GIGABYTES) / 2  # They are copied once.
    if (needed := each * games * moves / 1e9) > most:
        raise InputError(
            f"the states of {games:,} games of {moves:,} moves need {needed:.1f} GB, and the limit "
            f"is {most:.0f}; take fewer games at a time, or a shorter history"
        )


def in_blocks(one_game: Callable[..., Tree], *games: Tree) -> Tree:
    """Does what `vmap` does."""
    if not backend.on_cpu():
        return jax.vmap(one_game)(*games)
    return lax.map(lambda game: one_game(*game), games, batch_size=GAMES_AT_ONCE)
