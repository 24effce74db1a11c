"""Compares a deterministic policy with perfect play.

A position is an int32 bit mask of its drawn lines. A lead is a player's boxes so far minus the
opponent's, and a margin is the same difference for the boxes won until the end of the game.
"""

import functools
from collections.abc import Callable

import numpy as np

from qlearn.game import engine
from qlearn.game.board import Board, box_sides, line_boxes
from qlearn.solver.solution import Solution

MAX_LINES = 24

# A set of leads is a 64-bit mask. A lead of n is bit ZERO_LEAD_BIT + n for the first seat, and bit
# ZERO_LEAD_BIT + n + 32 for the second seat.
ZERO_LEAD_BIT = 16

# positions [M], the mover's leads [M] and its seat -> lines [M], counted from 0
Policy = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


def optimal_move_rate(solution: Solution, policy: Policy, sample: int | None = None) -> float:
    """Returns the share of unfinished positions in which `policy` keeps the best margin.

    If the board has more than `sample` positions, a fixed random sample of that size is used. The
    policy is told that the scores are equal.
    """
    total = len(solution.margins) - 1
    positions = np.arange(total, dtype=np.int32)
    if sample is not None and sample < total:
        positions = np.random.RandomState(0).randint(total, size=sample, dtype=np.int32)
    optimal = 0
    for chunk in np.array_split(positions, -(-len(positions) // 2**20)):
        child, boxes = _move(solution.board, chunk, policy(chunk, 0 * chunk, 0))
        next_margins = solution.margins[child]
        optimal += np.sum(
            np.where(boxes > 0, boxes + next_margins, -next_margins) == solution.margins[chunk]
        )
    return float(optimal / len(positions))


def worst_case_margins(
    board: Board, policy: Policy, sees_score: bool = False, sees_seat: bool = False
) -> tuple[int, int]:
    """Returns the margins that `policy` guarantees against any opponent, moving first and second.

    It enumerates all games forward, and tracks the set of leads that the player can have in each
    position. The policy is evaluated only in positions that some opponent can lead it to.
    """
    leads = np.zeros((2, 1 << board.lines), np.int64)  # Row 0 is the player's turn, 1 the other's.
    leads[:, 0] = 1 << ZERO_LEAD_BIT, 1 << ZERO_LEAD_BIT + 32
    # A case has three parts: the lead and the seat to pass to the policy, and the mask of the leads
    # to which the policy's move then applies.
    seats = [(0, 1), (1, 1 << 32)] if sees_seat else [(0, 1 | 1 << 32)]
    every_lead = range(-board.boxes, board.boxes)
    cases = [(n, seat, bits << ZERO_LEAD_BIT + n) for n in every_lead for seat, bits in seats]
    cases = cases if sees_score or sees_seat else [(0, 0, -1)]
    for positions in _positions_by_ply(board)[:-1]:
        player_to_move = positions[leads[0, positions] != 0]
        opponent_to_move = positions[leads[1, positions] != 0]
        for lead, seat, bits in cases:
            if len(selected := player_to_move[leads[0, player_to_move] & bits != 0]):
                child, boxes = _move(
                    board, selected, policy(selected, np.full_like(selected, lead), seat)
                )
                turn = (boxes == 0).view(np.int8)
                np.bitwise_or.at(leads, (turn, child), (leads[0, selected] & bits) << boxes)
        for line in range(board.lines):
            child, boxes = _move(
                board, selected := opponent_to_move[opponent_to_move >> line & 1 == 0], line
            )
            leads[(boxes > 0).view(np.int8), child] |= leads[1, selected] >> boxes
    final_leads = int(leads[0, -1] | leads[1, -1])
    first, second = (
        min(n for n in range(32) if final_leads >> seat + n & 1) - ZERO_LEAD_BIT for seat in (0, 32)
    )
    return first, second


def _move(
    board: Board, positions: np.ndarray, line: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions after `line`, and the boxes that it completes."""
    child = positions | 1 << line
    first, second = (child & sides[line] == sides[line] for sides in _sides(board))
    return child, first.view(np.int8) + second


@functools.cache
def _sides(board: Board) -> np.ndarray:
    """Returns the masks [2, L] of the sides of the two boxes beside each line.

    Off the board the mask is -1, which no position contains.
    """
    masks = [engine.pack_lines(board, lines)[0] for lines in box_sides(board)]
    return np.array([*masks, -1]).astype(np.int32)[line_boxes(board).T]


@functools.lru_cache(1)
def _positions_by_ply(board: Board) -> list[np.ndarray]:
    """Returns all positions, grouped by their number of drawn lines."""
    drawn = np.bitwise_count(np.arange(1 << board.lines, dtype=np.int32))
    return [np.flatnonzero(drawn == n).astype(np.int32) for n in range(board.lines + 1)]
