"""Versions of `lax.cond` and `blocks.map_where` that still skip work under a caller's `vmap`.

JAX's own batching rules would run both branches of a `cond`, with a copy of any weights for each
example. They would also run every loop for as many iterations as the slowest example needs.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from bluffbox_common import backend, pytrees
from bluffbox_common.blocks import map_where
from bluffbox_common.pytrees import Tree


def cond(
    predicate: Array,
    if_true: Callable[[], Tree],
    if_false: Callable[[], Tree],
    expensive: bool = False,
) -> Tree:
    """Acts as `lax.cond`, but under `vmap` skips a branch that no example takes.

    A branch that any example takes runs for the whole batch. But if `expensive` is true, a CPU
    handles the examples one at a time, and each runs only its own branch.
    """
    true, true_inputs = _without_closure(if_true)
    false, false_inputs = _without_closure(if_false)

    def choose(predicate: Array, true_inputs: Tree, false_inputs: Tree) -> Tree:
        return lax.cond(predicate, lambda: true(true_inputs), lambda: false(false_inputs))

    chooser = custom_vmap(choose)

    @chooser.def_vmap
    def _(size: int, is_batched: list[Tree], *arguments: Tree) -> tuple[Tree, Tree]:
        def example(number: Array) -> Tree:
            return jax.tree.map(
                lambda x, batched: x[number] if batched else x, list(arguments), is_batched
            )

        def batched_branch(branch: Callable[[Tree], Tree], position: int, is_needed: Array) -> Tree:
            axes = (_axes(is_batched[position]),)
            run = functools.partial(jax.vmap(branch, axes, axis_size=size), arguments[position])
            skip = functools.partial(jax.tree.map, jnp.zeros_like, jax.eval_shape(run))
            return cond(is_needed, run, skip)

        if expensive and backend.on_cpu():
            results = lax.map(lambda number: chooser(*example(number)), jnp.arange(size))
        else:
            holds = jnp.broadcast_to(arguments[0], size)
            both = batched_branch(true, 1, holds.any()), batched_branch(false, 2, ~holds.all())
            results = jax.vmap(pytrees.where)(holds, *both)
        return results, jax.tree.map(lambda _: True, results)

    def select(predicate: Array, true_inputs: Tree, false_inputs: Tree) -> Tree:
        return pytrees.where(predicate, true(true_inputs), false(false_inputs))

    # `custom_vmap` has no reverse mode, so derivatives are taken through both branches.
    differentiable = jax.custom_jvp(lambda *arguments: chooser(*arguments))
    differentiable.defjvp(functools.partial(jax.jvp, select))
    return differentiable(predicate, true_inputs, false_inputs)


def map_model_where(
    mask: Array,
    block: int | None,
    function: Callable[[Tree, Tree, Tree], Tree],
    model: Tree,
    context: Tree,
    columns: Tree,
    otherwise: Tree,
) -> Tree:
    """Acts as `blocks.map_where` for `function(model, context, columns)`.

    `function` must not close over any traced array. Under `vmap`, examples that share the `model`
    pool their columns, so that the blocks are full. Every column then carries a copy of its
    example's `context`, which should therefore be small.
    """

    def for_one_example(
        mask: Array, model: Tree, context: Tree, columns: Tree, otherwise: Tree
    ) -> Tree:
        bound = functools.partial(function, model, context)
        return map_where(mask, block, bound, columns, otherwise)

    def with_context_per_column(model: Tree, _: None, inputs: tuple[Tree, Tree]) -> Tree:
        def for_one_column(context: Tree, column: Tree) -> Tree:
            results = function(model, context, pytrees.rows(column, (..., None)))
            return pytrees.rows(results, (..., 0))

        return jax.vmap(for_one_column, -1, -1)(*inputs)

    if block is None:
        return for_one_example(mask, model, context, columns, otherwise)
    mapper = custom_vmap(for_one_example)

    @mapper.def_vmap
    def _(size: int, is_batched: list[Tree], *arguments: Tree) -> tuple[Tree, Tree]:
        if any(jax.tree.leaves(is_batched[1])):
            results = jax.vmap(for_one_example, _axes(is_batched))(*arguments)
            return results, jax.tree.map(lambda _: True, results)
        masks, _, contexts, columns, otherwise = jax.tree.map(
            lambda x, batched: x if batched else lax.broadcast(x, [size]),
            list(arguments),
            is_batched,
        )

        def pooled(tree: Tree) -> Tree:
            """Turns each array [examples, ..., N] into [..., examples · N]."""
            return jax.tree.map(lambda x: lax.collapse(jnp.moveaxis(x, 0, -2), x.ndim - 2), tree)

        contexts = jax.tree.map(lambda x: x[..., None].repeat(masks.shape[1], -1), contexts)
        inputs = pooled((contexts, columns))
        results = map_model_where(
            masks.ravel(),
            block,
            with_context_per_column,
            arguments[1],
            None,
            inputs,
            pooled(otherwise),
        )
        results = jax.tree.map(
            lambda x: jnp.moveaxis(x.reshape(*x.shape[:-1], size, -1), -2, 0), results
        )
        return results, jax.tree.map(lambda _: True, results)

    return mapper(mask, model, context, columns, otherwise)


def _without_closure(function: Callable[[], Tree]) -> tuple[Callable[[Tree], Tree], Tree]:
    """Returns `function` rewritten to take the arrays that it closes over, and those arrays."""
    traced, shapes = jax.make_jaxpr(function, return_shape=True)()

    def of_arrays(arrays: Tree) -> Tree:
        leaves = jax.core.eval_jaxpr(traced.jaxpr, arrays)
        return jax.tree.unflatten(jax.tree.structure(shapes), leaves)

    return of_arrays, list(traced.consts)


def _axes(is_batched: Tree) -> Tree:
    return jax.tree.map(lambda batched: 0 if batched else None, is_batched)
