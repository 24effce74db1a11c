"""`jax.jit` with the options that suit a loop of small operations on a CPU."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from bluffbox_common import backend
from bluffbox_common.pytrees import Tree

Function = Callable[..., Any]

# XLA splits any operation of some 20 kB among threads, and handing it over takes longer. And it
# drops barriers before it fuses, which lets it repeat the work that they hold back.
CPU_OPTIONS = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner,cse_barrier_expander"}


def compiled(static: int) -> Callable[[Function], Function]:
    """Compiles a function whose first few arguments are `static`."""

    def decorate(function: Function) -> Function:
        plain = jax.jit(function, static_argnums=range(static))
        tuned = jax.jit(function, static_argnums=range(static), compiler_options=CPU_OPTIONS)

        @functools.wraps(function)
        def call(*arguments: Tree) -> Tree:
            # Only the outermost `jit` may have options. Inside another, even a constant is traced.
            values = jax.lax.neg(0), *jax.tree.leaves(arguments[static:])
            inner = any(isinstance(value, jax.core.Tracer) for value in values)
            return (plain if inner or not backend.on_cpu() else tuned)(*arguments)

        return call

    return decorate
