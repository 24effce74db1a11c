"""How a deterministic player compares with perfect play. A position is an int32 mask of lines."""

import functools
from collections.abc import Callable

import numpy as np

from qlearn.core import game
from qlearn.core.board import Board, box_sides, line_boxes
from qlearn.exact.solver import Solution

MAX_LINES = 24

Policy = Callable[[np.ndarray], np.ndarray]  # positions [M] -> lines [M], counted from 0


def optimal_move_rate(solution: Solution, policy: Policy, sample: int | None = None) -> float:
    """Returns the share of unfinished positions in which `policy` keeps the best margin.

    With `sample`, a board that has more positions is judged on that many, the same ones each time.
    """
    total = len(solution.margins) - 1
    positions = np.arange(total, dtype=np.int32)
    if sample is not None and sample < total:
        positions = np.random.RandomState(0).randint(total, size=sample, dtype=np.int32)
    optimal = 0
    for some in np.array_split(positions, -(-len(positions) // 2**20)):
        child, boxes = _move(solution.board, some, policy(some))
        onward = solution.margins[child]
        optimal += np.sum(np.where(boxes > 0, boxes + onward, -onward) == solution.margins[some])
    return float(optimal / len(positions))


def worst_case_margins(board: Board, policy: Policy) -> tuple[int, int]:
    """Returns the margin that `policy` is sure of against any play, moving first and second.

    The policy is asked only about the positions that some opponent can bring it to.
    """
    reached = np.zeros((2, 1 << board.lines), bool)  # Row 0 is the player's turn, 1 the other's.
    reached[:, 0] = True
    plies = []
    for level in _levels(board)[:-1]:
        own, other = level[reached[0, level]], level[reached[1, level]]
        own_move = _move(board, own, policy(own))
        reached[(own_move[1] == 0).view(np.int8), own_move[0]] = True
        for line in range(board.lines):
            child, boxes = _move(board, other[other >> line & 1 == 0], line)
            reached[(boxes > 0).view(np.int8), child] = True
        plies.append((own, own_move, other))

    margin = np.zeros(reached.shape, np.int8)
    for own, (child, boxes), other in reversed(plies):
        margin[0, own] = boxes + margin[(boxes == 0).view(np.int8), child]
        worst = np.full(len(other), 127, np.int8)
        for line in range(board.lines):
            (free,) = np.nonzero(other >> line & 1 == 0)
            child, boxes = _move(board, other[free], line)
            worst[free] = np.minimum(worst[free], margin[(boxes > 0).view(np.int8), child] - boxes)
        margin[1, other] = worst
    return int(margin[0, 0]), int(margin[1, 0])


def _move(
    board: Board, positions: np.ndarray, line: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions after `line`, and the boxes that it completes."""
    child = positions | 1 << line
    first, second = (child & sides[line] == sides[line] for sides in _sides(board))
    return child, first.view(np.int8) + second


@functools.cache
def _sides(board: Board) -> np.ndarray:
    """Returns the masks [2, L] of the boxes beside each line. No position has all of -1."""
    masks = [game.pack(board, lines)[0] for lines in box_sides(board)]
    return np.array([*masks, -1]).astype(np.int32)[line_boxes(board).T]


@functools.lru_cache(1)
def _levels(board: Board) -> list[np.ndarray]:
    """Returns the positions with no lines, with one, and so on."""
    drawn = np.bitwise_count(np.arange(1 << board.lines, dtype=np.int32))
    return [np.flatnonzero(drawn == n).astype(np.int32) for n in range(board.lines + 1)]
