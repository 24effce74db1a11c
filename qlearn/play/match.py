"""Whole games between two players, many at a time, as one compiled loop."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import backend
from bluffbox_common.callbacks import only_if
from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action, game_numbers
from bluffbox_common.pytrees import Tree
from qlearn.game import engine
from qlearn.players.base import Player, as_pytree
from qlearn.players.opponents import RandomPlayer


def block_size(sums_floats: bool) -> int:
    """On a CPU a block should fit the cache; an accelerator needs enough to keep it busy."""
    if backend.on_cpu():
        return 32 if sums_floats else 1024
    return 1024 if sums_floats else 2**16


def play_games(
    player: Player, opponent: Player, key: Array, indices: Array | np.ndarray, opening: int = 0
) -> tuple[engine.State, Array]:
    """Plays whole games, each a function of `key` and its number alone.

    Args:
        player: A `Player`, who moves first in the even games.
        opponent: A `Player` on the same board.
        key: The key of the whole match.
        indices: [G] The numbers of the games.
        opening: How many of the first lines are drawn at random.

    Returns:
        The final `State` [G], and the actions [G, L].
    """
    return _play_games(
        as_pytree(player), as_pytree(opponent), key, game_numbers(indices, 32), opening
    )


@jit(static="opening")
def _play_games(
    player: Player, opponent: Player, key: Array, indices: Array, opening: int
) -> tuple[engine.State, Array]:
    board = player.board
    if opponent.board != board:
        raise InputError(f"one player is for a {board} board and the other for {opponent.board}")

    def act(mover: Player, state: engine.State, key: Array, due: Array) -> Array:
        return as_action(mover, mover.act(only_if(due, state) if mover.is_slow else state, key))

    def one_game(index: Array, is_real: ArrayLike = True) -> tuple[engine.State, Array]:
        def turn(carry: tuple[engine.State, Array], ply: Array) -> Tree:
            # A move is played in the turn after the one that picks it. The loop then holds it,
            # where the compiler would otherwise pick it again for each field of the state.
            before, picked = _joined(carry[0]), carry[1]
            turn_key = jax.random.fold_in(game_key, ply)
            state = jax.tree.map(
                functools.partial(jnp.where, ply > 0), engine.step(board, before, picked), before
            )
            own_turn = state.current_player == index % 2
            asked = is_real & (ply >= opening)
            action = lax.cond(
                own_turn,
                lambda: act(player, state, turn_key, asked & own_turn),
                lambda: act(opponent, state, turn_key, asked & ~own_turn),
            )
            if opening:
                action = jnp.where(ply < opening, RandomPlayer(board).act(state, turn_key), action)
            return (_apart(state), action.astype(jnp.int32)), picked

        game_key, start = jax.random.fold_in(key, index), (_apart(engine.init(board)), jnp.int32(0))
        (state, last), picked = lax.scan(turn, start, jnp.arange(board.lines))
        return engine.step(board, _joined(state), last), jnp.append(picked[1:], last)

    if (player.is_slow or opponent.is_slow) and backend.on_cpu():
        return lax.map(one_game, indices)  # Under vmap, it would think on the other's turn too.
    # With blocks of one size, sums of floats are rounded alike in a batch of any size.
    size = block_size(sums_floats := player.sums_floats or opponent.sums_floats)
    size = size if sums_floats else min(size, max(len(indices), 1))
    blocks = jnp.pad(indices, (0, -len(indices) % size)).reshape(-1, size)
    is_real = jnp.arange(blocks.size).reshape(blocks.shape) < len(indices)
    results = lax.map(lambda block: jax.vmap(one_game)(*block), (blocks, is_real))
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[: len(indices)], results)


def _apart(state: Tree) -> Tree:
    """Gives each word and score an array of its own, as a short last axis does not vectorise."""
    return state._replace(drawn=tuple(state.drawn), scores=tuple(state.scores))


def _joined(state: Tree) -> engine.State:
    return state._replace(drawn=jnp.stack(state.drawn), scores=jnp.stack(state.scores))
