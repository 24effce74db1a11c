"""The chains of a position: runs of boxes that have two free sides, joined by those sides."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from qlearn.game.board import Board, box_sides, line_boxes

# How a chain ends. The numbers 1, 3 and 4 are the free sides of the box that ends it.
EDGE, CAPTURABLE, LOOP, FORK, CROSSING = range(5)


class Chains(NamedTuple):
    """What lies to each side of each free line. Entries for drawn lines mean nothing."""

    sides: Array  # [N] the free sides of each box
    reach: Array  # [L, 2] the two-sided boxes passed before the chain ends
    end: Array  # [L, 2] how it ends
    length: Array  # [L] the two-sided boxes in the line's chain or loop
    stop: Array  # [L, 2] the box that ends it, or N for the edge of the board


def trace(board: Board, free: Array) -> Chains:
    """Follows every chain at once, given which lines [L] are `free`.

    A step is a line crossed in one direction, numbered 2·line + side. Each step points to the
    next, and the pointers are doubled, so a chain of n boxes takes log n passes.
    """
    open_sides = free[box_sides(board)]
    sides = open_sides.sum(1, dtype=jnp.int32)
    entered = line_boxes(board).ravel()
    steps = np.arange(2 * board.lines, dtype=np.int32)
    end = jnp.append(sides, EDGE)[entered]
    passes = (end == 2) & jnp.repeat(free, 2)
    # Of the two steps out of a two-sided box, the onward one is their sum less the way back.
    ways_out = jnp.append(jnp.sum(open_sides * _steps_out(board), 1), 0)[entered]
    onward = jnp.where(passes, ways_out - (steps ^ 1), steps)

    # One word holds the pointer, the boxes passed and the lowest step met, so a pass is one gather.
    word = onward | passes.astype(jnp.int32) << 9 | steps << 18
    for _ in range(board.boxes.bit_length()):
        ahead = word.at[word & 511].get(mode="promise_in_bounds")
        passed = (word >> 9 & 511) + (ahead >> 9 & 511)
        word = ahead & 511 | passed << 9 | jnp.minimum(word >> 18, ahead >> 18) << 18
    last = (end | entered << 3).at[word & 511].get(mode="promise_in_bounds").reshape(-1, 2)
    end, stop = last & 7, last >> 3
    reach = (word >> 9 & 511).reshape(-1, 2)

    # A loop has no end to count from, but all of its lines have met the same lowest step.
    in_loop = free & (end[:, 0] == LOOP)
    name = jnp.where(in_loop, (word >> 19).reshape(-1, 2).min(1), -1).astype(jnp.int16)
    loop_length = jnp.sum(name[:, None] == name, 0, dtype=jnp.int32)
    return Chains(sides, reach, end, jnp.where(in_loop, loop_length, reach.sum(1)), stop)


@functools.cache
def _steps_out(board: Board) -> np.ndarray:
    """Returns the step [N, 4] that leaves each box by each side."""
    return 2 * box_sides(board) + np.array([0, 1, 0, 1], np.int32)
