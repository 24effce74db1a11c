"""Sets up compilation: JAX's settings, the compilation cache, and errors in a user's code."""

import contextlib
import functools
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

import jax

from bluffbox_common import trust
from bluffbox_common.errors import InputError
from bluffbox_common.storage import cache_folder

# JAX reads each of these from the environment, and each could change a result or crash a run.
FIXED_SETTINGS = {
    "jax_enable_x64": False,
    "jax_default_prng_impl": "threefry2x32",
    "jax_threefry_partitionable": True,
    "jax_random_seed_offset": 0,
    "jax_high_dynamic_range_gumbel": False,
    "jax_legacy_prng_key": "allow",
    "jax_debug_key_reuse": False,
    "jax_numpy_rank_promotion": "allow",
    "jax_numpy_dtype_promotion": "standard",
    "jax_debug_nans": False,
    "jax_debug_infs": False,
    "jax_disable_jit": False,
}
# On a GPU, JAX's default matmul precision keeps about three digits. Our methods ask for full
# float32 precision. A user's method gets the same, unless the user has chosen a precision.
PRECISION, FULL_PRECISION = "jax_default_matmul_precision", "highest"


@contextlib.contextmanager
def fixed_settings() -> Iterator[None]:
    """Applies `FIXED_SETTINGS` during a run, and restores the caller's settings afterwards."""
    precision = jax.config.values[PRECISION] or FULL_PRECISION
    with contextlib.ExitStack() as stack:
        for name, value in (FIXED_SETTINGS | {PRECISION: precision}).items():
            if (before := jax.config.values.get(name, value)) != value:
                stack.callback(jax.config.update, name, before)
                jax.config.update(name, value)
        yield


@functools.cache
def configure() -> None:
    """Turns on JAX's persistent compilation cache, unless the user has already set one up."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError):  # Without a cache, runs only start more slowly.
            (folder := cache_folder() / "xla").mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@contextlib.contextmanager
def user_code_errors(user_code: Iterable[str]) -> Iterator[None]:
    """Turns a compilation failure into an InputError that names the user's code.

    `user_code` describes the user's agents or learners that may be the cause. If it is empty, the
    original exception is raised.
    """
    try:
        yield
    except (InputError, OSError, MemoryError, jax.errors.JaxRuntimeError):
        raise
    except Exception as error:
        if not (suspects := " or ".join(dict.fromkeys(user_code))):
            raise
        cause, frames = str(error).split("\n")[0], traceback.extract_tb(error.__traceback__)
        user_frames = [
            frame for frame in frames if not trust.is_installed(Path(frame.filename).resolve())
        ]
        cause += "".join(
            f", at {Path(frame.filename).name} line {frame.lineno}" for frame in user_frames[-1:]
        )
        raise InputError(
            f"{suspects} failed while it was being compiled: {type(error).__name__}: {cause} "
            "(set BLUFFBOX_DEBUG=1 for the traceback)"
        ) from error
