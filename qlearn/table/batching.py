"""What a batch of games adds to Q-learning: several may update one entry, or share the devices.

The n games that hit an entry move it toward the mean of their targets, by 1 - (1 - LR)^n, as n
updates in a row would. Adding up their steps at the full rate would diverge.

If each game has a rate of its own, LR is the mean of those rates, and they weight the mean of the
targets. So a rule that learns faster from good news still does, however large n is.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.pytrees import Tree
from qlearn.game import engine
from qlearn.game.board import symmetries
from qlearn.table.settings import Settings


def merged_rate(learning_rate: float | Array, hits: Array) -> Array:
    """Returns 1 - (1 - LR)^n: how far n updates in a row move toward a target that they share."""
    return jnp.where(hits == 1, learning_rate, -jnp.expm1(hits * jnp.log1p(-learning_rate)))


def count(visits: Array, entries: Array, counted: Array) -> tuple[Array, Array, Array]:
    """Adds the `counted` moves [L, G] to the flat `visits`.

    Returns:
        The new visits; and for each move, its entry's visits before the batch, and their rise n.
    """
    before = engine.at(visits, entries)
    # The minimum is always 1 or 0, but it makes the write wait for the read. Otherwise the
    # compiler copies the whole table to keep the old counts.
    visits = _scatter_add(visits, entries, jnp.minimum(counted, before | 1))
    return visits, before, engine.at(visits, entries) - before


def step_sizes(learning_rate: float, hits: Array) -> Array:
    """Returns the factor [..., G] on each move's own error, given the `hits` n on its entry."""
    possible = jnp.maximum(jnp.arange(hits.shape[-1] + 1), 1)
    return engine.at(merged_rate(learning_rate, possible) / possible, hits)


def weighted_step_sizes(rates: Array, entries: Array, hits: Array) -> Array:
    """Returns the same for the moves [G] of one ply, each of which has its own rate."""
    group = jnp.searchsorted(jnp.sort(entries), entries)  # Equal entries get equal numbers below G.
    total = add(jnp.zeros_like(rates), group, rates)[group]
    shared_step = merged_rate(total / jnp.maximum(hits, 1), hits)
    return jnp.where(rates == 0, 0, shared_step * (rates / total))


def add(q: Array, entries: Array, steps: Array) -> Array:
    """Adds each of the `steps` [G] to its entry of a flat table. Entries may repeat."""
    return lax.platform_dependent(q, entries, steps, cpu=_scatter_add, default=add_by_sorting)


def add_by_sorting(q: Array, entries: Array, steps: Array) -> Array:
    """Sums the steps of each entry, and writes it once.

    A GPU would add floats to one place in an order that varies, or else one at a time.
    """
    entries, steps = lax.sort_key_val(entries, steps, is_stable=True)
    place = jnp.arange(len(entries), dtype=entries.dtype)
    hits = place + 1 - lax.cummax(jnp.where(entries != jnp.roll(entries, 1), place, 0))
    for power in range((len(entries) - 1).bit_length()):  # A running sum within each run of equals.
        steps += jnp.where(hits > 2**power, jnp.roll(steps, 2**power), 0)
    is_last = jnp.diff(entries, append=len(q)) != 0
    once_each = jnp.where(is_last, entries, len(q) + place)
    return q.at[once_each].add(steps, mode="drop", unique_indices=True)


def crowds(settings: Settings) -> np.ndarray:
    """Returns about how many games of a batch share a position, at each ply [L]."""
    board, views = settings.board, len(symmetries(settings.board)) if settings.symmetries else 1
    rows = np.array([-(-math.comb(board.lines, ply) // views) for ply in range(board.lines)])
    return np.maximum(settings.batch_size // rows, 1).astype(np.int32)


def shared(axis: str | None, play: Callable[[Tree], Tree], draws: Tree) -> Tree:
    """Returns play(draws), of which each device on the `axis` plays its own games [..., G]."""
    if axis is None:
        return play(draws)
    devices, device = lax.axis_size(axis), lax.axis_index(axis)
    own = jax.tree.map(lambda x: x.reshape(*x.shape[:-1], devices, -1)[..., device, :], draws)
    return jax.tree.map(lambda x: lax.all_gather(x, axis, axis=x.ndim - 1, tiled=True), play(own))


def _scatter_add(values: Array, index: Array, change: Array) -> Array:
    return values.at[index].add(change, mode="promise_in_bounds", wrap_negative_indices=False)
