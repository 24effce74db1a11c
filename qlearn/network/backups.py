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
        next_value = best_value(network(after.free, after.lead), after.free)
        return after.reward + settings.discount * after.sign * next_value

    return jax.vmap(target)(lines)


def step(
    settings: StepSettings, q: Array, free: Array, key: Array, targets_of: Callable[[Array], Array]
) -> BackupResult:
    """Backs up a few of the `free` lines, and picks one of those lines to play."""
    num_lines, num_backups = len(free), min(settings.backups, len(free))
    uniform = jax.random.uniform(key, (num_lines + num_backups + 2,), jnp.float32, minval=1e-9)
    line_uniforms, move_uniforms, (explore, spare) = jnp.split(
        uniform, [num_lines, num_lines + num_backups]
    )

    # All lines but the last are sampled from softmax(Q) without replacement, by the Gumbel-max
    # trick. The last is a uniformly random other line, so that every move keeps being trained.
    perturbed_q = lax.stop_gradient(q) - jnp.log(-jnp.log(line_uniforms))
    lines, remaining = [], free
    for n in range(num_backups):
        scores = perturbed_q if n < num_backups - 1 else -line_uniforms
        lines.append(jnp.argmax(jnp.where(remaining, scores, -jnp.inf)))
        remaining &= jnp.arange(num_lines) != lines[-1]
    chosen, is_valid = jnp.stack(lines), jnp.arange(num_backups) < free.sum()
    target_q = targets_of(chosen)
    # Index one line at a time, because the gradient of q[chosen] is slow on a GPU.
    predicted_q = jnp.stack([q[line] for line in lines])
    error = jnp.sum(is_valid * (predicted_q - target_q) ** 2) / num_backups

    # The line to play is sampled from a softmax of the targets. With probability epsilon, it is the
    # last line that was backed up instead.
    perturbed_targets = target_q - settings.temperature * jnp.log(-jnp.log(move_uniforms))
    best = jnp.argmax(jnp.where(is_valid, perturbed_targets, -jnp.inf))
    return BackupResult(
        error, chosen[jnp.where(explore < settings.epsilon, is_valid.sum() - 1, best)], spare
    )
