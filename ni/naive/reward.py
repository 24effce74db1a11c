"""What the end of a round is worth. Every reward lies in [0, 1]."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

Reward = Callable[[Array, Array], Array]  # (dice before [P], dice after [P]) -> [P]


def relative_power(dice: Array, phi: Callable[[Array], Array]) -> Array:
    """Returns ω_i = φ(n_i) / Σ_j φ(n_j), where φ(0) is 0 whatever `phi` says."""
    power = jnp.where(dice > 0, phi(dice.astype(jnp.float32)), 0)
    return power / power.sum()


def greedy(before: Array, after: Array) -> Array:
    """Returns 1 for each player who has lost no die."""
    return (after >= before).astype(jnp.float32)
