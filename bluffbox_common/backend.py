"""Which kind of device the work will run on, for a choice of sizes or of the compiler's options.

A choice between two forms of one computation uses `lax.platform_dependent` instead.
"""

import jax


def on_cpu() -> bool:
    """Follows `jax.default_device`, and otherwise JAX's default backend."""
    chosen = jax.config.values["jax_default_device"] or jax.default_backend()
    return getattr(chosen, "platform", chosen) == "cpu"
