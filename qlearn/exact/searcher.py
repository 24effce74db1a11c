"""Bounds on the margin of any position, by search. Lines count from 1."""

import math
from collections.abc import Collection

import numpy as np

from qlearn.core.board import Board, box_sides, symmetries
from qlearn.exact import alphabeta
from qlearn.exact.alphabeta import BUDGET, NODES
from qlearn.exact.graph import GROUND, RING, graph_of


class OutOfBudget(Exception):
    """The search ran out of nodes. What it had learned stays in its table."""


class Searcher:
    """Searches the positions that follow from the `start`, with one table of up to `gigabytes`."""

    def __init__(self, board: Board, start: Collection[int], gigabytes: float):
        self.board, free = board, board.lines - len(start)
        bits = min(int(0.8 * free), int(math.log2(max(gigabytes * 1e9 / 8, 1))), 30)
        random, ends = np.random.RandomState(0), RING + 1
        numbers = random.randint(-(2**63), 2**63, (2, ends, ends), np.int64)
        numbers = np.triu(numbers) + np.triu(numbers, 1).mT
        pairs = [numbers[:, moved][:, :, moved] for moved in _symmetries(board, start)]
        self._work = alphabeta.Work(
            table=np.zeros(2 ** max(bits, 10), np.int64),
            pairs=np.ascontiguousarray(np.stack(pairs, 1)),
            lengths=random.randint(-(2**63), 2**63, ends, np.int64) | 1,
            history=np.zeros((free + 2, ends, ends, 4), np.int16),
            edges=np.zeros((free + 2, free + 1, free + 1), np.int32),
            moves=np.zeros((free + 2, free + 1, alphabeta.FIELDS), np.int64),
            sides=np.zeros((free + 2, ends), np.int64),
            counts=np.zeros(2, np.int64),
        )

    @property
    def nodes(self) -> int:
        return int(self._work.counts[NODES])

    def bound(self, drawn: Collection[int], margin: int, nodes: int) -> int:
        """Returns a lower bound if the mover can make `margin` from here on, and else an upper one.

        It raises OutOfBudget if that takes over so many `nodes`.
        """
        graph, counts = graph_of(self.board, drawn), self._work.counts
        total, counts[BUDGET] = graph.boxes + graph.offered, self.nodes + nodes

        def of_rest(target: int) -> int:
            found = alphabeta.search(self._work, graph.edges, graph.boxes, target)
            if counts[NODES] >= counts[BUDGET]:
                raise OutOfBudget
            return int(found)

        wanted, declining = -(-(margin + total) // 2), 0
        if graph.price:
            declining = total - graph.price - of_rest(total - graph.price - wanted + 1)
        if declining >= wanted:
            return 2 * declining - total
        return 2 * max(declining, graph.offered + of_rest(wanted - graph.offered)) - total


def _symmetries(board: Board, start: Collection[int]) -> list[np.ndarray]:
    """Returns where each end of an edge goes, under the flips and turns that keep the `start`."""
    drawn, found = np.isin(np.arange(1, board.lines + 1), list(start)), []
    box_of = {frozenset(sides): box for box, sides in enumerate(box_sides(board).tolist())}
    for view in symmetries(board):
        if np.array_equal(drawn[view], drawn):
            boxes = [box_of[frozenset(sides)] for sides in view[box_sides(board)].tolist()]
            found.append(np.array([*boxes, *range(board.boxes, GROUND), GROUND, RING]))
    return found
