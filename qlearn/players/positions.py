"""A player's moves in many positions of a small board, as the exact judge asks for them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action
from qlearn.game import engine
from qlearn.players.base import Learned, Player, as_pytree, greedy_line


def chosen_lines(player: Player, positions: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Returns its line in each of `positions` [M], which are masks of one word.

    A table or a network plays greedily, given the mover's `leads` [M]. Any other player sees a game
    in which the lines were drawn in their order, and has the same random numbers each time.
    """
    size = min(1 << player.board.lines, 4096)  # One shape, so one compilation.
    padding = 0, size - len(positions) % size
    drawn = np.pad(positions.astype(np.uint32), padding).reshape(-1, size, 1)
    leads = np.pad(leads.astype(np.int32), padding).reshape(-1, size)
    batches = [_lines(as_pytree(player), *some) for some in zip(drawn, leads, strict=True)]
    lines = np.concatenate(batches)[: len(positions)]
    if np.any((lines < 0) | (lines >= player.board.lines)) or np.any(positions >> lines & 1):
        raise InputError(f"the player {player.failure()}")
    return lines


@jit
def _lines(player: Player, drawn: Array, leads: Array) -> Array:
    def line(drawn: Array, lead: Array) -> Array:
        if isinstance(player, Learned):
            return greedy_line(player, drawn, lead)
        free = engine.free_lines(player.board, drawn)
        state = engine.after_lines(player.board, jnp.argsort(free), jnp.sum(~free))
        key = jax.random.fold_in(jax.random.key(0), drawn[0])
        return as_action(player, player.act(state, key))

    return jax.vmap(line)(drawn, leads)
