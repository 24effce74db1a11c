"""How commands compile: the compiler's options, and the cache of compiled code."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import jax

from bluffbox_common.compiling import CPU_OPTIONS
from bluffbox_common.errors import InputError
from bluffbox_common.storage import cache_folder

Tuning = tuple[tuple[str, Any], ...]  # XLA's options for a CPU

UNTUNED: Tuning = ()
SMALL_OPERATIONS: Tuning = tuple(CPU_OPTIONS.items())
# The older code generator vectorises long loops of bit operations that the newer leaves scalar.
BIT_OPERATIONS: Tuning = (*SMALL_OPERATIONS, ("xla_cpu_use_fusion_emitters", False))


def ask_for_repeatable_gpus() -> None:
    if "xla_gpu_deterministic_ops" not in (given := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{given} --xla_gpu_deterministic_ops=true".strip()


@functools.cache
def configure() -> None:
    """Asks for repeatable GPU arithmetic, and keeps compiled code between runs."""
    ask_for_repeatable_gpus()
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError):  # Without a cache, runs only start more slowly.
            (folder := cache_folder() / "xla").mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def jit(work: Callable[..., Any], tuning: Tuning, **details: Any) -> Callable[..., Any]:
    """Returns `jax.jit(work)`, with the `tuning` if the backend is a CPU."""
    options = _known_options(tuning) if jax.default_backend() == "cpu" else None
    return jax.jit(work, compiler_options=options, **details)


@contextlib.contextmanager
def blaming(own_code: str) -> Iterator[None]:
    """Turns a failure to compile into one message, if `own_code` names something of the user's."""
    try:
        yield
    except (InputError, jax.errors.JaxRuntimeError):
        raise
    except Exception as error:
        if not own_code:
            raise
        cause = str(error).split("\n")[0]
        raise InputError(
            f"{own_code} failed while it was being compiled: {type(error).__name__}: {cause} "
            "(set BLUFFBOX_DEBUG=1 for the traceback)"
        ) from error


@functools.cache
def _known_options(tuning: Tuning) -> dict[str, Any]:
    """Leaves out the options that this version of XLA does not have."""
    known, probe = {}, jax.jit(lambda: ()).lower()
    for name, value in tuning:
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            probe.compile({name: value})
            known[name] = value
    return known
