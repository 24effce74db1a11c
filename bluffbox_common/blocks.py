"""Work on just those rows of a batch that need it, where `vmap` would work on them all."""

import contextlib
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree

RUN = 32  # entries of a mask. XLA sums so many at full speed.


def update_where(
    mask: Array, block: int, update: Callable[[Array, Tree], Tree], tree: Tree
) -> Tree:
    """Replaces row r of `tree` by update(r, row) where `mask` is set, a `block` at a time."""
    size = len(mask)

    def first_after(row: Array | int) -> Array:
        return jnp.min(jnp.where(mask & (jnp.arange(size) > row), jnp.arange(size), size))

    def one_row(_: object, carry: tuple[Tree, Array, Tree]) -> tuple[Tree, Array, Tree]:
        tree, row, old = carry
        tree = jax.tree.map(
            lambda x, y: lax.dynamic_update_index_in_dim(x, y, row, 0), tree, update(row, old)
        )
        # Reading the next row only now keeps the compiler from copying the whole of `tree`.
        return tree, (row := first_after(row)), pytrees.rows(tree, row)

    if block == size == 1:  # XLA would move all the work out of a loop, and so always do it.
        only = tree, jnp.int32(0), pytrees.rows(tree, 0)
        return lax.cond(mask[0], lambda: one_row(0, only)[0], lambda: tree)
    if block == 1:  # Without `vmap`, a `cond` runs one branch and a loop stops when it can.
        start = tree, (first := first_after(-1)), pytrees.rows(tree, first)
        return lax.fori_loop(0, mask.sum(), one_row, start)[0]
    (chosen,) = jnp.nonzero(mask, size=size + block, fill_value=size)

    def one_block(n: Array, tree: Tree) -> Tree:
        rows = lax.dynamic_slice_in_dim(chosen, n * block, block)
        real = jnp.where(rows < size, rows, rows[0])
        new = jax.vmap(update)(real, pytrees.rows(tree, real))
        # A repeatable GPU writes rows one by one unless they all differ, the dropped ones too.
        rows = jnp.where(rows < size, rows, size + jnp.arange(block))
        return jax.tree.map(
            lambda x, y: x.at[rows].set(y, mode="drop", unique_indices=True), tree, new
        )

    with at_most_passes(-(-size // block)):
        return lax.fori_loop(0, (mask.sum() + block - 1) // block, one_block, tree)


def map_where(
    mask: Array, block: int | None, function: Callable[[Tree], Tree], columns: Tree, otherwise: Tree
) -> Tree:
    """Returns function(columns) where `mask` [N] is set, and `otherwise` elsewhere.

    Every array has its N columns on its last axis. The function gets a `block` of them at a time.
    With None for a block it gets them all at once, which suits a GPU.
    """
    size = len(mask)
    if block is None or size <= block:
        return pytrees.where(mask, function(columns), otherwise)
    counts = jnp.cumsum(mask, dtype=jnp.int32)

    def one_block(n: Array, packed: Tree) -> Tree:
        ranks = n * block + jnp.arange(block)
        found = function(_columns(columns, _places(counts, ranks)))
        return jax.tree.map(
            lambda x, y: lax.dynamic_update_slice_in_dim(x, y, n * block, -1), packed, found
        )

    room = size + -size % block
    packed = jax.tree.map(lambda x: jnp.zeros((*x.shape[:-1], room), x.dtype), otherwise)
    packed = lax.fori_loop(0, (counts[-1] + block - 1) // block, one_block, packed)
    return pytrees.where(mask, _columns(packed, counts - 1), otherwise)


def at_most_passes(passes: int) -> contextlib.AbstractContextManager[None]:
    """Labels a loop of unknown length, so that `make gpu-compile` can count all its launches."""
    return jax.named_scope(f"at_most_{passes}_passes")


def _places(counts: Array, ranks: Array) -> Array:
    """Returns where the running `counts` first pass each of the `ranks`, by a two-level search."""
    runs = jnp.pad(counts, (0, -len(counts) % RUN), mode="edge").reshape(-1, RUN)
    run = jnp.sum(runs[:, -1:] <= ranks, 0)
    return run * RUN + jnp.sum(jnp.take(runs, run, 0, mode="clip") <= ranks[:, None], 1)


def _columns(tree: Tree, chosen: Array) -> Tree:
    return jax.tree.map(lambda x: jnp.take(x, chosen, -1, mode="clip"), tree)
