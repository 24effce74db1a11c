"""Self-play Q-learning of a network, as one compiled loop.

A batch of games runs side by side, each at a different stage, and a finished game starts again.
Every step makes one move in each and one gradient step on the positions that they were in. The
data is always fresh and spans the whole game, so there is no replay buffer or target network.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from bluffbox_common.pytrees import static
from qlearn.core.board import Board, box_sides, symmetries
from qlearn.network.model import QNetwork, best_value, turn_sign


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """What a training run depends on, beside its key. Changing a float does not recompile.

    Attributes:
        games: The length of the run, over which the learning rate falls to zero.
        batch_size: The games that run side by side.
        backups: The moves that get a target in each position, drawn mostly from the best.
        temperature: The noise, in boxes, on the choice of the move to play among those.
        epsilon: The chance of playing a random move instead.
    """

    board: Board = static()
    games: int = static()
    batch_size: int = static()
    width: int = static()
    depth: int = static()
    backups: int = static()
    learning_rate: float
    discount: float
    temperature: float
    epsilon: float


class Learner(NamedTuple):
    network: QNetwork
    optimiser: optax.OptState
    free: Array  # [batch, L] the games under way
    loss: Array  # [] a running mean of the squared error


@jax.jit
def init(settings: Settings, key: Array) -> Learner:
    board = settings.board
    network_key, order_key = jax.random.split(key)
    network = QNetwork(board, settings.width, settings.depth, network_key)
    order = jnp.argsort(jax.random.uniform(order_key, (settings.batch_size, board.lines)))
    free = order >= jnp.arange(settings.batch_size)[:, None] % board.lines
    return Learner(network, _optimiser(settings).init(network), free, jnp.float32(0))


def targets(network: QNetwork, free: Array, lines: Array, discount: float) -> Array:
    """Returns boxes won ± discount · max Q(s′, ·) for each of `lines` [K] in one position."""

    def target(line: Array) -> Array:
        after = free & (jnp.arange(len(free)) != line)
        boxes = _complete(network.board, after) - _complete(network.board, free)
        return boxes + discount * turn_sign(boxes, ~after.any()) * best_value(network(after), after)

    return jax.vmap(target)(lines)


@functools.partial(jax.jit, static_argnames="axis")
def train(
    settings: Settings, learner: Learner, key: Array, start: int, stop: int, axis: str | None = None
) -> Learner:
    """Runs batches `start` to `stop`. A batch is L steps, in which each slot ends one game.

    Inside `jax.shard_map`, `axis` shares the games among devices that each hold all the learner.
    """
    board, optimiser = settings.board, _optimiser(settings)
    share = settings.batch_size // (lax.axis_size(axis) if axis else 1)
    slots = jnp.arange(share) + (share * lax.axis_index(axis) if axis else 0)

    def one_step(number: Array, learner: Learner) -> Learner:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(key, number), slots)

        def loss_of(network: QNetwork) -> tuple[Array, Array]:
            errors, free = jax.vmap(functools.partial(_play, settings, network))(learner.free, keys)
            return errors.mean(), free

        (loss, free), gradient = jax.value_and_grad(loss_of, has_aux=True)(learner.network)
        if axis:
            loss, gradient = lax.pmean((loss, gradient), axis)
        updates, state = optimiser.update(gradient, learner.optimiser, learner.network)
        network = optax.apply_updates(learner.network, updates)
        return Learner(network, state, free, 0.99 * learner.loss + 0.01 * loss)

    learner = learner._replace(free=learner.free[slots])
    learner = lax.fori_loop(start * board.lines, stop * board.lines, one_step, learner)
    return (
        learner._replace(free=lax.all_gather(learner.free, axis, tiled=True)) if axis else learner
    )


def _play(settings: Settings, network: QNetwork, free: Array, key: Array) -> tuple[Array, Array]:
    """Returns the squared error in one position, and the position that follows it."""
    board, count = settings.board, min(settings.backups, settings.board.lines)
    uniform = jax.random.uniform(key, (board.lines + count + 2,), jnp.float32, minval=1e-9)
    for_lines, for_move, (explore, turn) = jnp.split(uniform, [board.lines, board.lines + count])
    q = network(free)

    # Most backups go to moves that look good, and the last to any other, so none is forgotten.
    liking = lax.stop_gradient(q) - jnp.log(-jnp.log(for_lines))
    lines, left = [], free
    for n in range(count):
        lines.append(jnp.argmax(jnp.where(left, liking if n < count - 1 else -for_lines, -jnp.inf)))
        left &= jnp.arange(board.lines) != lines[-1]
    chosen, real = jnp.stack(lines), jnp.arange(count) < free.sum()
    wanted = targets(lax.stop_gradient(network), free, chosen, settings.discount)
    found = jnp.stack([q[line] for line in lines])  # The gradient of q[chosen] is slow on a GPU.
    error = jnp.sum(real * (found - wanted) ** 2) / count

    noisy = wanted - settings.temperature * jnp.log(-jnp.log(for_move))
    best = jnp.argmax(jnp.where(real, noisy, -jnp.inf))
    line = chosen[jnp.where(explore < settings.epsilon, real.sum() - 1, best)]
    free &= jnp.arange(board.lines) != line
    # Turning the board at random keeps one step's inputs from resembling the last one's.
    views = jnp.asarray(symmetries(board))
    return error, free[views[(turn * len(views)).astype(jnp.int32)]] | ~free.any()


def _complete(board: Board, free: Array) -> Array:
    return jnp.sum(~free[box_sides(board)].any(1))


def _optimiser(settings: Settings) -> optax.GradientTransformation:
    steps = -(-settings.games // settings.batch_size) * settings.board.lines
    warmup = min(steps // 10, 300)
    shape = optax.warmup_cosine_decay_schedule(0, 1, warmup, steps)
    adam = optax.adamw(lambda step: settings.learning_rate * shape(step), weight_decay=0.02)
    return optax.chain(optax.clip_by_global_norm(5.0), adam)
