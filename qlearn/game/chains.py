"""Finds the chains of a position.

A chain is a sequence of boxes that each have exactly two free sides, and are joined by those sides.
A loop is a chain that closes on itself. Shapes use L for the number of lines, and N for the number
of boxes.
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
    free_sides = free[box_sides(board)]
    sides = free_sides.sum(1, dtype=jnp.int32)
    entered = line_boxes(board).ravel()
    steps = np.arange(2 * board.lines, dtype=np.int32)
    end = jnp.append(sides, EDGE)[entered]
    continues = (end == 2) & jnp.repeat(free, 2)
    # A chain box has two steps out. The next step is their sum minus the step that leads back.
    sum_of_steps_out = jnp.append(jnp.sum(free_sides * _steps_out(board), 1), 0)[entered]
    next_step = jnp.where(continues, sum_of_steps_out - (steps ^ 1), steps)

    # One integer packs the pointer, the number of boxes passed and the lowest step index seen. So
    # each pass needs only one gather.
    packed = next_step | continues.astype(jnp.int32) << 9 | steps << 18
    for _ in range(board.boxes.bit_length()):
        ahead = packed.at[packed & 511].get(mode="promise_in_bounds")
        passed = (packed >> 9 & 511) + (ahead >> 9 & 511)
        packed = ahead & 511 | passed << 9 | jnp.minimum(packed >> 18, ahead >> 18) << 18
    last = (end | entered << 3).at[packed & 511].get(mode="promise_in_bounds").reshape(-1, 2)
    end, stop = last & 7, last >> 3
    end_distance = (packed >> 9 & 511).reshape(-1, 2)

    # A loop has no end to count from. All its lines have seen the same lowest step index, so that
    # index identifies the loop. Its length is the number of lines with that index.
    in_loop = free & (end[:, 0] == LOOP)
    loop_id = jnp.where(in_loop, (packed >> 19).reshape(-1, 2).min(1), -1).astype(jnp.int16)
    loop_length = jnp.sum(loop_id[:, None] == loop_id, 0, dtype=jnp.int32)
    return Chains(
        sides, end_distance, end, jnp.where(in_loop, loop_length, end_distance.sum(1)), stop
    )


@functools.cache
def _steps_out(board: Board) -> np.ndarray:
    """Returns the step [N, 4] that leaves each box by each side."""
    return 2 * box_sides(board) + np.array([0, 1, 0, 1], np.int32)
