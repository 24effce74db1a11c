"""Finds the chains of a position.

A chain is a sequence of boxes that each have exactly two free sides, and are joined by those sides.
A loop is a chain that closes on itself.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from qlearn.game.board import Board, box_sides, line_boxes

# How a chain ends. CAPTURABLE, FORK and CROSSING equal the number of free sides (1, 3 and 4) of the
# box that ends the chain. EDGE is the edge of the board.
EDGE, CAPTURABLE, LOOP, FORK, CROSSING = range(5)


class Chains(NamedTuple):
    """The chain on each side of each free line. Entries for drawn lines are meaningless."""

    sides: Array  # [N] the number of free sides of each box
    end_distance: Array  # [L, 2] the number of chain boxes between the line and each end
    end: Array  # [L, 2] the kind of each end
    length: Array  # [L] the number of boxes in the line's chain or loop
    stop: Array  # [L, 2] the box at each end, or N for the edge of the board


def find_chains(board: Board, free: Array) -> Chains:
    """Follows all chains in parallel, given which lines [L] are `free`.

    A step is the crossing of a line in one direction, and has the index 2·line + side. Each step
    points to the next step along its chain. With pointer doubling, a chain of n boxes takes log n
    passes.
    """
    open_sides = free[box_sides(board)]
    sides = open_sides.sum(1, dtype=jnp.int32)
    entered = line_boxes(board).ravel()
    steps = np.arange(2 * board.lines, dtype=np.int32)
    end = jnp.append(sides, EDGE)[entered]
    passes = (end == 2) & jnp.repeat(free, 2)
    # A chain box has two steps out. The onward step is their sum minus the step that leads back.
    ways_out = jnp.append(jnp.sum(open_sides * _steps_out(board), 1), 0)[entered]
    onward = jnp.where(passes, ways_out - (steps ^ 1), steps)

    # One integer packs the pointer, the number of boxes passed and the lowest step index seen. So
    # each pass needs only one gather.
    word = onward | passes.astype(jnp.int32) << 9 | steps << 18
    for _ in range(board.boxes.bit_length()):
        ahead = word.at[word & 511].get(mode="promise_in_bounds")
        passed = (word >> 9 & 511) + (ahead >> 9 & 511)
        word = ahead & 511 | passed << 9 | jnp.minimum(word >> 18, ahead >> 18) << 18
    last = (end | entered << 3).at[word & 511].get(mode="promise_in_bounds").reshape(-1, 2)
    end, stop = last & 7, last >> 3
    reach = (word >> 9 & 511).reshape(-1, 2)

    # A loop has no end to count from. Its lines are identified by the lowest step that they all
    # saw.
    in_loop = free & (end[:, 0] == LOOP)
    loop_id = jnp.where(in_loop, (word >> 19).reshape(-1, 2).min(1), -1).astype(jnp.int16)
    loop_length = jnp.sum(loop_id[:, None] == loop_id, 0, dtype=jnp.int32)
    return Chains(sides, reach, end, jnp.where(in_loop, loop_length, reach.sum(1)), stop)


@functools.cache
def _steps_out(board: Board) -> np.ndarray:
    """Returns the step [N, 4] that leaves each box by each side."""
    return 2 * box_sides(board) + np.array([0, 1, 0, 1], np.int32)
