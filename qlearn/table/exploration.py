"""How a learner picks its moves. Each method gives weights [L], and one uniform number picks."""

import jax.numpy as jnp
from jax import Array

from bluffbox_common.errors import InputError
from qlearn.core.options import METHODS

Schedule = tuple[tuple[str, float], ...]  # Each method in turn, with its share of the games.

DEFAULT_SCHEDULE: Schedule = (
    ("random", 0.1),
    ("least_visited", 0.4),
    ("mitchell", 0.3),
    ("greedy", 0.2),
)


def parse_schedule(text: str) -> Schedule:
    """Reads one method, `schedule` for the default, or shares as in `random:1,greedy:3`."""
    if text.strip().lower() == "schedule":
        return DEFAULT_SCHEDULE
    phases = []
    for part in text.lower().split(","):
        method, colon, share = (word.strip() for word in part.partition(":"))
        try:
            phases.append((method.replace("-", "_"), float(share) if colon else 1.0))
        except ValueError:
            phases.append((method, 0.0))
    if not all(method in METHODS and 0 < share < float("inf") for method, share in phases):
        raise InputError(
            f"exploration must be schedule, one of {', '.join(METHODS)}, or several with positive "
            f"shares as in random:1,greedy:3, not {text!r}"
        )
    return tuple(phases)


def greedy(q: Array, free: Array) -> Array:
    return free & (q == jnp.max(jnp.where(free, q, -jnp.inf)))


def mitchell(q: Array, free: Array, log_k: Array) -> Array:
    """Returns k^Q, divided by the largest so that no k overflows."""
    return jnp.where(free, jnp.exp(log_k * (q - jnp.max(jnp.where(free, q, -jnp.inf)))), 0)


def least_visited(visits: Array, free: Array, crowd: Array) -> Array:
    """Favours the moves of fewest visits, when about `crowd` games are in this position at once.

    They all see the same counts, so they spread over the moves that their own visits would bring
    level. A game on its own takes one of the very least visited.
    """
    least = jnp.min(jnp.where(free, visits, jnp.iinfo(visits.dtype).max))
    return jnp.where(free, jnp.maximum(crowd - (visits - least), 0), 0)


def pick(weights: Array, uniform: Array) -> Array:
    """Returns the index that `uniform` picks by the inverse CDF; never one of zero weight.

    Unrolled, it compiles to one vectorised pass over a batch, where `cumsum` is a slow window.
    """
    weights = weights.astype(jnp.float32)
    before = [jnp.float32(0)]
    for weight in weights:
        before.append(before[-1] + weight)
    point, index = uniform * before[-1], jnp.int32(0)
    for line, weight in enumerate(weights):
        index = jnp.where((weight > 0) & (before[line] <= point), line, index)
    return index
