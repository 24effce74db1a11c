"""Perfect play: whole boards up to 3x4, and endgames on larger ones."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable

import numpy as np

from bluffbox_common import storage
from bluffbox_common.errors import InputError
from qlearn.core.board import Board, box_sides, line_boxes
from qlearn.core.notation import as_board, check_lines
from qlearn.exact.retrograde import retrograde

MAX_LINES = 31  # of a whole board: 2 GiB
MAX_FREE_LINES = 26  # of an endgame on a larger one, which is not cached
CACHE_FROM_LINES = 24
CACHE_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """The value of every position that can follow from one start. Lines count from 1.

    A margin is the boxes that the player to move will still win, less those that the other will.

    Attributes:
        board: The board.
        free: The lines that were free at the start.
        margins: The margin [2^n] as int8, where bit i of the index says that free[i] is drawn.
    """

    board: Board
    free: tuple[int, ...]
    margins: np.ndarray

    def value(self, lines: Iterable[int] = ()) -> int:
        """Returns the margin once `lines` are drawn."""
        drawn = set(check_lines(self.board, lines))
        if missing := set(range(1, self.board.lines + 1)) - drawn - set(self.free):
            raise InputError(f"this endgame was solved with line {min(missing)} drawn")
        return int(self.margins[sum(1 << i for i, line in enumerate(self.free) if line in drawn)])

    def move_values(self, lines: Iterable[int] = ()) -> dict[int, int]:
        """Returns the margin that each free line gives the player who draws it."""
        drawn = check_lines(self.board, lines)
        values = {}
        for line in sorted(set(self.free) - set(drawn)):
            after = [*drawn, line]
            beside = [box for box in line_boxes(self.board)[line - 1] if box < self.board.boxes]
            boxes = int(np.isin(box_sides(self.board)[beside] + 1, after).all(1).sum())
            values[line] = boxes + self.value(after) if boxes else -self.value(after)
        return values


def solve(
    board: Board | str,
    lines: Iterable[int] = (),
    *,
    advance: Callable[[int], None] = lambda positions: None,
) -> Solution:
    """Solves the game once `lines` are drawn, and tells `advance` of each batch of positions.

    Whole boards of 24 lines or more are kept in the cache folder.
    """
    drawn = check_lines(board := as_board(board), lines)
    if whole := solves_whole(board, len(drawn)):
        drawn = []
    free = tuple(line for line in range(1, board.lines + 1) if line not in drawn)
    path = storage.cache_folder() / f"solution-{board}.npz"
    cached = whole and board.lines >= CACHE_FROM_LINES
    if cached:
        with contextlib.suppress(InputError, OSError):  # A missing or damaged file is made again.
            archive = storage.Archive(path, "solution", CACHE_VERSION)
            if archive.header.get("board") == str(board):
                return Solution(board, free, archive.array("margins", (1 << len(free),), np.int8))
    margins = retrograde(board, [line - 1 for line in free], advance)
    if cached:
        with contextlib.suppress(OSError):  # Without a cache, the next call is only slower.
            path.parent.mkdir(parents=True, exist_ok=True)
            header = {"board": str(board)}
            storage.save(path, "solution", CACHE_VERSION, header, {"margins": margins})
    return Solution(board, free, margins)


def solves_whole(board: Board, drawn: int) -> bool:
    """Returns whether `solve` would take the whole board, or raises if it would refuse."""
    free = board.lines - drawn
    if free > MAX_FREE_LINES and board.lines > MAX_LINES:
        raise InputError(
            f"{free} free lines on a {board} board are too many to solve: the solver takes whole "
            f"boards of up to {MAX_LINES} lines (3x4), and endgames of up to {MAX_FREE_LINES} free "
            "lines; beyond that use the chains player, or a network with search"
        )
    return drawn == 0 or free > MAX_FREE_LINES
