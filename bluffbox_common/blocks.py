"""Computes only the entries of a batch that a mask selects, where `vmap` would compute all.

The selected entries are gathered into blocks of a fixed size. A loop then runs over only as many
blocks as they fill.
"""

import contextlib
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree

# The entries per segment in `_indices_of_ranks`. XLA sums this many at full speed.
SEGMENT_SIZE = 32


def update_where(
    mask: Array, block: int, update: Callable[[Array, Tree], Tree], tree: Tree
) -> Tree:
    """Replaces row r of `tree` by `update(r, row)` wherever `mask` [N] is true.

    Every leaf has its N rows on its first axis. The selected rows are updated `block` at a time.
    """
    size = len(mask)

    def first_after(row: Array | int) -> Array:
        return jnp.min(jnp.where(mask & (jnp.arange(size) > row), jnp.arange(size), size))

    def one_row(_: object, carry: tuple[Tree, Array, Tree]) -> tuple[Tree, Array, Tree]:
        tree, row, old = carry
        tree = jax.tree.map(
            lambda x, y: lax.dynamic_update_index_in_dim(x, y, row, 0), tree, update(row, old)
        )
        # Reading the next row after the write stops the compiler from copying all of `tree`.
        return tree, (row := first_after(row)), pytrees.rows(tree, row)

    # XLA would hoist the update out of a loop over one row, and so always run it.
    if block == size == 1:
        only = tree, jnp.int32(0), pytrees.rows(tree, 0)
        return lax.cond(mask[0], lambda: one_row(0, only)[0], lambda: tree)
    # Without `vmap`, a `cond` in `update` runs only one branch, and a loop in it can stop early.
    if block == 1:
        start = tree, (first := first_after(-1)), pytrees.rows(tree, first)
        with loop_bound(size):
            return lax.fori_loop(0, mask.sum(), one_row, start)[0]
    (selected,) = jnp.nonzero(mask, size=size + block, fill_value=size)

    def one_block(n: Array, tree: Tree) -> Tree:
        rows = lax.dynamic_slice_in_dim(selected, n * block, block)
        in_range = jnp.where(rows < size, rows, rows[0])
        new = jax.vmap(update)(in_range, pytrees.rows(tree, in_range))
        # A deterministic GPU scatter writes one row at a time unless all the indices are unique. So
        # the padding, which is dropped, gets distinct indices too.
        rows = jnp.where(rows < size, rows, size + jnp.arange(block))
        return jax.tree.map(
            lambda x, y: x.at[rows].set(y, mode="drop", unique_indices=True), tree, new
        )

    with loop_bound(-(-size // block)):
        return lax.fori_loop(0, (mask.sum() + block - 1) // block, one_block, tree)


def map_where(
    mask: Array, block: int | None, function: Callable[[Tree], Tree], columns: Tree, otherwise: Tree
) -> Tree:
    """Returns `function(columns)` where `mask` [N] is true, and `otherwise` elsewhere.

    Every array has its N columns on its last axis. `function` gets `block` columns at a time, and
    must treat each column independently. If `block` is None, `function` gets all the columns at
    once, which suits a GPU.
    """
    size = len(mask)
    if block is None or size <= block:
        return pytrees.where(mask, function(columns), otherwise)
    counts = jnp.cumsum(mask, dtype=jnp.int32)

    def one_block(n: Array, packed: Tree) -> Tree:
        ranks = n * block + jnp.arange(block)
        results = function(_columns(columns, _indices_of_ranks(counts, ranks)))
        return jax.tree.map(
            lambda x, y: lax.dynamic_update_slice_in_dim(x, y, n * block, -1), packed, results
        )

    padded_size = size + -size % block
    packed = jax.tree.map(lambda x: jnp.zeros((*x.shape[:-1], padded_size), x.dtype), otherwise)
    packed = lax.fori_loop(0, (counts[-1] + block - 1) // block, one_block, packed)
    return pytrees.where(mask, _columns(packed, counts - 1), otherwise)


def loop_bound(max_iterations: int) -> contextlib.AbstractContextManager[None]:
    """Labels a dynamic loop with a bound on its iterations.

    `make gpu-compile` reads the label to count all of the loop's kernel launches.
    """
    return jax.named_scope(f"at_most_{max_iterations}_passes")


def _indices_of_ranks(counts: Array, ranks: Array) -> Array:
    """Returns the first index at which the cumulative `counts` exceed each of the `ranks`.

    The search has two levels: it finds the segment, and then the index within that segment.
    """
    segments = jnp.pad(counts, (0, -len(counts) % SEGMENT_SIZE), mode="edge").reshape(
        -1, SEGMENT_SIZE
    )
    segment = jnp.sum(segments[:, -1:] <= ranks, 0)
    start = segment * SEGMENT_SIZE
    return start + jnp.sum(jnp.take(segments, segment, 0, mode="clip") <= ranks[:, None], 1)


def _columns(tree: Tree, indices: Array) -> Tree:
    return jax.tree.map(lambda x: jnp.take(x, indices, -1, mode="clip"), tree)
