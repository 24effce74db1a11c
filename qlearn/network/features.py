"""The input features of a network: the lines, and the chains that they form (see `game.chains`).

No feature is a heuristic score of a move. A chain is open if a box at its end can be captured. A
line is safe if drawing it gives no box away. To decline boxes is to leave them for the opponent,
who must then move next. A line's kind is its category in `_kind_table`.
"""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qlearn.game import chains
from qlearn.game.board import Board
from qlearn.game.chains import CAPTURABLE, LOOP

MAX_CHAIN_LENGTH = 8  # Longer chains are put in the same category as chains of this length.


class Features(NamedTuple):
    inputs: Array  # [size(board)]
    kind: Array  # [L] the category of each free line, from `_kind_table`
    length: Array  # [L] the number of boxes in the line's chain


class ChainCounts(NamedTuple):
    share: Array  # [L] a weight for each line. The weights of one chain's lines sum to 1.
    safe: Array  # [L] whether a line gives nothing away
    counts: Array  # [6] safe lines, chains of 1, 2 and 3+ boxes, loops, and open chains
    boxes: Array  # [3] the number of boxes in chains of 3+, in loops, and in open chains
    parities: Array  # [9] for each of nine counts, +1 if it is odd and -1 if it is even


@functools.cache
def _kind_table() -> np.ndarray:
    """Returns a table of line categories, indexed by [end, other end, chain length, distance].

    The distance is from `distance_to_end`, and matters in two cases. In an open chain, it decides
    whether the line takes a box or declines some. In a chain of two boxes, drawing the middle line
    leaves the opponent no way to decline.
    """
    index_of_kind: dict[tuple[int, ...], int] = {}
    table = np.zeros((5, 5, MAX_CHAIN_LENGTH + 1, 3), np.int32)
    for index in itertools.product(*map(range, table.shape)):
        (first, second), length, distance = sorted(index[:2]), index[2], index[3]
        if LOOP in (first, second):
            kind = LOOP, LOOP, max(length // 2, 2), 0
        elif CAPTURABLE in (first, second):
            kind = first, second, min(length, 4), min(distance, length, 1 + (length == 2))
        else:
            kind = first, second, length, int(length == 2 and distance > 0)
        table[index] = index_of_kind.setdefault(kind, len(index_of_kind))
    return table


def num_kinds() -> int:
    return int(_kind_table().max()) + 1


def size(board: Board) -> int:
    return 2 * board.lines + 3 * board.boxes + num_kinds() + 22


def features(board: Board, free: Array) -> Features:
    line_chains = chains.find_chains(board, free)
    sides, _, end, length, _ = line_chains
    distance = distance_to_end(line_chains)
    share, safe, counts, boxes, parities = count_chains(free, line_chains)
    kind = jnp.asarray(_kind_table())[
        end[:, 0], end[:, 1], jnp.minimum(length, MAX_CHAIN_LENGTH), distance
    ]
    boxes_by_free_sides = jnp.stack([jnp.sum(sides == n) for n in range(1, 5)])
    inputs = [
        free,
        safe,
        jnp.ravel(sides == np.arange(1, 4)[:, None]),
        _sum_by_kind(kind, share * jnp.where(safe, 0.25, 1)),
        counts * np.array([0.125, 0.5, 0.5, 1, 1, 1]),
        boxes / 4,
        boxes_by_free_sides / 6,
        parities,
    ]
    return Features(jnp.concatenate(inputs, dtype=jnp.float32), kind, length)


def distance_to_end(line_chains: chains.Chains) -> Array:
    """Returns each line's distance [L] in boxes from the end of its chain, capped at 2.

    The distance is to the open end if the chain has exactly one, and otherwise to the nearer end.
    """
    is_open = line_chains.end == CAPTURABLE
    distances = jnp.where(is_open | ~is_open[:, ::-1], line_chains.end_distance, MAX_CHAIN_LENGTH)
    return jnp.minimum(jnp.minimum(distances[:, 0], distances[:, 1]), 2)


def count_chains(free: Array, line_chains: chains.Chains) -> ChainCounts:
    sides, _, end, length, _ = line_chains
    is_open = (end[:, 0] == CAPTURABLE) | (end[:, 1] == CAPTURABLE)
    in_loop, closed = end[:, 0] == LOOP, free & ~is_open
    share = free / jnp.maximum(length + ~in_loop, 1)
    safe, long = closed & (length == 0), closed & (length > 2) & ~in_loop
    groups = jnp.stack(
        [safe, closed & (length == 1), closed & (length == 2), long, closed & in_loop, is_open]
    )
    counts = jnp.round(jnp.sum(groups * share, 1))
    boxes = jnp.sum(groups[3:] * share * length, 1)
    # Parity decides who must open the first long chain, and a network learns parity slowly.
    turns = free.sum() - jnp.sum(sides > 0)
    totals = [*counts[:5], turns, turns + counts[3], counts[1] + counts[2], counts[:3].sum()]
    return ChainCounts(share, safe, counts, boxes, 2 * (jnp.stack(totals) % 2) - 1)


def gather_by_kind(by_kind: Array, kind: Array) -> Array:
    """Returns by_kind[kind], in a form whose gradient suits the device, as in `_sum_by_kind`."""
    return jax.lax.platform_dependent(
        cpu=lambda: by_kind[kind],
        default=lambda: jnp.sum(jax.nn.one_hot(kind, num_kinds()) * by_kind, 1),
    )


def _sum_by_kind(kind: Array, values: Array) -> Array:
    """Sums `values` by kind. A GPU uses a dense sum, since its deterministic scatter is serial."""
    return jax.lax.platform_dependent(
        cpu=lambda: jnp.zeros(num_kinds(), jnp.float32).at[kind].add(values),
        default=lambda: jnp.sum(jax.nn.one_hot(kind, num_kinds(), axis=0) * values, 1),
    )
