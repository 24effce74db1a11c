"""Null-window alpha-beta search over graphs of forks (see `graph`), compiled by Numba.

A graph's value is the number of boxes that the player to move will win. A move opens an edge, which
offers its boxes to the opponent. If the edge has up to two boxes, the opponent takes them and must
move. From a longer chain, the opponent may instead decline the last two boxes (four in a loop) and
pass the turn. `decline_cost` is the number of declined boxes.

Let `rest` be the number of boxes in the remaining graph, and g be that graph's value. The move is
then worth min(rest − g, decline_cost + g) to the player who opened the edge.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from qlearn.solver.graph import GROUND, LOOP

NODE_COUNT, NODE_LIMIT = 0, 1  # indices into `SearchBuffers.counts`
MAX_HISTORY = 8192  # the value in `SearchBuffers.history` of a move that always reaches the target
NUM_HASHES = 16  # two for each of the 8 symmetries: one selects the bucket, and one is the check
# The entries per bucket of the transposition table. An entry has a 44-bit check hash, 6 bits for
# the number of edges, and two 7-bit bounds.
BUCKET_SIZE = 4
# Nothing here allocates, so Numba need not count references to the arrays, which is slow.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
_compiled: Any = numba.njit(**_OPTIONS)


class SearchBuffers(NamedTuple):
    """The preallocated arrays of the search, for graphs of up to E edges.

    Attributes:
        table: [a power of 2] The transposition table, with bounds on the value of each graph.
        pairs: [ends, ends, NUM_HASHES] A random number for each pair of ends. A graph's hash is the
            sum over its edges of pairs[ends] · lengths[boxes].
        lengths: [boxes + 1] A random number for each length of edge.
        history: [ply, ends, ends, 4] The history heuristic: a running mean of the success of
            opening each kind of edge.
        edges: [ply, move, E] The graph after each move, along the current search path.
        moves: [ply, move, NUM_FIELDS] The data of each move, indexed by the constants below.
        hashes: [ply, move, NUM_HASHES] The hashes of the graph after each move.
        centre_distance: [ends] How far each end is from the centre of the board.
        sides: [ply, ends] The number of free sides of each fork.
        counts: [2] The number of nodes searched so far, and the number at which to stop.
    """

    table: np.ndarray
    pairs: np.ndarray
    lengths: np.ndarray
    history: np.ndarray
    edges: np.ndarray
    moves: np.ndarray
    hashes: np.ndarray
    centre_distance: np.ndarray
    sides: np.ndarray
    counts: np.ndarray


# The fields of a move: the edge that it opens; the numbers of edges and of boxes that remain; the
# cost of declining; the remaining graph's bucket and check hash; and its score in move ordering.
EDGE, SIZE, REST, DECLINE_COST, SLOT, CHECK, PRIORITY, NUM_FIELDS = range(8)


@_compiled
def _ends(edge: int) -> tuple[int, int]:
    return edge >> 16, edge >> 8 & 255


@_compiled
def _edge(a: int, b: int, boxes: int) -> int:
    return min(a, b) << 16 | max(a, b) << 8 | boxes


@_compiled
def _history_index(ply: int, edge: int) -> tuple[int, int, int, int]:
    return ply, edge >> 16, edge >> 8 & 255, min(edge & 255, 3)


@_compiled
def _pop_at(edges: np.ndarray, size: int, fork: int) -> tuple[int, int]:
    """Removes an edge at `fork`, and returns its other end and its boxes."""
    for n in range(size):
        a, b = _ends(edges[n])
        if a == fork or b == fork:
            break
    boxes, edges[n] = edges[n] & 255, edges[size - 1]
    return a + b - fork, boxes


@_compiled
def _join(edges: np.ndarray, size: int, fork: int) -> int:
    """Joins the edges at a fork that has just two sides left, and returns the new size."""
    a, before = _pop_at(edges, size, fork)
    if a == fork:
        edges[size - 1] = _edge(LOOP, LOOP, before + 1)
        return size
    b, after = _pop_at(edges, size - 1, fork)
    edges[size - 2] = _edge(a, b, before + after + 1)
    return size - 1


@_compiled
def _open(edges: np.ndarray, size: int, n: int, sides: np.ndarray) -> tuple[int, int, int]:
    """Opens edge `n` in place. Returns the new size, the boxes offered, and the decline cost."""
    (a, b), offered = _ends(edges[n]), edges[n] & 255
    size -= 1
    edges[n] = edges[size]
    decline_cost = 4 if a == LOOP else 2 if offered > 2 else 0
    if a == b and a < GROUND:
        if sides[a] == 4:
            return _join(edges, size, a), offered, decline_cost
        # The fork is captured too, and so is the chain beyond it.
        b, stem = _pop_at(edges, size, a)
        a, size, offered = GROUND, size - 1, offered + 1 + stem
    for end in (a, b):
        if end < GROUND and sides[end] == 3:
            size = _join(edges, size, end)
    return size, offered, decline_cost


@_compiled
def _is_dominated(edges: np.ndarray, size: int, n: int) -> bool:
    """Returns whether edge `n` can be skipped, because an edge with the same ends is as good.

    The other edge is identical and comes earlier, or it is shorter. A shorter edge counts only if
    both have at least three boxes, or if both have at most two boxes and touch no fork.
    """
    edge = edges[n]
    boxes, has_no_fork = edge & 255, edge >> 16 >= GROUND
    shortest = edge - boxes + (3 if boxes > 2 else 0 if has_no_fork else boxes)
    dominated = False
    for other in range(size):
        dominated |= (shortest <= edges[other]) & (edges[other] < edge + (other < n))
    return dominated


@_compiled
def _add_hashes(buffers: SearchBuffers, hashes: np.ndarray, edge: int, sign: int) -> None:
    numbers, factor = buffers.pairs[_ends(edge)], sign * buffers.lengths[edge & 255]
    for n in range(NUM_HASHES):
        hashes[n] += numbers[n] * factor


@_compiled
def _rehash(buffers: SearchBuffers, hashes: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """Updates `hashes` in place from graph `old` to the smaller graph `new`.

    Only the edges that differ are hashed.
    """
    for n in range(len(old)):
        if n >= len(new) or old[n] != new[n]:
            _add_hashes(buffers, hashes, old[n], -1)
            if n < len(new):
                _add_hashes(buffers, hashes, new[n], 1)


@_compiled
def _bucket_and_check(buffers: SearchBuffers, hashes: np.ndarray) -> tuple[int, int]:
    """Returns a graph's bucket and check hash, which are the same for all its symmetries."""
    lowest = 0
    for n in range(2, NUM_HASHES, 2):
        lowest = n if hashes[n] < hashes[lowest] else lowest
    slot = (hashes[lowest] >> 20) * BUCKET_SIZE & len(buffers.table) - 1
    return slot, hashes[lowest + 1] >> 20 | 1


@_compiled
def _probe(table: np.ndarray, slot: int, check: int, boxes: int) -> tuple[int, int]:
    """Returns the stored lower and upper bound on a graph's value, or else 0 and `boxes`."""
    for n in range(slot, slot + BUCKET_SIZE):
        if table[n] >> 20 == check:
            return table[n] >> 7 & 127, table[n] & 127
    return 0, boxes


@_compiled
def _store(table: np.ndarray, slot: int, check: int, size: int, low: int, high: int) -> None:
    """Stores a graph's bounds in its existing entry, or else over the bucket's smallest graph."""
    chosen = slot
    for n in range(slot, slot + BUCKET_SIZE):
        if table[n] >> 20 == check:
            chosen = n
            break
        if table[n] >> 14 & 63 < table[chosen] >> 14 & 63:
            chosen = n
    table[chosen] = check << 20 | min(size, 63) << 14 | low << 7 | high


@_compiled
def _list_moves(buffers: SearchBuffers, ply: int, parent: int, target: int) -> tuple[int, int]:
    """Writes the moves that might reach `target` into `buffers`.

    They are the moves of the graph that follows move `parent` of the previous ply.

    Returns the number of those moves, and an upper bound on the value of the other moves.
    """
    edges, parent_hashes = buffers.edges[ply - 1, parent], buffers.hashes[ply - 1, parent]
    size, boxes = buffers.moves[ply - 1, parent, SIZE], buffers.moves[ply - 1, parent, REST]
    sides, count, best = buffers.sides[ply], 0, 0
    for n in range(size):
        a, b = _ends(edges[n])
        sides[a] = sides[b] = 0
    for n in range(size):
        a, b = _ends(edges[n])
        sides[a] += 1
        sides[b] += 1
    for n in range(size):
        length = edges[n] & 255
        upper = (
            boxes - length
            if length <= 2
            else (boxes - length + (4 if edges[n] >> 16 == LOOP else 2)) // 2
        )
        if upper < target:
            best = max(best, upper)
        elif not _is_dominated(edges, size, n):
            child, move = buffers.edges[ply, count], buffers.moves[ply, count]
            for other in range(size):
                child[other] = edges[other]
            move[SIZE], offered, move[DECLINE_COST] = _open(child, size, n, sides)
            move[EDGE], move[REST] = edges[n], boxes - offered
            hashes = buffers.hashes[ply, count]
            for other in range(NUM_HASHES):
                hashes[other] = parent_hashes[other]
            _rehash(buffers, hashes, edges[:size], child[: move[SIZE]])
            move[SLOT], move[CHECK] = _bucket_and_check(buffers, hashes)
            count += 1
    return count, best


@_compiled
def _search(buffers: SearchBuffers, ply: int, parent: int, target: int) -> int:
    """Returns a lower bound if the value is at least `target`, and otherwise an upper bound.

    It searches the graph that follows move `parent` of the previous ply. Once the node budget is
    spent, the result is meaningless and nothing is stored.
    """
    node = buffers.moves[ply - 1, parent]
    size, boxes, slot, check = node[SIZE], node[REST], node[SLOT], node[CHECK]
    low, high = _probe(buffers.table, slot, check, boxes)
    if low >= target or high < target:
        return low if low >= target else high
    buffers.counts[NODE_COUNT] += 1
    count, best = _list_moves(buffers, ply, parent, target)
    moves = buffers.moves[ply]

    for n in range(count):  # The table may settle a move, or the whole node, with no search.
        move = moves[n]
        rest, decline_cost = move[REST], move[DECLINE_COST]
        child_low, child_high = _probe(buffers.table, move[SLOT], move[CHECK], rest)
        lower, upper = rest - child_high, rest - child_low
        if decline_cost:
            lower = min(lower, decline_cost + child_low)
            upper = min(upper, decline_cost + child_high)
        if lower >= target or upper < target:
            best, move[PRIORITY] = max(best, lower if lower >= target else upper), -1
        else:
            # Move ordering prefers moves that leave few edges, are central, and often succeeded.
            a, b = _ends(move[EDGE])
            penalty = 10 * move[SIZE] + buffers.centre_distance[a] + buffers.centre_distance[b]
            move[PRIORITY] = (3000 - penalty) * MAX_HISTORY // 80 + buffers.history[
                _history_index(ply, move[EDGE])
            ]

    for _ in range(count):
        chosen = 0
        for n in range(count):
            if moves[n, PRIORITY] > moves[chosen, PRIORITY]:
                chosen = n
        move = moves[chosen]
        if best >= target or move[PRIORITY] < 0:
            break
        rest, decline_cost, move[PRIORITY], value = move[REST], move[DECLINE_COST], -1, boxes
        if decline_cost:
            value = decline_cost + _search(buffers, ply + 1, chosen, target - decline_cost)
        if value >= target:
            value = min(value, rest - _search(buffers, ply + 1, chosen, rest - target + 1))
        if buffers.counts[NODE_COUNT] >= buffers.counts[NODE_LIMIT]:
            return 0
        best = max(best, value)
        index = _history_index(ply, move[EDGE])
        buffers.history[index] += (MAX_HISTORY * (best >= target) - buffers.history[index]) >> 4

    low, high = (best, high) if best >= target else (low, best)
    _store(buffers.table, slot, check, size, low, high)
    return best


@_compiled
def search(buffers: SearchBuffers, edges: np.ndarray, boxes: int, target: int) -> int:
    """Runs `_search` from the root graph with these `edges` and `boxes`, and returns its bound."""
    node, hashes = buffers.moves[0, 0], buffers.hashes[0, 0]
    node[SIZE], node[REST] = len(edges), boxes
    hashes[:] = 0
    for n in range(len(edges)):
        buffers.edges[0, 0, n] = edges[n]
        _add_hashes(buffers, hashes, edges[n], 1)
    node[SLOT], node[CHECK] = _bucket_and_check(buffers, hashes)
    return _search(buffers, np.int64(1), np.int64(0), target)
