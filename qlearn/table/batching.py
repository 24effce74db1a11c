"""Merges the Q-updates of a batch of games, and shards the batch across devices.

Several games in a batch may update the same entry Q(s, a). Each such update is a *hit*. If the
updates were summed at the full learning rate LR, Q would diverge. Instead, an entry with n hits
moves toward the mean of the n targets, at the rate 1 - (1 - LR)^n. This rate has the combined
effect of n sequential updates.

If each game has its own learning rate, LR is the mean of the n rates. Each target is then weighted
by its game's rate. So a rule that gives positive TD errors a higher rate still favours those errors
when n is large.

Shapes use L for the number of lines, and G for the number of games in a batch. A *ply* is one move
of a game, so each game has L plies.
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
    """Returns 1 - (1 - LR)^n, the combined rate of n = `hits` updates toward the same target."""
    return jnp.where(hits == 1, learning_rate, -jnp.expm1(hits * jnp.log1p(-learning_rate)))


def count_visits(visits: Array, entries: Array, counted: Array) -> tuple[Array, Array, Array]:
    """Adds one visit to the flattened table `visits` for each `counted` move [L, G].

    Returns:
        Three arrays: the new visit counts; the count of each move's entry before this batch; and
            the number of hits n on each move's entry in this batch.
    """
    before = engine.gather(visits, entries)
    # The minimum always equals `counted`. It is there to make the write depend on the read above.
    # Without that dependency, XLA copies the whole table to keep the old counts.
    visits = _scatter_add(visits, entries, jnp.minimum(counted, before | 1))
    return visits, before, engine.gather(visits, entries) - before


def step_sizes(learning_rate: float, hits: Array) -> Array:
    """Returns the factor [..., G] on each move's TD error, given the `hits` n on its entry."""
    hit_counts = jnp.maximum(jnp.arange(hits.shape[-1] + 1), 1)
    return engine.gather(merged_rate(learning_rate, hit_counts) / hit_counts, hits)


def weighted_step_sizes(rates: Array, entries: Array, hits: Array) -> Array:
    """Like `step_sizes`, for one ply's moves [G] when each move has its own learning rate."""
    group = jnp.searchsorted(jnp.sort(entries), entries)  # Equal entries share an index below G.
    total = add(jnp.zeros_like(rates), group, rates)[group]
    shared_step = merged_rate(total / jnp.maximum(hits, 1), hits)
    return jnp.where(rates == 0, 0, shared_step * (rates / total))


def add(q: Array, entries: Array, steps: Array) -> Array:
    """Adds each of the `steps` [G] to its entry of a flat table. Entries may repeat."""
    return lax.platform_dependent(q, entries, steps, cpu=_scatter_add, default=add_by_sorting)


def add_by_sorting(q: Array, entries: Array, steps: Array) -> Array:
    """Implements `add` for accelerators: sums the steps of each entry, and writes each entry once.

    With repeated indices, a GPU's scatter-add is either non-deterministic or sequential.
    """
    entries, steps = lax.sort_key_val(entries, steps, is_stable=True)
    index = jnp.arange(len(entries), dtype=entries.dtype)
    hits = index + 1 - lax.cummax(jnp.where(entries != jnp.roll(entries, 1), index, 0))
    # A segmented prefix sum: the steps accumulate within each run of equal entries.
    for power in range((len(entries) - 1).bit_length()):
        steps += jnp.where(hits > 2**power, jnp.roll(steps, 2**power), 0)
    is_last = jnp.diff(entries, append=len(q)) != 0
    unique_entries = jnp.where(is_last, entries, len(q) + index)
    return q.at[unique_entries].add(steps, mode="drop", unique_indices=True)


def games_per_position(settings: Settings) -> np.ndarray:
    """Estimates, for each ply [L], how many games of a batch are in the same position."""
    board = settings.board
    num_symmetries = len(symmetries(board)) if settings.symmetries else 1
    rows = np.array(
        [-(-math.comb(board.lines, ply) // num_symmetries) for ply in range(board.lines)]
    )
    return np.maximum(settings.batch_size // rows, 1).astype(np.int32)


def play_sharded(axis: str | None, play: Callable[[Tree], Tree], randomness: Tree) -> Tree:
    """Returns play(randomness), with the games [..., G] sharded across the devices of `axis`.

    Each device plays its own shard, and then gathers the results of all devices.
    """
    if axis is None:
        return play(randomness)
    devices, device = lax.axis_size(axis), lax.axis_index(axis)
    shard = jax.tree.map(
        lambda x: x.reshape(*x.shape[:-1], devices, -1)[..., device, :], randomness
    )
    return jax.tree.map(lambda x: lax.all_gather(x, axis, axis=x.ndim - 1, tiled=True), play(shard))


def _scatter_add(values: Array, index: Array, change: Array) -> Array:
    return values.at[index].add(change, mode="promise_in_bounds", wrap_negative_indices=False)
