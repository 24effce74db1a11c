"""The arrays of tabular Q-learning, and the mapping from positions to rows of the table.

A position is a bit mask of its drawn lines. With symmetries, all reflections and rotations of a
position share one row. The canonical form of a position is the one that its row stores.

Shapes use L for the number of lines, and G for the number of games in a batch. A ply is one move.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError
from qlearn.game import engine
from qlearn.game.board import Board, symmetries

MAX_LINES = 24


class QTable(NamedTuple):
    """The training state of a `TableLearner`.

    Attributes:
        q: [rows, L] Q as float32. Double Q-learning has two tables: [2, rows, L].
        visits: The number of updates of each entry, as int32.
        forfeits: [] The number of games that a fixed opponent ended with an illegal move.
        batches: [] The number of batches learned from so far.
    """

    q: Array
    visits: Array
    forfeits: Array
    batches: Array

    def of_row(self, row: Array) -> tuple[Array, Array]:
        """Returns a row's Q [L] and visits [L]. Double Q-learning combines its two tables."""
        if self.q.ndim == 3:
            return self.q[:, row].mean(0), self.visits[:, row].sum(0)
        return engine.gather(self.q, row), engine.gather(self.visits, row)

    def q_of(self, row: Array, table_index: Array) -> Array:
        """Returns Q [..., L] in the given rows. `table_index` is for double Q-learning."""
        return engine.gather(self.q.reshape(-1, self.q.shape[-1]), self._flat_row(row, table_index))

    def entry(self, row: Array, action: Array, table_index: Array) -> Array:
        """Returns the index of Q(row, action) in the flattened table."""
        return self._flat_row(row, table_index) * self.q.shape[-1] + action

    def _flat_row(self, row: Array, table_index: Array) -> Array:
        return row + table_index * self.q.shape[1] if self.q.ndim == 3 else row


class Trajectories(NamedTuple):
    """The transitions of both players in G games. Every field is [L, G], by ply and game.

    Attributes:
        player: The player who made the move.
        state: The row of the position.
        drawn: The position's bit mask, in canonical form.
        action: The line drawn.
        next_state: The row of the next position.
        next_drawn: The next position's bit mask, in canonical form.
        next_action: The line drawn in the next position.
        reward: The reward of the player who made the move.
        sign: 1 if the same player moves next, -1 if the other does, and 0 if the game is over.
        table_index: Which table the move updates in double Q-learning. Otherwise 0.
    """

    player: Array
    state: Array
    drawn: Array
    action: Array
    next_state: Array
    next_drawn: Array
    next_action: Array
    reward: Array
    sign: Array
    table_index: Array

    def with_last_reward(self, reward: Array) -> "Trajectories":
        """Adds a `reward` [G] to each game's last move."""
        return self._replace(reward=self.reward.at[-1].add(reward))


class Folding(NamedTuple):
    """Lookup tables that map all reflections and rotations of a position to one row.

    The canonical form is the one with the smallest bit mask.
    """

    place: Array  # [2^L] 8·row + the symmetry that maps the position to its canonical form
    position: Array  # [rows] each row's canonical position, as uint32


def check_size(board: Board) -> None:
    if board.lines > MAX_LINES:
        raise InputError(
            f"a table for {board} would need 2^{board.lines} rows, and the limit is 2^{MAX_LINES} "
            "(3x3); use the network learner (--learner=network) instead"
        )


@functools.lru_cache(1)
def folding(board: Board) -> Folding:
    check_size(board)
    smallest = np.full(1 << board.lines, np.iinfo(np.int32).max, np.int32)
    for symmetry, permutation in enumerate(symmetries(board)):
        image = np.array([symmetry], np.int32)
        for target in np.argsort(permutation):  # Each line doubles the list of positions.
            image = np.concatenate([image, image | 8 << int(target)])
        np.minimum(smallest, image, out=smallest)
    is_canonical = smallest >> 3 == np.arange(len(smallest), dtype=np.int32)
    row = np.cumsum(is_canonical, dtype=np.int32) - 1
    place = row[smallest >> 3] << 3 | smallest & 7
    with jax.ensure_compile_time_eval():  # The result is cached, so it must not hold tracers.
        return Folding(
            jnp.asarray(place), jnp.asarray(np.flatnonzero(is_canonical).astype(np.uint32))
        )


def rows(board: Board, fold: Folding | None) -> int:
    return 1 << board.lines if fold is None else len(fold.position)


def locate(fold: Folding | None, position: Array) -> tuple[Array, Array]:
    """Returns the row of `position`, and the canonical form of `position`."""
    if fold is None:
        return position.astype(jnp.int32), position
    row = fold.place[position] >> 3
    return row, fold.position[row]


def symmetry_of(fold: Folding | None, position: Array) -> Array | int:
    """Returns the index of the symmetry that maps `position` to its canonical form."""
    return 0 if fold is None else fold.place[position] & 7


def after_line(fold: Folding | None, position: Array, line: Array) -> Array:
    """Returns the canonical form of `position`, with `line` then added to it."""
    return locate(fold, position)[1] | jnp.uint32(1) << line.astype(jnp.uint32)
