"""The size of a board, and the constant lookup tables for that size.

Shapes use L for the number of lines and N for the number of boxes. Lines count from 0 here, and
from 1 in text for people. The horizontal lines come first, row by row from the top left. The
vertical lines follow, also row by row.
"""

import dataclasses
import functools
from collections.abc import Collection
from numbers import Integral

import numpy as np

from bluffbox_common.errors import InputError

MAX_SIDE = 10


@dataclasses.dataclass(frozen=True)
class Board:
    """A board of `rows` × `columns` boxes. It is hashable, so it can be static under `jax.jit`."""

    rows: int = 2
    columns: int = 2

    def __post_init__(self) -> None:
        for name in ("rows", "columns"):
            side = getattr(self, name)
            if (
                isinstance(side, bool)
                or not isinstance(side, Integral)
                or not 0 < int(side) <= MAX_SIDE
            ):
                raise InputError(f"a board has 1 to {MAX_SIDE} {name} of boxes, not {side!r}")
            object.__setattr__(self, name, int(side))

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}"

    @property
    def boxes(self) -> int:
        """N, the number of boxes."""
        return self.rows * self.columns

    @property
    def lines(self) -> int:
        """L, the number of lines, which is also the number of actions."""
        return 2 * self.boxes + self.rows + self.columns


def describe(board: Board) -> str:
    return f"{board} boxes ({board.rows + 1}x{board.columns + 1} dots, {board.lines} lines)"


def grids(board: Board) -> tuple[np.ndarray, np.ndarray]:
    """Returns the horizontal lines [rows + 1, columns] and the verticals [rows, columns + 1]."""
    horizontal, vertical = np.split(np.arange(board.lines), [board.boxes + board.columns])
    return horizontal.reshape(-1, board.columns), vertical.reshape(board.rows, -1)


@functools.cache
def box_sides(board: Board) -> np.ndarray:
    """Returns the lines [N, 4] around each box: top, bottom, left, right."""
    horizontal, vertical = grids(board)
    sides = horizontal[:-1], horizontal[1:], vertical[:, :-1], vertical[:, 1:]
    return np.stack(sides, -1).reshape(-1, 4).astype(np.int32)


def boxes_left(board: Board, drawn: Collection[int]) -> int:
    """Returns the number of incomplete boxes, given the `drawn` lines, counted from 1."""
    return sum(any(line + 1 not in drawn for line in box) for box in box_sides(board).tolist())


@functools.cache
def line_boxes(board: Board) -> np.ndarray:
    """Returns the boxes [L, 2] on the two sides of each line. Index N means off the board."""
    beside = np.full((board.lines, 2), board.boxes, np.int32)
    beside[box_sides(board), [1, 0, 1, 0]] = np.arange(board.boxes)[:, None]
    return beside


@functools.cache
def symmetries(board: Board) -> np.ndarray:
    """Returns the permutation of the lines [4 or 8, L] for each reflection and rotation.

    The identity comes first.
    """
    orientations = [grids(board)]
    if board.rows == board.columns:
        orientations.append((orientations[0][1].T, orientations[0][0].T))
    images = [
        np.concatenate([grid[::row_step, ::column_step].ravel() for grid in orientation])
        for orientation in orientations
        for row_step in (1, -1)
        for column_step in (1, -1)
    ]
    return np.array(images, np.int32)
