"""The project's only wrapper of `jax.jit`, which adds the compiler options for the backend.

On a CPU the options tune XLA for the kind of work. On a GPU they make results deterministic. They
are passed with each program, because XLA reads `XLA_FLAGS` only once, which is too early for a
notebook.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax

from bluffbox_common import backend, traces
from bluffbox_common.pytree_base import explaining_traced_reads
from bluffbox_common.pytrees import Tree

Function = Callable[..., Any]
XlaOptions = tuple[tuple[str, Any], ...]  # (name, value) pairs

NO_OPTIONS: XlaOptions = ()
# `SMALL_OPERATIONS` disables three XLA passes. The first splits any operation of about 20 kB or
# more among threads, which costs more time than it saves. The second drops optimisation barriers
# before fusion, which lets XLA recompute the values behind them. The third turns a loop over small
# arrays into one kernel, which fails if the loop has a barrier.
_PASSES = "cpu-parallel-task-assigner,cse_barrier_expander,small-while-loop-hoisting"
SMALL_OPERATIONS: XlaOptions = (("xla_disable_hlo_passes", _PASSES),)
# XLA's older code generator compiles in half the time and memory. It also vectorises long loops of
# bit operations that the newer one leaves scalar. JAX 0.12 no longer has it.
_OLDER_GENERATOR: XlaOptions = (("xla_cpu_use_fusion_emitters", False),)
# For a program of a thousand kernels. Compilation is 10% faster, and the program is no slower.
MANY_OPERATIONS: XlaOptions = (*SMALL_OPERATIONS, ("xla_backend_optimization_level", 1))
# For a program that would still take a minute and 2 GB to compile. It runs about 10% slower.
VERY_MANY_OPERATIONS: XlaOptions = (*MANY_OPERATIONS, *_OLDER_GENERATOR)
BIT_OPERATIONS: XlaOptions = (*SMALL_OPERATIONS, *_OLDER_GENERATOR)
WIDE_OPERATIONS: XlaOptions = (*SMALL_OPERATIONS, ("xla_cpu_prefer_vector_width", 512))
QUICK_TO_COMPILE: XlaOptions = (*_OLDER_GENERATOR, ("xla_backend_optimization_level", 0))
# With deterministic operations, JAX 0.11 finds no Triton kernel for a matrix product. So Triton is
# disabled, and cuBLAS is used.
DETERMINISTIC_GPU: XlaOptions = (
    ("xla_gpu_deterministic_ops", True),
    ("xla_gpu_enable_triton_gemm", False),
)

# A stack of options that are added to every CPU program. The top one applies, on every thread.
_global_options: list[XlaOptions] = [NO_OPTIONS]


def jit(
    function: Function | None = None,
    *,
    static: str | tuple[str, ...] = (),
    tuning: XlaOptions = NO_OPTIONS,
    donate: int | tuple[int, ...] = (),
    keep_trace: bool = False,
) -> Function:
    """Compiles a function. Use it as `@jit`, or with options as `@jit(static="rules")`.

    Args:
        function: The function to compile.
        static: The names of the static arguments.
        tuning: XLA's options, which apply on a CPU.
        donate: The positions of the arguments whose memory the results may reuse.
        keep_trace: Whether to cache the traced program on disk, when the function is called inside
            `traces.caching`. The `static` arguments must then come first.
    """
    if function is None:
        options: dict[str, Any] = {"static": static, "tuning": tuning, "donate": donate}
        return functools.partial(jit, **options, keep_trace=keep_trace)
    names = (static,) if isinstance(static, str) else static
    compiled = _with_options(function, tuning, static_argnames=names, donate_argnums=donate)
    if not keep_trace:
        return compiled

    def from_disk(code: str, *arguments: Tree) -> Tree:
        return traces.run_cached(code, function, arguments[: len(names)], arguments[len(names) :])

    from_disk.__name__ = function.__name__
    cached = _with_options(from_disk, tuning, static_argnums=range(len(names) + 1))

    @functools.wraps(function)
    def call(*arguments: Tree) -> Tree:
        code = traces.code_digest()
        if code is None or not backend.compiles_for_cpu(jax.tree.leaves(arguments)):
            return compiled(*arguments)
        # A cached program's results are committed to a device. Unless all of its inputs are
        # committed too, it would be compiled twice.
        data = jax.device_put(arguments[len(names) :], jax.local_devices(backend="cpu")[0])
        return cached(code, *arguments[: len(names)], *data)

    return call


def _with_options(function: Function, tuning: XlaOptions, **jit_options: Any) -> Function:
    @functools.cache
    def compiled(options: XlaOptions) -> Function:
        return jax.jit(function, compiler_options=known_options(options), **jit_options)

    @functools.wraps(function)
    def call(*arguments: Tree, **keywords: Tree) -> Tree:
        leaves = jax.tree.leaves((arguments, keywords))
        for_cpu = backend.compiles_for_cpu(leaves)
        options = (*tuning, *_global_options[-1]) if for_cpu else DETERMINISTIC_GPU
        if options and _is_traced(leaves):  # Only the outermost `jit` may have options.
            options = NO_OPTIONS
        with explaining_traced_reads():
            return compiled(options)(*arguments, **keywords)

    return call


@contextlib.contextmanager
def fast_compile() -> Iterator[None]:
    """Inside this context, code compiles several times faster, but runs slower.

    This suits a game against a person, who notices seconds of compilation but not a move of 20 ms.
    """
    _global_options.append(QUICK_TO_COMPILE)
    try:
        yield
    finally:
        _global_options.pop()


def known_options(tuning: XlaOptions) -> dict[str, Any]:
    """Returns the options in `tuning` that this version of XLA has.

    A missing CPU option only makes a program slower. A missing GPU option gives a warning.
    """
    known = {name: value for name, value in tuning if _is_known(name, value)}
    for name, value in DETERMINISTIC_GPU:
        if (name, value) in tuning and name not in known:
            warnings.warn(
                f"JAX {jax.__version__} has no compiler option {name}, so a seed may not repeat "
                "its results on a GPU",
                stacklevel=1,  # Python then warns once, and not once per program.
            )
    return known


def missing_options() -> list[str]:
    """Lists the options that are wanted on this backend, and that this version of XLA lacks."""
    wanted = (
        (*WIDE_OPERATIONS, *QUICK_TO_COMPILE) if backend.compiles_for_cpu() else DETERMINISTIC_GPU
    )
    return [name for name, value in dict(wanted).items() if not _is_known(name, value)]


@functools.cache
def _is_known(name: str, value: Any) -> bool:
    is_for_gpu = (name, value) in DETERMINISTIC_GPU
    try:
        with jax.default_device(None if is_for_gpu else jax.local_devices(backend="cpu")[0]):
            jax.jit(lambda: ()).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _is_traced(leaves: list[Any]) -> bool:
    # Inside a `jit`, even an operation on a constant returns a tracer.
    return any(map(backend.is_tracer, leaves)) or backend.is_tracer(jax.lax.neg(0))
