"""Tells whether work will run on a CPU, so that callers can choose sizes and compiler options.

To choose between two implementations of one computation, use `lax.platform_dependent` instead.
"""

import contextlib
import contextvars
from collections.abc import Iterable

import jax

from bluffbox_common.contexts import temporarily_set

_planning_for_gpu = contextvars.ContextVar("planning_for_gpu", default=False)


def on_cpu() -> bool:
    """Returns whether the default device is a CPU. Use this to choose batch and block sizes.

    It follows `jax.default_device` if that is set, and otherwise JAX's default backend.
    """
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) == "cpu" and not _planning_for_gpu.get()


def compiles_for_cpu(arguments: Iterable[object] = ()) -> bool:
    """Returns whether `jax.jit` will compile for a CPU. Use this to choose compiler options.

    `jax.jit` picks the device to which an argument is committed, and otherwise the default device.
    """
    arrays = (x for x in arguments if isinstance(x, jax.Array) and not is_tracer(x))
    committed = (device for x in arrays if x.committed for device in x.devices())
    chosen = next(committed, None) or jax.default_device.value or jax.devices()[0]
    return getattr(chosen, "platform", chosen) == "cpu" and not _planning_for_gpu.get()


def is_tracer(value: object) -> bool:
    return isinstance(value, jax.core.Tracer)


def as_if_on_gpu() -> contextlib.AbstractContextManager[None]:
    """Selects the GPU's sizes and options on any machine, so that GPU programs can be inspected."""
    return temporarily_set(_planning_for_gpu, True)
