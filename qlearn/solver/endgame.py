"""Finds the best line that a search can prove within a budget of nodes. Lines count from 1."""

from collections.abc import Sequence

from qlearn.game.board import Board, boxes_left
from qlearn.solver.graph import graph_of
from qlearn.solver.searcher import Searcher

MAX_EDGES = 44  # The search is not attempted on a graph (see `graph`) with more edges than this.
SOLVER_GIGABYTES = 0.04


def best_line(board: Board, ranked: Sequence[int], lead: int, nodes: int) -> int:
    """Returns the best line found. `ranked` lists all free lines, in order of preference.

    `lead` is the mover's boxes minus the opponent's so far. A line's margin is the same difference
    for the boxes that remain.

    The search first looks for a winning line, and then for higher and higher margins. If the budget
    of `nodes` runs out, it returns the best line that it has proved. If there is none, it returns
    the first line that is not known to lose. The budget is renewed whenever a line is proved not to
    win, so that the next line is checked equally well.
    """
    drawn = set(range(1, board.lines + 1)) - set(ranked)
    if len(graph_of(board, drawn).edges) > MAX_EDGES:
        return ranked[0]
    searcher, remaining = Searcher(board, drawn, SOLVER_GIGABYTES), boxes_left(board, drawn)

    upper_bounds = dict.fromkeys(ranked, remaining)  # on each line's margin
    best, proved, target = None, -remaining - 1, max(1 - lead, -remaining)
    limit = nodes
    # Each iteration lowers one line's upper bound, or raises the proved margin.
    while max(upper_bounds.values()) > proved:
        target = min(target, max(upper_bounds.values()))
        line = next(line for line in ranked if upper_bounds[line] >= target)
        if (bound := searcher.bound_after(drawn, line, target, limit - searcher.nodes)) is None:
            return best or (line if lead + target >= 0 else ranked[0])
        if bound >= target:
            best, proved, target = line, bound, bound + 1
        else:
            upper_bounds[line] = bound
            if best is None and lead + target > 0:
                limit = searcher.nodes + nodes
    return best or ranked[0]
