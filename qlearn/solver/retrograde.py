"""Retrograde analysis: the margin under perfect play for every subset of some free lines.

The values are computed from the full board backward. They form a matrix, in which the high bits of
a subset give the row and the low bits give the column. Rows with the same number of set bits do not
depend on each other, so they are solved in blocks. A block first maximises over the moves in the
high lines, with operations on whole rows. It is then transposed, and maximises over the low lines.
So every operation is on long runs of int8, which NumPy vectorises and runs outside the GIL.
"""

import concurrent.futures
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from qlearn.game.board import Board, box_sides, line_boxes

LOW_BITS = 12
BLOCK_ROWS = 256  # With 2^12 columns, a block fits a core's cache.


class _Moves(NamedTuple):
    """The moves [free, M] from M subsets of one half, which all have equally many bits set."""

    child: np.ndarray  # the subset after the move
    # 4·line + two bits, one for each box beside the line. A bit is set if all the box's sides in
    # this half are drawn after the move.
    case: np.ndarray


class _Half:
    """One half of the free lines: those of the high bits, or those of the low bits.

    `needs` [n, 2] has a mask for each box beside each free line: the free lines that the box needs
    in order to be complete. This half has the bits from `start` to `stop`.
    """

    def __init__(self, needs: np.ndarray, start: int, stop: int):
        self.bits = stop - start
        mask = (1 << stop) - (1 << start)
        self._own_needs = (needs[start:stop] & mask) >> start
        self._other_needs = needs[start:stop] & ~mask
        subsets = np.arange(1 << self.bits)
        self.levels = [subsets[np.bitwise_count(subsets) == n] for n in range(self.bits, -1, -1)]

    def moves(self, subsets: np.ndarray) -> _Moves:
        free = subsets[:, None] >> np.arange(self.bits) & 1 == 0
        line = np.nonzero(free)[1].reshape(len(subsets), -1).T
        child = subsets | 1 << line
        ready = self._own_needs[line] & ~child[..., None] == 0
        return _Moves(child, 4 * line + ready[..., 0] + 2 * ready[..., 1])

    def gains(self, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the boxes won, and the sign of the child's value.

        Both are indexed by `_Moves.case` and by `others`, which are subsets of the other half.
        """
        first, second = (self._other_needs.T[..., None] & ~others == 0).view(np.int8)
        gain = np.stack([0 * first, first, second, first + second], 1).reshape(-1, len(others))
        return gain, 2 * np.sign(gain) - 1


def retrograde(
    board: Board, free: Sequence[int], advance: Callable[[int], None] = lambda positions: None
) -> np.ndarray:
    """Returns the mover's future margin [2^n] as int8; bit i of the index draws line free[i]."""
    count = len(free)
    bit = np.zeros(board.lines, np.int64)
    bit[list(free)] = 1 << np.arange(count)
    # Off the board, a "box" needs a line that does not exist, so it is never completed.
    never = 1 << count
    needs = np.append(bit[box_sides(board)].sum(1), never)[line_boxes(board)[list(free)]]
    low = _Half(needs, 0, min(LOW_BITS, (count + 1) // 2))
    high = _Half(needs, low.bits, count)
    low_moves = [low.moves(subsets) for subsets in low.levels]
    high_gains = high.gains(np.arange(1 << low.bits))
    values = np.empty((1 << high.bits, 1 << low.bits), np.int8)

    def solve_block(rows: np.ndarray) -> int:
        block = np.full((len(rows), values.shape[1]), -127, np.int8)
        if rows[0] == len(values) - 1:
            block[0, -1] = 0  # The full board.
        _max_over_moves(block, values, high.moves(rows), *high_gains)
        block = np.ascontiguousarray(block.T)
        low_gains = low.gains(rows << low.bits)
        for subsets, moves in zip(low.levels, low_moves, strict=True):
            block[subsets] = _max_over_moves(block[subsets], block, moves, *low_gains)
        values[rows] = block.T
        return block.size

    pool = concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        for level in high.levels:
            for done in pool.map(solve_block, np.array_split(level, -(-len(level) // BLOCK_ROWS))):
                advance(done)
    finally:
        pool.shutdown(cancel_futures=True)
    return values.ravel()


def _max_over_moves(
    best: np.ndarray, values: np.ndarray, moves: _Moves, gain: np.ndarray, sign: np.ndarray
) -> np.ndarray:
    """Raises `best` in place to the value of the best of the `moves`, and returns it.

    A move that completes boxes is worth those boxes plus the child's value. Any other move is worth
    minus the child's value.
    """
    for child, case in zip(*moves, strict=True):
        move_value = values[child]
        move_value *= sign[case]
        move_value += gain[case]
        np.maximum(best, move_value, out=best)
    return best
