"""What the end of a round is worth. Every reward lies in [0, 1]."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ni.core import game
from ni.core.rules import Rules

Reward = Callable[[Array, Array], Array]  # (dice before [P], dice after [P]) -> [P]


def relative_power(rules: Rules, dice: Array, phi: Callable[[Array], Array]) -> Array:
    """Returns ω_i = φ(n_i) / Σ_j φ(n_j), where φ(0) is 0 whatever `phi` says.

    Where the winner drops, 1 / φ takes its place.
    """
    return game.shares(rules, dice, phi(dice.astype(jnp.float32)))


def greedy(rules: Rules, before: Array, after: Array) -> Array:
    """Returns 1 for each player who has lost no die; or where the winner drops, put one away."""
    return (after < before if rules.drops == "winner" else after >= before).astype(jnp.float32)


def win_chance(rules: Rules, dice: Array, powers: ArrayLike) -> Array:
    """Returns each player's chance of winning the game, as ω under a φ that was fitted to games.

    log φ(n) = a · log n + b · n, where `powers` [3, 2] has a and b for two, three and more players.
    """
    a, b = jnp.asarray(powers)[jnp.clip(jnp.sum(dice > 0) - 2, 0, 2)]
    return relative_power(rules, dice, lambda n: jnp.exp(a * jnp.log(jnp.maximum(n, 1)) + b * n))
