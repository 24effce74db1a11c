"""Two ways to skip work that go on skipping it under a caller's `vmap`.

JAX's own rules would run both branches of a `cond`, with a copy of any weights for each example,
and would run every loop for as long as the longest in the batch.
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
    """Acts as `lax.cond`. Under `vmap`, a branch runs for the whole batch if any example takes it.

    If the branches are `expensive`, a CPU takes the examples in turn, and each runs only its own.
    """
    (true, true_inputs), (false, false_inputs) = (
        _without_closure(if_true),
        _without_closure(if_false),
    )

    def choose(predicate: Array, true_inputs: Tree, false_inputs: Tree) -> Tree:
        return lax.cond(predicate, lambda: true(true_inputs), lambda: false(false_inputs))

    chooser = custom_vmap(choose)

    @chooser.def_vmap
    def _(size: int, is_batched: list[Tree], *arguments: Tree) -> tuple[Tree, Tree]:
        def example(number: Array) -> Tree:
            return jax.tree.map(lambda x, has: x[number] if has else x, list(arguments), is_batched)

        def for_all(branch: Callable[[Tree], Tree], place: int, is_needed: Array) -> Tree:
            axes = (_axes(is_batched[place]),)
            run = functools.partial(jax.vmap(branch, axes, axis_size=size), arguments[place])
            skip = functools.partial(jax.tree.map, jnp.zeros_like, jax.eval_shape(run))
            return lax.cond(is_needed, run, skip)

        if expensive and backend.on_cpu():
            found = lax.map(lambda number: chooser(*example(number)), jnp.arange(size))
        else:
            holds = jnp.broadcast_to(arguments[0], size)
            both = for_all(true, 1, holds.any()), for_all(false, 2, ~holds.all())
            found = jax.vmap(pytrees.where)(holds, *both)
        return found, jax.tree.map(lambda _: True, found)

    return chooser(predicate, true_inputs, false_inputs)


def map_model_where(
    mask: Array,
    block: int | None,
    function: Callable[[Tree, Tree, Tree], Tree],
    model: Tree,
    context: Tree,
    columns: Tree,
    otherwise: Tree,
) -> Tree:
    """Acts as `blocks.map_where` for function(model, context, columns), which has no closure.

    Under `vmap`, examples that share the `model` pool their columns, so that each block is full.
    Every column then carries a copy of its example's `context`, which should be small.
    """

    def alone(mask: Array, model: Tree, context: Tree, columns: Tree, otherwise: Tree) -> Tree:
        bound = functools.partial(function, model, context)
        return map_where(mask, block, bound, columns, otherwise)

    def in_own_context(model: Tree, _: None, given: tuple[Tree, Tree]) -> Tree:
        def one(context: Tree, column: Tree) -> Tree:
            found = function(model, context, pytrees.rows(column, (..., None)))
            return pytrees.rows(found, (..., 0))

        return jax.vmap(one, -1, -1)(*given)

    if block is None:
        return alone(mask, model, context, columns, otherwise)
    mapper = custom_vmap(alone)

    @mapper.def_vmap
    def _(size: int, is_batched: list[Tree], *arguments: Tree) -> tuple[Tree, Tree]:
        if any(jax.tree.leaves(is_batched[1])):
            found = jax.vmap(alone, _axes(is_batched))(*arguments)
            return found, jax.tree.map(lambda _: True, found)
        masks, _, contexts, columns, otherwise = jax.tree.map(
            lambda x, has: x if has else lax.broadcast(x, [size]), list(arguments), is_batched
        )

        def pooled(tree: Tree) -> Tree:
            """Turns each array [examples, ..., N] into [..., examples · N]."""
            return jax.tree.map(lambda x: lax.collapse(jnp.moveaxis(x, 0, -2), x.ndim - 2), tree)

        contexts = jax.tree.map(lambda x: x[..., None].repeat(masks.shape[1], -1), contexts)
        given = pooled((contexts, columns))
        found = map_model_where(
            masks.ravel(), block, in_own_context, arguments[1], None, given, pooled(otherwise)
        )
        found = jax.tree.map(
            lambda x: jnp.moveaxis(x.reshape(*x.shape[:-1], size, -1), -2, 0), found
        )
        return found, jax.tree.map(lambda _: True, found)

    return mapper(mask, model, context, columns, otherwise)


def _without_closure(function: Callable[[], Tree]) -> tuple[Callable[[Tree], Tree], Tree]:
    """Returns the function as one of all the arrays that it closes over, and those arrays."""
    traced, shapes = jax.make_jaxpr(function, return_shape=True)()

    def of_arrays(arrays: Tree) -> Tree:
        leaves = jax.core.eval_jaxpr(traced.jaxpr, arrays)
        return jax.tree.unflatten(jax.tree.structure(shapes), leaves)

    return of_arrays, list(traced.consts)


def _axes(is_batched: Tree) -> Tree:
    return jax.tree.map(lambda has: 0 if has else None, is_batched)
