"""One training step in one game: computes TD targets for a few moves, and picks the move to play.

A backup is the computation of one move's target, by a one-step lookahead.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from qlearn.network.architectures import Network
from qlearn.network.moves import Rewards, best_value, move


class StepSettings(NamedTuple):
    """The settings that one step needs. `NetworkLearner` documents them."""

    backups: int
    discount: float
    temperature: float
    epsilon: float
    rewards: Rewards


class BackupResult(NamedTuple):
    error: Array  # the mean squared TD error of the backups
    line: Array  # the line to play
    uniform: Array  # an unused uniform random number, for the caller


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
) -> BackupResult:
    """Backs up a few of the `free` lines, and picks one of those lines to play."""
    size, count = len(free), min(settings.backups, len(free))
    uniform = jax.random.uniform(key, (size + count + 2,), jnp.float32, minval=1e-9)
    for_lines, for_move, (explore, spare) = jnp.split(uniform, [size, size + count])

    # All backups but the last are sampled from softmax(Q), with Gumbel noise. The last is a random
    # other line, so that every move keeps being trained.
    perturbed_q = lax.stop_gradient(q) - jnp.log(-jnp.log(for_lines))
    lines, left = [], free
    for n in range(count):
        scores = perturbed_q if n < count - 1 else -for_lines
        lines.append(jnp.argmax(jnp.where(left, scores, -jnp.inf)))
        left &= jnp.arange(size) != lines[-1]
    chosen, real = jnp.stack(lines), jnp.arange(count) < free.sum()
    target_q = targets_of(chosen)
    # Index one line at a time, because the gradient of q[chosen] is slow on a GPU.
    predicted_q = jnp.stack([q[line] for line in lines])
    error = jnp.sum(real * (predicted_q - target_q) ** 2) / count

    noisy = target_q - settings.temperature * jnp.log(-jnp.log(for_move))
    best = jnp.argmax(jnp.where(real, noisy, -jnp.inf))
    return BackupResult(
        error, chosen[jnp.where(explore < settings.epsilon, real.sum() - 1, best)], spare
    )
