"""Reduces a position to a graph of its forks, which is all that the search needs.

A fork is a box with three or four free sides. The ground is one node for everything off the board.
An edge is a chain of zero or more boxes with two free sides each, and each of its ends is a fork or
the ground.

An edge is packed into one integer of three bytes: the lower end, the higher end, and the number of
boxes. A loop, which is a closed chain with no fork, has LOOP at both ends.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from qlearn.game.board import MAX_SIDE, Board, line_boxes

GROUND = MAX_SIDE**2
LOOP = GROUND + 1


class Graph(NamedTuple):
    """The position that remains after the mover has taken every box that can be captured.

    Attributes:
        edges: [E] The packed edges.
        boxes: The number of boxes in the graph.
        offered: The number of boxes that could be captured.
        decline_cost: The fewest offered boxes that the mover could decline in order to pass the
            turn, or 0 if declining is impossible.
    """

    edges: np.ndarray
    boxes: int
    offered: int
    decline_cost: int


def graph_of(board: Board, drawn: Collection[int]) -> Graph:
    """Returns the graph of the position with the `drawn` lines, which count from 1."""
    ends = np.where(line_boxes(board) < board.boxes, line_boxes(board), GROUND).tolist()
    # For each box: its neighbours, each with the number of chain boxes in between.
    links: dict[int, list[tuple[int, int]]] = {}
    for line, (a, b) in enumerate(ends, 1):
        if line not in drawn:
            links.setdefault(a, []).append((b, 0))
            links.setdefault(b, []).append((a, 0))
    links.setdefault(GROUND, [])
    unclaimed, decline_cost = len(links) - 1, _capture_boxes(links)
    boxes = len(links) - 1
    loops = _join_chains(links)
    # Each edge is listed twice, once from each end.
    half_edges = sorted(min(a, b) << 16 | max(a, b) << 8 | n for a in links for b, n in links[a])
    edges = half_edges[::2] + [LOOP << 16 | LOOP << 8 | n for n in loops]
    return Graph(np.array(edges, np.int32), boxes, unclaimed - boxes, decline_cost)


def _capture_boxes(links: dict[int, list[tuple[int, int]]]) -> int:
    """Removes the boxes that can be captured, and returns `Graph.decline_cost`.

    The cost is 2 if two of those boxes lead on to a part of the graph that remains. Otherwise it is
    4 if four of them form a chain, and 0 if not.
    """
    neighbours = {box: [other for other, _ in links[box]] for box in links}
    for _ in range(len(links)):
        if (box := next((b for b in links if b != GROUND and len(links[b]) < 2), None)) is None:
            break
        for neighbour, _ in links.pop(box):
            links[neighbour].remove((box, 0))
    inner = [box for box in neighbours if box not in links and len(neighbours[box]) > 1]
    beyond = {other for box in inner for other in neighbours[box]}
    return 2 if beyond & links.keys() else 4 if beyond & set(inner) else 0


def _join_chains(links: dict[int, list[tuple[int, int]]]) -> list[int]:
    """Replaces each two-sided box by a longer edge, and returns the sizes of the loops."""
    loops = []
    for box in [b for b in links if b != GROUND and len(links[b]) == 2]:
        (a, before), (b, after) = links.pop(box)
        if a == box:
            loops.append(before + 1)
            continue
        links[a].remove((box, before))
        links[b].remove((box, after))
        links[a].append((b, before + after + 1))
        links[b].append((a, before + after + 1))
    return loops
