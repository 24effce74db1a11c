"""Whole games between two players, many at a time, as one compiled loop."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from qlearn import game
from qlearn.players.base import Player
from qlearn.players.opponents import RandomPlayer


def block_size() -> int:
    """Games run in blocks of one size, so a network rounds alike in a batch of any size."""
    return 32 if jax.default_backend() == "cpu" else 1024


@functools.partial(jax.jit, static_argnames="opening")
def play_games(
    player: Player, opponent: Player, key: Array, indices: Array, opening: int = 0
) -> tuple[game.State, Array]:
    """Returns the final states [G] and the actions [G, L] of the games numbered `indices` [G].

    Each is a function of `key` and its number alone. `player` moves first in the even ones, and
    the first `opening` lines are drawn at random.
    """
    board = player.board
    if opponent.board != board:
        raise ValueError(f"one player is for a {board} board and the other for {opponent.board}")

    def one_game(index: Array) -> tuple[game.State, Array]:
        def turn(state: game.State, ply: Array) -> tuple[game.State, Array]:
            turn_key = jax.random.fold_in(jax.random.fold_in(key, index), ply)
            own_turn = state.current_player == index % 2
            action = lax.cond(own_turn, player.act, opponent.act, state, turn_key)
            if opening:
                action = jnp.where(ply < opening, RandomPlayer(board).act(state, turn_key), action)
            return game.step(board, state, action), action

        return lax.scan(turn, game.init(board), jnp.arange(board.lines))

    if (player.searches or opponent.searches) and jax.default_backend() == "cpu":
        return lax.map(one_game, indices)  # Under vmap, it would search on the other's turn too.
    blocks = jnp.pad(indices, (0, -len(indices) % block_size())).reshape(-1, block_size())
    results = lax.map(jax.vmap(one_game), blocks)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[: len(indices)], results)
