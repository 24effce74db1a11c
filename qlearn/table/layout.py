"""Which row of a table holds which position. A position is a mask of its drawn lines."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError
from qlearn.core.board import Board, symmetries

MAX_LINES = 24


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
