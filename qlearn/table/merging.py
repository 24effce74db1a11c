"""Moving a flat table's entries toward their targets, when several games may hit one entry.

The n games that hit an entry move it toward the mean of their targets, by 1 - (1 - LR)^n. The two
functions here give the same table: `by_counting` suits a CPU, and `by_sorting` a GPU.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common.pytrees import Tree
from qlearn.core import game


class Updates(NamedTuple):
    """The moves of G games.

    Attributes:
        entries: [L, G] The entry that each move updates.
        counted: [L, G] or [G] Whether it does.
        moves: [L, G] Whatever `targets` needs to know of them.
        targets: Returns the targets [G] of one ply, given the table so far and that ply's `moves`.
        reverse: Whether the last ply comes first.
    """

    entries: Array
    counted: Array
    moves: Tree
    targets: Callable[[Array, Tree], Array]
    reverse: bool


def merged_rate(learning_rate: float, hits: Array) -> Array:
    """Returns 1 - (1 - LR)^n: how far n updates in a row move toward a target that they share."""
    return jnp.where(hits == 1, learning_rate, -jnp.expm1(hits * jnp.log1p(-learning_rate)))


def by_counting(
    q: Array, visits: Array, updates: Updates, learning_rate: float
) -> tuple[Array, Array]:
    """Each game finds n as the rise in its entry's visits, and adds its own share of the step."""
    before = game.at(visits, updates.entries)
    # The minimum is always 1 or 0, but it makes the write wait for the read. Otherwise the
    # compiler copies the whole table to keep the old counts.
    visits = _add(visits, updates.entries, jnp.minimum(updates.counted, before | 1))
    hits = game.at(visits, updates.entries) - before
    rates = updates.counted * game.at(_rate_for_each(learning_rate, updates), hits)

    def one_ply(q: Array, ply: tuple[Tree, Array, Array]) -> tuple[Array, None]:
        moves, entries, rate = ply
        errors = updates.targets(q, moves) - game.at(q, entries)
        return _add(q, entries, rate * errors), None

    q, _ = lax.scan(one_ply, q, (updates.moves, updates.entries, rates), reverse=updates.reverse)
    return q, visits


def by_sorting(
    q: Array, visits: Array, updates: Updates, learning_rate: float
) -> tuple[Array, Array]:
    """Sorts a ply's errors by entry, and writes each entry once.

    A GPU adds floats to one place in an order that varies, or else one at a time.
    """
    counted = jnp.broadcast_to(updates.counted, updates.entries.shape)
    rates = _rate_for_each(learning_rate, updates)

    def one_ply(q: Array, ply: tuple[Tree, Array, Array]) -> tuple[Array, None]:
        moves, entries, counted = ply
        errors = updates.targets(q, moves) - game.at(q, entries)
        entries, hits, errors = _grouped(jnp.where(counted, entries, len(q)), errors, len(q))
        return q.at[entries].add(rates[hits] * errors, mode="drop", unique_indices=True), None

    q, _ = lax.scan(one_ply, q, (updates.moves, updates.entries, counted), reverse=updates.reverse)
    return q, _add(visits, updates.entries, counted.astype(jnp.int32))


def _rate_for_each(learning_rate: float, updates: Updates) -> Array:
    """Returns the rate [G + 1] on each game's own error, by the number of hits."""
    hits = jnp.maximum(jnp.arange(updates.entries.shape[1] + 1), 1)
    return merged_rate(learning_rate, hits) / hits


def _grouped(entry: Array, error: Array, size: int) -> tuple[Array, Array, Array]:
    """Returns each entry once, with its hits and total error, among indices from `size` up."""
    entry, error = lax.sort_key_val(entry, error, is_stable=True)
    place = jnp.arange(len(entry), dtype=entry.dtype)
    hits = place + 1 - lax.cummax(jnp.where(entry != jnp.roll(entry, 1), place, 0))
    for power in range((len(entry) - 1).bit_length()):  # A running sum within each run of equals.
        error += jnp.where(hits > 2**power, jnp.roll(error, 2**power), 0)
    last = (jnp.diff(entry, append=size) != 0) & (entry < size)
    return jnp.where(last, entry, size + place), hits, error


def _add(values: Array, index: Array, change: Array) -> Array:
    return values.at[index].add(change, mode="promise_in_bounds", wrap_negative_indices=False)
