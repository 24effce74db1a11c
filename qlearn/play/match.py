"""Plays a batch of complete games between two players, in one compiled loop."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import backend, streams
from bluffbox_common.callbacks import clear_legal_unless
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action, game_numbers
from qlearn.game import engine
from qlearn.players.base import Player, checked_player
from qlearn.players.opponents import RandomPlayer


def block_size(sums_floats: bool) -> int:
    """Returns how many games to play under one `vmap`.

    On a CPU, a block of games should fit the cache. An accelerator needs enough games to keep it
    busy. For `sums_floats`, see `Player`.
    """
    if backend.on_cpu():
        return 32 if sums_floats else 2048
    return 1024 if sums_floats else 2**16


def play_games(
    player: Player, opponent: Player, key: Array, indices: Array | np.ndarray, opening: int = 0
) -> tuple[engine.State, Array]:
    """Plays a batch of complete games. Each game depends only on `key` and on its index.

    Args:
        player: A `Player`, who moves first in the games with an even index.
        opponent: A `Player` on the same board.
        key: The random key of the whole match.
        indices: [G] The indices of the games to play.
        opening: The number of random moves at the start of each game.

    Returns:
        The final `State` [G], and the actions [G, L].
    """
    numbers = game_numbers(indices, 32)
    players = checked_player(player), checked_player(opponent)
    return play_batch(*players, key, numbers, np.ones(len(numbers), bool), opening)


@jit(static="opening", tuning=SMALL_OPERATIONS)
def play_batch(
    player: Player, opponent: Player, key: Array, indices: Array, is_real: Array, opening: int
) -> tuple[engine.State, Array]:
    """The compiled part of `play_games`. Where `is_real` is false, the game is only padding.

    A padding game is terminated from the start.
    """
    board, players = player.board, (player, opponent)
    if opponent.board != board:
        raise InputError(f"one player is for a {board} board and the other for {opponent.board}")

    def act(mover: Player, state: engine.State, key: Array, is_needed: Array) -> Array:
        return as_action(
            mover, mover.act(clear_legal_unless(is_needed, state) if mover.is_slow else state, key)
        )

    def one_game(index: Array, is_real: Array) -> tuple[engine.State, Array]:
        def turn(state: engine.State, ply: Array) -> tuple[engine.State, Array]:
            turn_key, players_turn = streams.for_move(seed, ply), state.current_player == index & 1
            after_opening = ply >= opening
            action = lax.cond(
                players_turn,
                lambda: act(player, state, turn_key, after_opening & players_turn),
                lambda: act(opponent, state, turn_key, after_opening & ~players_turn),
            )
            if opening:
                action = jnp.where(ply < opening, RandomPlayer(board).act(state, turn_key), action)
            # Without the barrier, XLA recomputes the action for each word of the state.
            action = lax.optimization_barrier(action)
            return engine.step(board, state, action), action

        seed = streams.seed_of(streams.fold_in(key, index))
        return lax.scan(
            turn, engine.init(board)._replace(terminated=~is_real), jnp.arange(board.lines)
        )

    if any(mover.one_at_a_time for mover in players) and backend.on_cpu():
        return lax.map(lambda game: one_game(*game), (indices, is_real))
    # A fixed block size makes the rounding of floating-point sums independent of the batch size.
    size = block_size(sums_floats := player.sums_floats or opponent.sums_floats)
    size = size if sums_floats else min(size, max(len(indices), 1))
    blocks = [jnp.pad(x, (0, -len(x) % size)).reshape(-1, size) for x in (indices, is_real)]
    results = lax.map(lambda block: jax.vmap(one_game)(*block), blocks)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[: len(indices)], results)
