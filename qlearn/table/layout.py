"""The arrays of Q-learning, and which row of a table holds which position.

A position is a mask of its drawn lines. Shapes use L for the lines, and G for a batch's games.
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
    """What a table learner knows.

    Attributes:
        q: [rows, L] Q as float32, or [2, rows, L] for double Q-learning's two sides.
        visits: The updates of each entry, as int32.
        forfeits: [] The games that a fixed opponent ended with an illegal move.
        batches: [] Those that it has learned from.
    """

    q: Array
    visits: Array
    forfeits: Array
    batches: Array

    def of_row(self, row: Array) -> tuple[Array, Array]:
        """Returns the Q and the visits [L] to play by. Double Q-learning uses both its sides."""
        if self.q.ndim == 3:
            return self.q[:, row].mean(0), self.visits[:, row].sum(0)
        return engine.at(self.q, row), engine.at(self.visits, row)

    def q_of(self, row: Array, side: Array) -> Array:
        """Returns Q [..., L] in some rows, on one side if there are two."""
        return engine.at(self.q.reshape(-1, self.q.shape[-1]), self._flat_row(row, side))

    def entry(self, row: Array, action: Array, side: Array) -> Array:
        """Returns the place of Q(row, action) in the flattened table."""
        return self._flat_row(row, side) * self.q.shape[-1] + action

    def _flat_row(self, row: Array, side: Array) -> Array:
        return row + side * self.q.shape[1] if self.q.ndim == 3 else row


class Memory(NamedTuple):
    """Both players' memories of G games. Every field is [L, G], by ply and game.

    Attributes:
        player: Whose move, and so whose memory, it is.
        state: The row of the position.
        drawn: Its lines, as the row holds them.
        action: The line drawn.
        next_state: The row of the position that follows.
        next_drawn: That position's lines, as the row holds them.
        next_action: The line drawn there.
        reward: What the move earned its player.
        sign: As in `Transition`.
        side: Which of double Q-learning's two tables the move updates, and else 0.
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
    side: Array

    def with_last_reward(self, reward: Array) -> "Memory":
        """Adds a `reward` [G] to each game's last move."""
        return self._replace(reward=self.reward.at[-1].add(reward))


class Folding(NamedTuple):
    """One row for all the flips and turns of a position. It holds the least of their masks."""

    place: Array  # [2^L] 8·row + the symmetry that takes a position to the row's own
    position: Array  # [rows] uint32


def check_size(board: Board) -> None:
    if board.lines > MAX_LINES:
        raise InputError(
            f"a table for {board} would need 2^{board.lines} rows, and the limit is 2^{MAX_LINES} "
            "(3x3); use the network learner (--learner=network) instead"
        )


@functools.lru_cache(1)
def folding(board: Board) -> Folding:
    check_size(board)
    least = np.full(1 << board.lines, np.iinfo(np.int32).max, np.int32)
    for number, view in enumerate(symmetries(board)):
        image = np.array([number], np.int32)
        for target in np.argsort(view):  # Each line doubles the list of positions.
            image = np.concatenate([image, image | 8 << int(target)])
        np.minimum(least, image, out=least)
    own = least >> 3 == np.arange(len(least), dtype=np.int32)
    row = np.cumsum(own, dtype=np.int32) - 1
    place = row[least >> 3] << 3 | least & 7
    with jax.ensure_compile_time_eval():  # It is kept, so it must not belong to a trace.
        return Folding(jnp.asarray(place), jnp.asarray(np.flatnonzero(own).astype(np.uint32)))


def rows(board: Board, fold: Folding | None) -> int:
    return 1 << board.lines if fold is None else len(fold.position)


def locate(fold: Folding | None, position: Array) -> tuple[Array, Array]:
    """Returns the row of `position`, and the position as that row holds it."""
    if fold is None:
        return position.astype(jnp.int32), position
    row = fold.place[position] >> 3
    return row, fold.position[row]


def turn_of(fold: Folding | None, position: Array) -> Array | int:
    """Returns the symmetry that takes `position` to the form in which its row holds it."""
    return 0 if fold is None else fold.place[position] & 7


def after_line(fold: Folding | None, position: Array, line: Array) -> Array:
    """Returns the position as its row holds it, with one more `line` drawn."""
    return locate(fold, position)[1] | jnp.uint32(1) << line.astype(jnp.uint32)
