"""One step of one game in a network's training: targets for a few moves, and the move to play."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from qlearn.network.kinds import Network
from qlearn.network.moves import Rewards, best_value, move


class StepSettings(NamedTuple):
    """The learner's settings of the same names."""

    backups: int
    discount: float
    temperature: float
    epsilon: float
    rewards: Rewards


class Step(NamedTuple):
    error: Array  # squared
    line: Array  # to play
    uniform: Array  # a random number that is left over


def targets(
    settings: StepSettings, network: Network, free: Array, lead: Array, lines: Array
) -> Array:
    """Returns reward ± discount · max Q(s′, ·) for each of `lines` [K] in one position."""

    def target(line: Array) -> Array:
        after = move(network.board, settings.rewards, free, lead, line)
        onward = best_value(network(after.free, after.lead), after.free)
        return after.reward + settings.discount * after.sign * onward

    return jax.vmap(target)(lines)


def step(
    settings: StepSettings, q: Array, free: Array, key: Array, targets_of: Callable[[Array], Array]
) -> Step:
    """Gives targets to a few of the `free` lines, and picks one of those to play."""
    size, count = len(free), min(settings.backups, len(free))
    uniform = jax.random.uniform(key, (size + count + 2,), jnp.float32, minval=1e-9)
    for_lines, for_move, (explore, spare) = jnp.split(uniform, [size, size + count])

    # Most backups go to moves that look good, and the last to any other, so none is forgotten.
    liking = lax.stop_gradient(q) - jnp.log(-jnp.log(for_lines))
    lines, left = [], free
    for n in range(count):
        lines.append(jnp.argmax(jnp.where(left, liking if n < count - 1 else -for_lines, -jnp.inf)))
        left &= jnp.arange(size) != lines[-1]
    chosen, real = jnp.stack(lines), jnp.arange(count) < free.sum()
    wanted = targets_of(chosen)
    found = jnp.stack([q[line] for line in lines])  # The gradient of q[chosen] is slow on a GPU.
    error = jnp.sum(real * (found - wanted) ** 2) / count

    noisy = wanted - settings.temperature * jnp.log(-jnp.log(for_move))
    best = jnp.argmax(jnp.where(real, noisy, -jnp.inf))
    return Step(error, chosen[jnp.where(explore < settings.epsilon, real.sum() - 1, best)], spare)
