"""The Q-learning update at the end of a batch of games."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from qlearn.core import game
from qlearn.core.board import Board


class Table(NamedTuple):
    q: Array  # [rows, L] float32
    visits: Array  # [rows, L] int32


class Memory(NamedTuple):
    """Both players' memories of G games, as [L, G]. One player's is where `player` names it."""

    player: Array
    state: Array  # the row
    action: Array
    next_state: Array  # the row
    next_drawn: Array  # the mask of that row's position
    reward: Array
    again: Array  # whether the same player moves next


def target(reward: Array, best_next: Array, again: Array, discount: float, update: str) -> Array:
    """Returns r + DR·max Q(s′, ·). Under `negamax`, the opponent's best counts against us."""
    return reward + discount * (best_next if update == "literal" else (2 * again - 1) * best_next)


def merged_rate(learning_rate: float, hits: Array) -> Array:
    """Returns 1 - (1 - LR)^n: how far n updates in a row move toward a target that they share."""
    return jnp.where(hits == 1, learning_rate, -jnp.expm1(hits * jnp.log1p(-learning_rate)))


def learn(
    board: Board,
    table: Table,
    memory: Memory,
    counted: Array,
    learning_rate: float,
    discount: float,
    update: str = "negamax",
    order: str = "reverse",
) -> Table:
    """Returns the table after the `counted` [G] games, taken one ply at a time.

    Every move adds a line, so the plies touch different rows, and going through them backward is
    each game's reverse-chronological update. The n games that hit one entry move it toward the
    mean of their targets. No work grows with the table.
    """
    entry, on_cpu = memory.state * board.lines + memory.action, jax.default_backend() == "cpu"
    hits = jnp.maximum(jnp.arange(len(counted) + 1), 1)
    rate_by_hits = merged_rate(learning_rate, hits) / hits
    if on_cpu:  # The games find n as the rise in the entry's visits.
        before = game.at(table.visits.ravel(), entry)
        # The minimum is always 1 or 0, but it makes the write wait for the read. Otherwise the
        # compiler copies the whole table to keep the old counts.
        visits = _add(table.visits.ravel(), entry, jnp.minimum(counted, before | 1))
        rate = counted * game.at(rate_by_hits, game.at(visits, entry) - before)
    else:
        visits, rate = _add(table.visits.ravel(), entry, counted.astype(jnp.int32)), None

    def one_ply(q: Array, ply: tuple[Memory, Array, Array | None]) -> tuple[Array, None]:
        move, entry, rate = ply
        free = game.free_lines(board, move.next_drawn[:, None])
        onward = game.at(q.reshape(table.q.shape), move.next_state)
        best_next = jnp.max(jnp.where(free, onward, -jnp.inf), 1)
        best_next = jnp.where(best_next > -jnp.inf, best_next, 0)
        error = target(move.reward, best_next, move.again, discount, update) - game.at(q, entry)
        if rate is not None:
            return _add(q, entry, rate * error), None
        entry, hits, error = _grouped(jnp.where(counted, entry, len(q)), error, len(q))
        return q.at[entry].add(rate_by_hits[hits] * error, mode="drop", unique_indices=True), None

    q, _ = lax.scan(one_ply, table.q.ravel(), (memory, entry, rate), reverse=order == "reverse")
    return Table(q.reshape(table.q.shape), visits.reshape(table.q.shape))


def _grouped(entry: Array, error: Array, size: int) -> tuple[Array, Array, Array]:
    """Returns each entry once, with its hits and total error, among indices from `size` up.

    A GPU adds floats to one place in an order that varies, or else one at a time. So it sorts them,
    and sums each run of equal entries in a fixed order.
    """
    entry, error = lax.sort_key_val(entry, error, is_stable=True)
    place = jnp.arange(len(entry), dtype=entry.dtype)
    hits = place + 1 - lax.cummax(jnp.where(entry != jnp.roll(entry, 1), place, 0))
    for power in range((len(entry) - 1).bit_length()):
        error += jnp.where(hits > 2**power, jnp.roll(error, 2**power), 0)
    last = (jnp.diff(entry, append=size) != 0) & (entry < size)
    return jnp.where(last, entry, size + place), hits, error


def _add(values: Array, index: Array, change: Array) -> Array:
    return values.at[index].add(change, mode="promise_in_bounds", wrap_negative_indices=False)
