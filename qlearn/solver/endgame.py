"""The best line that a search can vouch for within a budget of nodes. Lines count from 1."""

from collections.abc import Sequence

from qlearn.game.board import Board, boxes_left
from qlearn.solver.graph import graph_of
from qlearn.solver.searcher import Searcher

MOST_EDGES = 44  # A larger graph of forks is not worth trying.
GIGABYTES = 0.04


def best_line(board: Board, liked: Sequence[int], lead: int, nodes: int) -> int:
    """Chooses among the free lines, which are `liked` in that order.

    It looks for a line that wins, and then for ever better margins. If the `nodes` run out first,
    it returns the best that it has proved, or else the first that it has not seen to lose. Each
    line that proves not to win renews the `nodes`, so that the next is checked as well as it was.
    """
    drawn = set(range(1, board.lines + 1)) - set(liked)
    if len(graph_of(board, drawn).edges) > MOST_EDGES:
        return liked[0]
    searcher, left = Searcher(board, drawn, GIGABYTES), boxes_left(board, drawn)

    hopes = dict.fromkeys(liked, left)  # an upper bound for each line
    best, sure, wanted = None, -left - 1, max(1 - lead, -left)
    limit = nodes
    while max(hopes.values()) > sure:  # Each turn lowers a hope or raises what is sure.
        wanted = min(wanted, max(hopes.values()))
        line = next(line for line in liked if hopes[line] >= wanted)
        if (found := searcher.bound_after(drawn, line, wanted, limit - searcher.nodes)) is None:
            return best or (line if lead + wanted >= 0 else liked[0])
        if found >= wanted:
            best, sure, wanted = line, found, found + 1
        else:
            hopes[line] = found
            if best is None and lead + wanted > 0:
                limit = searcher.nodes + nodes
    return best or liked[0]
