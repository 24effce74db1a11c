"""A fixed opponent inside a learner's loop."""

import jax
import jax.numpy as jnp
from jax import Array

from bluffbox_common.callbacks import only_if
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action
from qlearn.core import game
from qlearn.core.board import Board
from qlearn.players.base import Player, as_pytree


def checked_opponent(board: Board, opponent: Player | None) -> Player | None:
    if opponent is None:
        return None
    if (opponent := as_pytree(opponent)).board != board:
        raise InputError(f"the opponent is for a {opponent.board} board, not {board}")
    return opponent


def reply(opponent: Player, state: game.State, due: Array, key: Array) -> tuple[Array, Array]:
    """Returns the opponent's line if its turn is `due`, and whether it then forfeits.

    The line is free whatever happens, so that a batch can go on. Where the turn is not due the
    opponent is shown no legal move, so a plain-Python one is not asked.
    """
    free = state.legal_action_mask
    line = as_action(opponent, opponent.act(only_if(due, state), key))
    legal = jnp.any(free & (jnp.arange(len(free)) == line))
    return jnp.where(legal, line, jnp.argmax(free)), due & ~legal


def check_forfeits(opponent: Player | None, forfeits: Array | None) -> None:
    if (
        opponent is not None
        and not isinstance(forfeits, jax.core.Tracer)
        and jnp.any(jnp.asarray(forfeits))
    ):
        raise InputError(f"in training, the opponent {opponent.failure()}")
