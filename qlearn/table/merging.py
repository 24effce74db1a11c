"""Moving a flat table's entries toward their targets, when several games may hit one entry.

The n games that hit an entry move it toward the mean of their targets, by 1 - (1 - LR)^n. The two
functions here give the same table: `by_counting` suits a CPU, and `by_sorting` a GPU.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qlearn.core import game


class Batch(NamedTuple):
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
    moves: Any
    targets: Callable[[Array, Any], Array]
    reverse: bool


def merged_rate(learning_rate: float, hits: Array) -> Array:
    """Returns 1 - (1 - LR)^n: how far n updates in a row move toward a target that they share."""
    return jnp.where(hits == 1, learning_rate, -jnp.expm1(hits * jnp.log1p(-learning_rate)))


def by_counting(q: Array, visits: Array, batch: Batch, learning_rate: float) -> tuple[Array, Array]:
    """Each game finds n as the rise in its entry's visits, and adds its own share of the step."""
    before = game.at(visits, batch.entries)
    # The minimum is always 1 or 0, but it makes the write wait for the read. Otherwise the
    # compiler copies the whole table to keep the old counts.
    visits = _add(visits, batch.entries, jnp.minimum(batch.counted, before | 1))
    hits = game.at(visits, batch.entries) - before
    rates = batch.counted * game.at(_rate_for_each(learning_rate, batch), hits)

    def one_ply(q: Array, ply: tuple[Any, Array, Array]) -> tuple[Array, None]:
        moves, entries, rate = ply
        errors = batch.targets(q, moves) - game.at(q, entries)
        return _add(q, entries, rate * errors), None

    q, _ = lax.scan(one_ply, q, (batch.moves, batch.entries, rates), reverse=batch.reverse)
    return q, visits


def by_sorting(q: Array, visits: Array, batch: Batch, learning_rate: float) -> tuple[Array, Array]:
    """Sorts a ply's errors by entry, and writes each entry once.

    A GPU adds floats to one place in an order that varies, or else one at a time.
    """
    counted, rates = (
        jnp.broadcast_to(batch.counted, batch.entries.shape),
        _rate_for_each(learning_rate, batch),
    )

    def one_ply(q: Array, ply: tuple[Any, Array, Array]) -> tuple[Array, None]:
        moves, entries, counted = ply
        errors = batch.targets(q, moves) - game.at(q, entries)
        entries, hits, errors = _grouped(jnp.where(counted, entries, len(q)), errors, len(q))
        return q.at[entries].add(rates[hits] * errors, mode="drop", unique_indices=True), None

    q, _ = lax.scan(one_ply, q, (batch.moves, batch.entries, counted), reverse=batch.reverse)
    return q, _add(visits, batch.entries, counted.astype(jnp.int32))


def _rate_for_each(learning_rate: float, batch: Batch) -> Array:
    """Returns the rate [G + 1] on each game's own error, by the number of hits."""
    hits = jnp.maximum(jnp.arange(batch.entries.shape[1] + 1), 1)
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
