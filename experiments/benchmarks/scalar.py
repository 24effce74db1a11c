"""Tabular Q-learning and the exact solver as scalar Numba loops on one core, for comparison."""

from typing import Any

import numba
import numpy as np
from numba import uint64

from experiments.benchmarks.timing import Workload
from qlearn.game.board import Board, box_sides, line_boxes

LINES = Board().lines  # A constant, so that Numba can unroll the learner's loops.


def q_learning(games: int) -> Workload:
    return lambda seed: int(learn(box_masks(Board()), games, seed)[1][0].sum())


def solving(board: Board) -> Workload:
    return lambda seed: len(solve(box_masks(board)))


def box_masks(board: Board) -> np.ndarray:
    """Returns bit masks [L, 2] of the sides of the two boxes next to each line.

    The outside of the board has the mask -1, so it is never complete.
    """
    return np.append((1 << box_sides(board).astype(np.int64)).sum(1), -1)[line_boxes(board)]


@numba.njit(inline="always")
def _boxes_completed(sides: np.ndarray, after: int, line: int) -> int:
    first, second = sides[line, 0], sides[line, 1]
    return int(after & first == first) + int(after & second == second)


@numba.njit
def solve(sides: np.ndarray) -> np.ndarray:
    margins = np.zeros(1 << len(sides), np.int8)
    for drawn in range(len(margins) - 2, -1, -1):
        best = -127
        for line in range(len(sides)):
            after = drawn | 1 << line
            if after != drawn:
                boxes = _boxes_completed(sides, after, line)
                best = max(best, boxes + margins[after] if boxes else -margins[after])
        margins[drawn] = best
    return margins


@numba.njit(inline="always")
def init_rng(seed: int) -> np.uint64:
    return np.uint64(2 * seed + 1) * np.uint64(0x9E3779B97F4A7C15)


@numba.njit(inline="always")
def rand_below(count: int, state: np.uint64) -> tuple[Any, np.uint64]:
    """Returns a random integer in [0, `count`), and the next state of a xorshift generator."""
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    state ^= state << np.uint64(17)
    return numba.int64(state >> np.uint64(32)) * count >> 32, state


@numba.njit(inline="always")
def _argmax_ties(
    values: np.ndarray, row: np.uint64, sign: int, order: np.ndarray, ply: int, ties: np.ndarray
) -> int:
    """Finds the free lines with the highest `sign * values`, and returns how many there are.

    The free lines are `order[ply:]`. The indices in `order` of the best lines are written to
    `ties`.
    """
    best, count = sign * values[row, order[ply]], 0
    for index in range(ply + 1, LINES):
        best = max(best, sign * values[row, order[uint64(index)]])
    for index in range(ply, LINES):
        ties[uint64(count)] = index
        count += sign * values[row, order[uint64(index)]] == best
    return count


@numba.njit(fastmath=True)
def learn(sides: np.ndarray, games: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Does the default training of `boxes_train`, one game at a time. Returns Q and the visits.

    For speed, it loops over only the free lines, caches each row's best Q-value, and has almost no
    data-dependent branches. Unsigned indices let Numba skip its check for negative indices.
    """
    q, visits = np.zeros((1 << LINES, LINES), np.float32), np.zeros((1 << LINES, LINES), np.int32)
    best, cumulative = np.zeros(1 << LINES, np.float32), np.zeros(LINES, np.float32)
    order, state = np.arange(LINES).astype(np.uint8), init_rng(seed)
    ties, won = np.zeros(LINES, np.uint8), np.zeros(LINES, np.uint8)
    for game in range(games):
        progress, drawn, lead = game / games, 0, 0
        log_k = np.float32((progress - 0.5) / 0.3 * np.log(100))
        for ply in range(LINES):
            row = uint64(drawn)
            if progress < 0.1:
                pick, state = rand_below(LINES - ply, state)
                chosen = ply + pick
            elif progress < 0.5:
                pick, state = rand_below(_argmax_ties(visits, row, -1, order, ply, ties), state)
                chosen = ties[uint64(pick)]
            elif progress < 0.8:
                total = np.float32(0)
                for index in range(ply, LINES):
                    total += np.exp(log_k * (q[row, order[uint64(index)]] - best[row]))
                    cumulative[uint64(index)] = total
                pick, state = rand_below(1 << 24, state)
                chosen, threshold = ply, total * np.float32(pick / 2**24)
                for index in range(ply, LINES - 1):
                    chosen += cumulative[uint64(index)] <= threshold
            else:
                pick, state = rand_below(_argmax_ties(q, row, 1, order, ply, ties), state)
                chosen = ties[uint64(pick)]
            line = order[uint64(chosen)]
            order[uint64(chosen)], order[ply] = order[ply], line
            drawn |= 1 << line
            won[ply] = boxes = _boxes_completed(sides, drawn, line)
            lead = lead + boxes if boxes else -lead

        # The value after a move, for the player who made it.
        next_value = np.float32(2 * np.sign(lead))
        for ply in range(LINES - 1, -1, -1):
            line = order[ply]
            drawn ^= 1 << line
            row = uint64(drawn)
            q[row, line] += np.float32(0.2) * (np.float32(won[ply]) + next_value - q[row, line])
            visits[row, line] += 1
            row_max = q[row, line]
            for index in range(ply + 1, LINES):
                row_max = max(row_max, q[row, order[uint64(index)]])
            best[row] = row_max
            next_value = np.float32(0.8 if won[ply - 1] else -0.8) * row_max
    return q, visits
