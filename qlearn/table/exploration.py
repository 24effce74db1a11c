"""The exploration methods of tabular Q-learning, and the schedule that switches between them.

Each method returns a weight [L] for each of the L lines. `sample_index` then samples a line in
proportion to the weights, using one uniform random number.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import instantiate, specs
from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import Tree
from qlearn.game.options import EXPLORATION_METHODS


class Situation(NamedTuple):
    """The input of an exploration rule: the current position's data, and the training progress.

    Attributes:
        q: [L] Q(s, ·), for the player to move.
        visits: [L] How often each line has been drawn in this position.
        free: [L] Whether each line can be drawn. The rule's weights on drawn lines are ignored.
        progress: [] The completed fraction of this rule's phase of training, from 0 to 1.
    """

    q: Array
    visits: Array
    free: Array
    progress: Array


ExplorationFn = Callable[[Situation], Array]  # Returns a weight [L] for each line.
# The phases in order. Each phase is a method and its share of the games.
Schedule = tuple[tuple[str | ExplorationFn, float], ...]

DEFAULT_SCHEDULE: Schedule = (
    ("random", 0.1),
    ("least_visited", 0.4),
    ("mitchell", 0.3),
    ("greedy", 0.2),
)


def as_schedule(
    exploration: str | ExplorationFn | Iterable[tuple[str | ExplorationFn, float]],
) -> Schedule:
    """Parses `exploration` into a `Schedule`.

    `exploration` is a single method, the word `schedule` for the default schedule, or several
    methods with their shares, as in `random:1,greedy:3`. A method is a built-in name, a function,
    or a function's import path.
    """
    if isinstance(exploration, str) and exploration.strip().lower() == "schedule":
        return DEFAULT_SCHEDULE
    phases: list[Any] = [(exploration, 1)]
    if isinstance(exploration, str):
        parts = (part.partition(":") for part in exploration.split(","))
        phases = [(method, share if colon else 1) for method, colon, share in parts]
    elif isinstance(exploration, Iterable):
        phases = list(exploration)
    with contextlib.suppress(TypeError, ValueError):
        phases = [(method, float(share)) for method, share in phases]
    if phases and all(
        len(p) == 2 and isinstance(p[1], float) and 0 < p[1] < math.inf for p in phases
    ):
        schedule = tuple((_parse_method(method), share) for method, share in phases)
        if all(method in EXPLORATION_METHODS or callable(method) for method, _ in schedule):
            return schedule
    raise InputError(
        f"exploration must be schedule, one of {', '.join(EXPLORATION_METHODS)}, "
        "a function's import path, or "
        f"several methods with positive shares as in random:1,greedy:3, not {exploration!r}"
    )


def _parse_method(method: str | ExplorationFn) -> str | ExplorationFn:
    if not isinstance(method, str):
        return method
    name = method.strip()
    return (
        instantiate.import_object(name)
        if specs.is_import_path(name)
        else name.lower().replace("-", "_")
    )


def greedy(q: Array, free: Array) -> Array:
    return free & (q == jnp.max(jnp.where(free, q, -jnp.inf)))


def epsilon_greedy(q: Array, free: Array, epsilon: Array) -> Array:
    """Returns the ε-greedy probabilities [L]. Lines that tie for the best Q are equally likely."""
    best = greedy(q, free)
    return epsilon * free / free.sum() + (1 - epsilon) * best / best.sum()


def custom_rule_weights(rule: ExplorationFn, situation: Situation) -> Array:
    """Returns the weights [L] of a user's `rule` on the free lines.

    If no free line has a positive weight, all free lines get equal weights.
    """
    weights = jnp.asarray(rule(situation), jnp.float32)
    if weights.shape != situation.free.shape:
        raise InputError(
            "an exploration rule must return a weight for each line, not an array of shape "
            f"{weights.shape}"
        )
    weights = jnp.where(situation.free & (weights > 0), weights, 0)
    weights = jnp.where(jnp.isinf(weights).any(), jnp.isinf(weights), weights)
    return jnp.where(weights.any(), weights, situation.free)


def mitchell(q: Array, free: Array, log_k: Array) -> Array:
    """Returns the weights k^Q of Mitchell's rule, which is Boltzmann exploration with base k.

    The weights are divided by the largest weight, so that they cannot overflow.
    """
    q = jnp.sign(log_k) * q  # With k below 1, the lowest Q has the largest weight.
    below_best = q - jnp.max(jnp.where(free, q, -jnp.inf))
    return jnp.where(free, jnp.exp(jnp.abs(log_k) * below_best), 0)


def least_visited(visits: Array, free: Array, num_games: Array) -> Array:
    """Returns weights [L] that favour the least visited lines.

    About `num_games` games of the batch are in this position at once, and all see the same visit
    counts. The weights spread these games over several lines, so that the counts become more equal.
    If `num_games` is 1, only the lines with the minimum count have a weight.
    """
    min_visits = jnp.min(jnp.where(free, visits, jnp.iinfo(visits.dtype).max))
    return jnp.where(free, jnp.maximum(num_games - (visits - min_visits), 0), 0)


def sample_index(weights: Array, uniform: Array) -> Array:
    """Samples an index by the inverse CDF at `uniform`. An index of zero weight is never picked.

    The loops are unrolled, so they compile to one vectorised pass over a batch. `cumsum` would
    compile to a slow windowed reduction.
    """
    weights = weights.astype(jnp.float32)
    cumulative = [jnp.float32(0)]
    for weight in weights:
        cumulative.append(cumulative[-1] + weight)
    threshold, index = uniform * cumulative[-1], jnp.int32(0)
    for line, weight in enumerate(weights):
        index = jnp.where((weight > 0) & (cumulative[line] <= threshold), line, index)
    return index


def switch_phase(
    schedule: Any, done: Array, apply: Callable[[str | ExplorationFn, Array], Tree]
) -> Tree:
    """Returns apply(method, progress) for the current phase of the `schedule`.

    `done` is the completed fraction of the run. `progress` is the completed fraction of the phase.
    """
    methods, shares = zip(*as_schedule(schedule), strict=True)
    boundaries = jnp.asarray((np.cumsum([0, *shares]) / sum(shares)).astype(np.float32))
    phase = jnp.sum(done >= boundaries[1:-1])
    progress = (done - boundaries[phase]) / jnp.diff(boundaries)[phase]
    return lax.switch(phase, [functools.partial(apply, method) for method in methods], progress)
