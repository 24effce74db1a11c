"""Work on just those rows of a batch that need it, where `vmap` would work on them all."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree


def update_where(
    mask: Array, block: int | None, update: Callable[[Array, Tree], Tree], tree: Tree
) -> Tree:
    """Replaces row r of `tree` by update(r, row) where `mask` is set, a `block` at a time.

    With None for a block it works on all the rows at once, which suits a GPU.
    """
    if block is None:
        return jax.vmap(pytrees.where)(mask, jax.vmap(update)(jnp.arange(len(mask)), tree), tree)
    (chosen,) = jnp.nonzero(mask, size=len(mask) + block, fill_value=len(mask))

    def one_row(n: Array, carry: tuple[Tree, Tree]) -> tuple[Tree, Tree]:
        new = update(chosen[n], carry[1])
        tree = jax.tree.map(
            lambda x, y: lax.dynamic_update_index_in_dim(x, y, chosen[n], 0), carry[0], new
        )
        # Reading the next row only now keeps the compiler from copying the whole of `tree`.
        return tree, pytrees.rows(tree, chosen[n + 1])

    def one_block(n: Array, tree: Tree) -> Tree:
        rows = lax.dynamic_slice_in_dim(chosen, n * block, block)
        real = jnp.where(rows < len(mask), rows, rows[0])
        new = jax.vmap(update)(real, pytrees.rows(tree, real))
        # A repeatable GPU writes rows one by one unless they all differ, the dropped ones too.
        rows = jnp.where(rows < len(mask), rows, len(mask) + jnp.arange(block))
        return jax.tree.map(
            lambda x, y: x.at[rows].set(y, mode="drop", unique_indices=True), tree, new
        )

    if block == 1:  # Without `vmap`, a `cond` runs one branch and a loop stops when it can.
        return lax.fori_loop(0, mask.sum(), one_row, (tree, pytrees.rows(tree, chosen[0])))[0]
    return lax.fori_loop(0, (mask.sum() + block - 1) // block, one_block, tree)
