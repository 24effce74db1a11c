"""The Q-learning update at the end of a batch of games:

    Q(s, a) ← Q(s, a) + LR · (r ± DR · max Q(s′, ·) - Q(s, a))

Shapes use G for the games of a batch. `merging` applies it when several games hit one entry.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from qlearn.core import game
from qlearn.core.board import Board
from qlearn.table import merging


class QTable(NamedTuple):
    """What a table learner knows: `q` as float32 and `visits` as int32, both [rows, L]."""

    q: Array
    visits: Array


class Memory(NamedTuple):
    """Both players' memories of G games. Every field is [L, G], by ply and game.

    Attributes:
        player: Whose move, and so whose memory, it is.
        state: The row of the position.
        action: The line drawn.
        next_state: The row of the position that follows.
        next_drawn: That position's lines, as the row holds them.
        reward: What the move earned its player.
        again: Whether the same player moves next.
    """

    player: Array
    state: Array
    action: Array
    next_state: Array
    next_drawn: Array
    reward: Array
    again: Array


def target(reward: Array, best_next: Array, again: Array, discount: float, update: str) -> Array:
    """Returns r + DR·max Q(s′, ·). Under `negamax`, the opponent's best counts against us."""
    return reward + discount * (best_next if update == "literal" else (2 * again - 1) * best_next)


def learn(
    board: Board,
    table: QTable,
    memory: Memory,
    counted: Array,
    learning_rate: float,
    discount: float,
    update: str = "negamax",
    order: str = "reverse",
) -> QTable:
    """Returns the table after the `counted` [G] games, taken one ply at a time.

    Every move adds a line, so the plies touch different rows, and going through them backward is
    each game's reverse-chronological update. No work grows with the table.
    """
    chex.assert_shape(list(memory), (board.lines, len(counted)))
    chex.assert_shape(list(table), (None, board.lines))

    def targets(q: Array, moves: Memory) -> Array:
        free = game.free_lines(board, moves.next_drawn[:, None])
        next_q = game.at(q.reshape(table.q.shape), moves.next_state)
        best_next = jnp.max(jnp.where(free, next_q, -jnp.inf), 1)
        best_next = jnp.where(best_next > -jnp.inf, best_next, 0)
        return target(moves.reward, best_next, moves.again, discount, update)

    merge = merging.by_counting if jax.default_backend() == "cpu" else merging.by_sorting
    entries = memory.state * board.lines + memory.action  # in the flattened table
    batch = merging.Batch(entries, counted, memory, targets, reverse=order == "reverse")
    q, visits = merge(table.q.ravel(), table.visits.ravel(), batch, learning_rate)
    return QTable(q.reshape(table.q.shape), visits.reshape(table.q.shape))
