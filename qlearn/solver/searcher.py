"""Bounds the margin of any position, by alpha-beta search. Lines count from 1.

The margin is the number of remaining boxes that the player to move wins, minus the opponent's.
"""

import itertools
import math
from collections.abc import Collection

import numpy as np

from qlearn.game.board import Board, box_sides, boxes_left, symmetries
from qlearn.solver import alphabeta
from qlearn.solver.alphabeta import NODE_COUNT, NODE_LIMIT
from qlearn.solver.graph import GROUND, LOOP, graph_of

MAX_TABLE_BITS = 28  # The transposition table has at most 2^28 entries, which is 2 GiB.


class Searcher:
    """Searches the positions that can follow once the lines `start` are drawn.

    Its transposition table takes up to `gigabytes` of memory.
    """

    def __init__(self, board: Board, start: Collection[int], gigabytes: float):
        self.board, free = board, board.lines - len(start)
        bits = min(int(0.8 * free), int(math.log2(max(gigabytes * 1e9 / 8, 1))), MAX_TABLE_BITS)
        rng, ends = np.random.RandomState(0), LOOP + 1
        numbers = rng.randint(-(2**63), 2**63, (2, ends, ends), np.int64)
        numbers = np.moveaxis(np.triu(numbers) + np.triu(numbers, 1).mT, 0, -1)
        permutations = itertools.islice(
            itertools.cycle(_symmetries(board, start)), alphabeta.NUM_HASHES // 2
        )
        row, column = np.divmod(np.arange(ends), board.columns)
        centre_distance = (2 * row + 1 - board.rows) ** 2 + (2 * column + 1 - board.columns) ** 2
        self._work = alphabeta.SearchBuffers(
            table=np.zeros(2 ** max(bits, 10), np.int64),
            pairs=np.ascontiguousarray(
                np.concatenate(
                    [numbers[permutation][:, permutation] for permutation in permutations], -1
                )
            ),
            lengths=rng.randint(-(2**63), 2**63, ends, np.int64) | 1,
            history=np.zeros((free + 2, ends, ends, 4), np.int16),
            edges=np.zeros((free + 2, free + 1, free + 1), np.int32),
            moves=np.zeros((free + 2, free + 1, alphabeta.NUM_FIELDS), np.int64),
            hashes=np.zeros((free + 2, free + 1, alphabeta.NUM_HASHES), np.int64),
            centre_distance=np.minimum(centre_distance, board.rows**2 + board.columns**2),
            sides=np.zeros((free + 2, ends), np.int64),
            counts=np.zeros(2, np.int64),
        )

    @property
    def nodes(self) -> int:
        return int(self._work.counts[NODE_COUNT])

    def bound(self, drawn: Collection[int], margin: int, nodes: int) -> int | None:
        """Tests whether the player to move can achieve `margin` on the remaining boxes.

        Returns a lower bound on the true margin if so, and otherwise an upper bound. Returns None
        if the search exceeds its budget of `nodes`. The transposition table is kept between calls.
        """
        graph, counts = graph_of(self.board, drawn), self._work.counts
        total, counts[NODE_LIMIT] = graph.boxes + graph.offered, self.nodes + nodes

        def search_rest(target: int) -> int:
            return int(alphabeta.search(self._work, graph.edges, graph.boxes, target))

        boxes_needed, best = -(-(margin + total) // 2), 0
        if graph.decline_cost:  # The mover may decline the last of the boxes that it can capture.
            best = (
                total
                - graph.decline_cost
                - search_rest(total - graph.decline_cost - boxes_needed + 1)
            )
        if best < boxes_needed:
            best = max(best, graph.offered + search_rest(boxes_needed - graph.offered))
        return None if counts[NODE_COUNT] >= counts[NODE_LIMIT] else 2 * best - total

    def bound_after(self, drawn: set[int], line: int, margin: int, nodes: int) -> int | None:
        """Like `bound`, for the margin that the player to move gets by drawing `line`."""
        after = drawn | {line}
        won = boxes_left(self.board, drawn) - boxes_left(self.board, after)
        bound = self.bound(after, margin - won if won else 1 - margin, nodes)
        return None if bound is None else won + bound if won else -bound


def _symmetries(board: Board, start: Collection[int]) -> list[np.ndarray]:
    """Returns the permutation of the graph's nodes for each symmetry that preserves `start`."""
    drawn, permutations = np.isin(np.arange(1, board.lines + 1), list(start)), []
    box_of = {frozenset(sides): box for box, sides in enumerate(box_sides(board).tolist())}
    for symmetry in symmetries(board):
        if np.array_equal(drawn[symmetry], drawn):
            boxes = [box_of[frozenset(sides)] for sides in symmetry[box_sides(board)].tolist()]
            permutations.append(np.array([*boxes, *range(board.boxes, GROUND), GROUND, LOOP]))
    return permutations
