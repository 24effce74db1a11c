"""Which kind of device the work will run on, for a choice of sizes or of the compiler's options.

A choice between two forms of one computation uses `lax.platform_dependent` instead.
"""

import contextlib
import contextvars
from collections.abc import Iterator

import jax

_planning_for_gpu = contextvars.ContextVar("planning_for_gpu", default=False)


def on_cpu() -> bool:
    """Follows `jax.default_device`, and otherwise JAX's default backend."""
    chosen = jax.config.values["jax_default_device"] or jax.default_backend()
    return getattr(chosen, "platform", chosen) == "cpu" and not _planning_for_gpu.get()


@contextlib.contextmanager
def as_if_on_gpu() -> Iterator[None]:
    """Chooses a GPU's sizes and options on any machine, so that its programs can be inspected."""
    token = _planning_for_gpu.set(True)
    try:
        yield
    finally:
        _planning_for_gpu.reset(token)
