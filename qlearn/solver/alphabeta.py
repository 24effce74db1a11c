"""Null-window alpha-beta search over graphs of forks (see `graph`), compiled by Numba.

A graph's value is the number of boxes that the player to move will win. A move opens an edge, which
offers its boxes to the opponent. If the edge has up to two boxes, the opponent takes them and must
move. From a longer chain, the opponent may instead decline the last two boxes (four in a ring) and
pass the turn. `price` is the number of declined boxes.

Let `rest` be the number of boxes in the remaining graph, and g be that graph's value. The move is
then worth min(rest − g, price + g) to the player who opened the edge.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from qlearn.solver.graph import GROUND, LOOP

NODE_COUNT, NODE_LIMIT = 0, 1  # indices into `Work.counts`
MAX_HISTORY = 8192  # the value in `Work.history` of a move that always reaches the target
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
    """Opens edge `n` in place. Returns the new size, the boxes offered, and their price."""
    (a, b), offered = _ends(edges[n]), edges[n] & 255
    size -= 1
    edges[n] = edges[size]
    price = 4 if a == LOOP else 2 if offered > 2 else 0
    if a == b and a < GROUND:
        if sides[a] == 4:
            return _join(edges, size, a), offered, price
        # The fork is captured too, and so is the chain beyond it.
        b, stem = _pop_at(edges, size, a)
        a, size, offered = GROUND, size - 1, offered + 1 + stem
    for end in (a, b):
        if end < GROUND and sides[end] == 3:
            size = _join(edges, size, end)
    return size, offered, price


@_compiled
def _is_dominated(edges: np.ndarray, size: int, n: int) -> bool:
    """Returns whether edge `n` can be skipped, because an edge with the same ends is as good.

    The other edge is either identical, or is a shorter edge of the same kind.
    """
    edge = edges[n]
    boxes, alone = edge & 255, edge >> 16 >= GROUND
    shortest = edge - boxes + (3 if boxes > 2 else 0 if alone else boxes)
    found = False
    for other in range(size):
        found |= (shortest <= edges[other]) & (edges[other] < edge + (other < n))
    return found


@_compiled
def _add_hashes(work: SearchBuffers, hashes: np.ndarray, edge: int, sign: int) -> None:
    numbers, factor = work.pairs[_ends(edge)], sign * work.lengths[edge & 255]
    for n in range(NUM_HASHES):
        hashes[n] += numbers[n] * factor


@_compiled
def _rehash(work: SearchBuffers, hashes: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """Updates `hashes` in place from graph `old` to the smaller graph `new`, by changed edges."""
    for n in range(len(old)):
        if n >= len(new) or old[n] != new[n]:
            _add_hashes(work, hashes, old[n], -1)
            if n < len(new):
                _add_hashes(work, hashes, new[n], 1)


@_compiled
def _bucket_and_check(work: SearchBuffers, hashes: np.ndarray) -> tuple[int, int]:
    """Returns a graph's bucket and check hash, which are the same for all its symmetries."""
    view = 0
    for n in range(2, NUM_HASHES, 2):
        view = n if hashes[n] < hashes[view] else view
    return (hashes[view] >> 20) * BUCKET_SIZE & len(work.table) - 1, hashes[view + 1] >> 20 | 1


@_compiled
def _probe(table: np.ndarray, slot: int, check: int, boxes: int) -> tuple[int, int]:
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
def _list_moves(work: SearchBuffers, ply: int, last: int, target: int) -> tuple[int, int]:
    """Writes the moves that might reach `target` into `work`.

    Returns the number of those moves, and an upper bound on the value of the other moves.
    """
    edges, before = work.edges[ply - 1, last], work.hashes[ply - 1, last]
    size, boxes = work.moves[ply - 1, last, SIZE], work.moves[ply - 1, last, REST]
    sides, count, best = work.sides[ply], 0, 0
    for n in range(size):
        a, b = _ends(edges[n])
        sides[a] = sides[b] = 0
    for n in range(size):
        a, b = _ends(edges[n])
        sides[a] += 1
        sides[b] += 1
    for n in range(size):
        length = edges[n] & 255
        most = (
            boxes - length
            if length <= 2
            else (boxes - length + (4 if edges[n] >> 16 == LOOP else 2)) // 2
        )
        if most < target:
            best = max(best, most)
        elif not _is_dominated(edges, size, n):
            child, move = work.edges[ply, count], work.moves[ply, count]
            for other in range(size):
                child[other] = edges[other]
            move[SIZE], offered, move[DECLINE_COST] = _open(child, size, n, sides)
            move[EDGE], move[REST] = edges[n], boxes - offered
            hashes = work.hashes[ply, count]
            for other in range(NUM_HASHES):
                hashes[other] = before[other]
            _rehash(work, hashes, edges[:size], child[: move[SIZE]])
            move[SLOT], move[CHECK] = _bucket_and_check(work, hashes)
            count += 1
    return count, best


@_compiled
def _search(work: SearchBuffers, ply: int, last: int, target: int) -> int:
    """Returns a lower bound if the value is at least `target`, and otherwise an upper bound.

    It searches the graph that follows move `last` of the previous ply. Once the node budget is
    spent, the result is meaningless and nothing is stored.
    """
    facts = work.moves[ply - 1, last]
    size, boxes, slot, check = facts[SIZE], facts[REST], facts[SLOT], facts[CHECK]
    low, high = _probe(work.table, slot, check, boxes)
    if low >= target or high < target:
        return low if low >= target else high
    work.counts[NODE_COUNT] += 1
    count, best = _list_moves(work, ply, last, target)
    moves = work.moves[ply]

    for n in range(count):  # The table may settle a move, or the whole node, with no search.
        move = moves[n]
        rest, price = move[REST], move[DECLINE_COST]
        least, most = _probe(work.table, move[SLOT], move[CHECK], rest)
        lower, upper = rest - most, rest - least
        if price:
            lower, upper = min(lower, price + least), min(upper, price + most)
        if lower >= target or upper < target:
            best, move[PRIORITY] = max(best, lower if lower >= target else upper), -1
        else:
            # Move ordering prefers moves that leave few edges, are central, and often succeeded.
            a, b = _ends(move[EDGE])
            penalty = 10 * move[SIZE] + work.centre_distance[a] + work.centre_distance[b]
            move[PRIORITY] = (3000 - penalty) * MAX_HISTORY // 80 + work.history[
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
        rest, price, move[PRIORITY], found = move[REST], move[DECLINE_COST], -1, boxes
        if price:
            found = price + _search(work, ply + 1, chosen, target - price)
        if found >= target:
            found = min(found, rest - _search(work, ply + 1, chosen, rest - target + 1))
        if work.counts[NODE_COUNT] >= work.counts[NODE_LIMIT]:
            return 0
        best = max(best, found)
        kind = _history_index(ply, move[EDGE])
        work.history[kind] += (MAX_HISTORY * (best >= target) - work.history[kind]) >> 4

    low, high = (best, high) if best >= target else (low, best)
    _store(work.table, slot, check, size, low, high)
    return best


@_compiled
def search(work: SearchBuffers, edges: np.ndarray, boxes: int, target: int) -> int:
    """Runs `_search` from the root graph with these `edges` and `boxes`, and returns its bound."""
    facts, hashes = work.moves[0, 0], work.hashes[0, 0]
    facts[SIZE], facts[REST] = len(edges), boxes
    hashes[:] = 0
    for n in range(len(edges)):
        work.edges[0, 0, n] = edges[n]
        _add_hashes(work, hashes, edges[n], 1)
    facts[SLOT], facts[CHECK] = _bucket_and_check(work, hashes)
    return _search(work, np.int64(1), np.int64(0), target)
