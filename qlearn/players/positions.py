"""Computes a player's moves in many positions of a small board, for `solver.judge`."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import streams
from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action
from qlearn.game import engine
from qlearn.players.base import Learned, Player, greedy_line


def chosen_lines(
    player: Player, positions: np.ndarray, leads: np.ndarray, seat: int = 0, seed: int = 0
) -> np.ndarray:
    """Returns the player's line in each of `positions` [M], which are 32-bit masks of drawn lines.

    The player is in `seat`, and is `leads` [M] boxes ahead. A table or a network plays greedily.
    Any other player needs a full state, which says who owns each box. The player is given the first
    complete boxes, as many as its lead implies. Its random key is derived from the position and the
    `seed`.
    """
    size = min(1 << player.board.lines, 4096)  # A fixed batch size compiles only once.
    padding = 0, size - len(positions) % size
    # The padding is full boards, for which a plain-Python player is not called.
    full = (1 << player.board.lines) - 1
    drawn = np.pad(positions.astype(np.uint32), padding, constant_values=full).reshape(-1, size)
    leads = np.pad(leads.astype(np.int32), padding).reshape(-1, size)
    batches = [_lines(player, *batch, seat, seed) for batch in zip(drawn, leads, strict=True)]
    lines = np.concatenate(batches)[: len(positions)]
    if np.any((lines < 0) | (lines >= player.board.lines)) or np.any(positions >> lines & 1):
        raise InputError(f"the player {player.failure()}")
    return lines


@jit
def _lines(player: Player, drawn: Array, leads: Array, seat: Array, seed: Array) -> Array:
    def line(drawn: Array, lead: Array) -> Array:
        if isinstance(player, Learned) and player.act.__module__.startswith("qlearn."):
            return greedy_line(player, drawn[None], lead)
        state = engine.init(player.board)._replace(drawn=drawn[None], current_player=seat)
        complete = state.owner >= 0
        is_own = jnp.cumsum(complete).reshape(complete.shape) <= (complete.sum() + lead) // 2
        owner = jnp.where(complete, jnp.where(is_own, seat, 1 - seat), -1)
        state = state._replace(owner=owner, terminated=complete.all())
        return as_action(player, player.act(state, streams.fold_in(jax.random.key(seed), drawn)))

    return jax.vmap(line)(drawn, leads)
