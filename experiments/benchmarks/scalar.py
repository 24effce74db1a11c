"""The same algorithms as scalar loops compiled by Numba, on one core."""

import numba
import numpy as np

from experiments.benchmarks.timing import Work
from qlearn.core.board import Board, box_sides, line_boxes


def q_learning(games: int) -> Work:
    return lambda seed: int(learn(neighbours(Board()), games, seed)[1][0].sum())


def solving(board: Board) -> Work:
    return lambda seed: len(solve(neighbours(board)))


def neighbours(board: Board) -> np.ndarray:
    """Returns the masks [L, 2] of the boxes beside each line; the outside is never complete."""
    return np.append((1 << box_sides(board).astype(np.int64)).sum(1), -1)[line_boxes(board)]


@numba.njit(inline="always")
def _boxes(sides: np.ndarray, after: int, line: int) -> int:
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
                boxes = _boxes(sides, after, line)
                best = max(best, boxes + margins[after] if boxes else -margins[after])
        margins[drawn] = best
    return margins


@numba.njit(inline="always")
def _best(values: np.ndarray, drawn: int, sign: int) -> float:
    best = -np.inf
    for line in range(values.shape[1]):
        if not drawn >> line & 1:
            best = max(best, sign * values[drawn, line])
    return best


@numba.njit
def learn(sides: np.ndarray, games: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The default run of `boxes_train`, one game at a time."""
    np.random.seed(seed)
    lines = len(sides)
    q, visits = np.zeros((1 << lines, lines), np.float32), np.zeros((1 << lines, lines), np.int32)
    memory, running = np.zeros((lines, 3), np.int64), np.zeros(lines)
    for game in range(games):
        done, drawn, lead = game / games, 0, 0
        log_k = (done - 0.5) / 0.3 * np.log(100)
        for ply in range(lines):
            top = (
                0 if done < 0.1 else _best(visits, drawn, -1) if done < 0.5 else _best(q, drawn, 1)
            )
            total = 0.0
            for line in range(lines):
                if not drawn >> line & 1:
                    if done < 0.5:
                        total += done < 0.1 or -visits[drawn, line] == top
                    elif done < 0.8:
                        total += np.exp(log_k * (q[drawn, line] - top))
                    else:
                        total += q[drawn, line] == top
                running[line] = total
            line, point = 0, np.random.random() * total
            while running[line] <= point:
                line += 1
            boxes = _boxes(sides, drawn | 1 << line, line)
            memory[ply, 0], memory[ply, 1], memory[ply, 2] = drawn, line, boxes
            drawn, lead = drawn | 1 << line, lead + boxes if boxes else -lead
        for ply in range(lines - 1, -1, -1):
            drawn, line, boxes = memory[ply, 0], memory[ply, 1], memory[ply, 2]
            if ply == lines - 1:
                target = boxes + 2.0 * np.sign(lead)
            else:
                target = boxes + (0.8 if boxes else -0.8) * _best(q, drawn | 1 << line, 1)
            q[drawn, line] += 0.2 * (target - q[drawn, line])
            visits[drawn, line] += 1
    return q, visits
