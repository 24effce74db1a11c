"""One step of one game in a network's training: targets for a few moves, and the move to play."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from qlearn.core import game
from qlearn.core.board import symmetries
from qlearn.network.kinds import Network
from qlearn.network.moves import Rewards, best_value, move
from qlearn.players.base import Player
from qlearn.players.training import reply

HEAD_START = 0.25  # the most, as a share of the lines


class Habits(NamedTuple):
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


def targets(habits: Habits, network: Network, free: Array, lead: Array, lines: Array) -> Array:
    """Returns reward ± discount · max Q(s′, ·) for each of `lines` [K] in one position."""

    def target(line: Array) -> Array:
        after = move(network.board, habits.rewards, free, lead, line)
        onward = best_value(network(after.free, after.lead), after.free)
        return after.reward + habits.discount * after.sign * onward

    return jax.vmap(target)(lines)


def self_play(
    habits: Habits, frozen: Network, q: Array, free: Array, lead: Array, key: Array
) -> tuple[Array, Array, Array]:
    """Returns the squared error of `q` in one position, and the free lines and lead that follow."""
    board = frozen.board
    step = _step(habits, q, free, key, functools.partial(targets, habits, frozen, free, lead))
    free, lead, _, _ = move(board, habits.rewards, free, lead, step.line)
    over = ~free.any()
    if frozen.model == "graph":  # A new game starts with some lines drawn at random.
        chances = jax.random.uniform(jax.random.fold_in(key, 0), free.shape, jnp.float32)
        free = jnp.where(
            over, chances >= jnp.minimum(HEAD_START * step.uniform, chances.max()), free
        )
    else:  # Turning the board at random keeps one step's inputs from resembling the last one's.
        views = jnp.asarray(symmetries(board))
        free = free[views[(step.uniform * len(views)).astype(jnp.int32)]] | over
    return step.error, free, lead * ~over


def against(
    opponent: Player, habits: Habits, frozen: Network, q: Array, state: game.State, key: Array
) -> tuple[Array, game.State, Array]:
    """The same, where the player to move learns: a move leads to its own next turn.

    It also returns the opponent's forfeits.
    """
    board, seat = frozen.board, state.current_player
    step_key, target_key, reply_key = jax.random.split(key, 3)

    def target(line: Array) -> Array:
        after, _ = _replies(opponent, game.step(board, state, line), seat, target_key)
        free, lead = after.legal_action_mask, after.scores[seat] - after.scores[1 - seat]
        reward = habits.rewards.of(lead - game.lead(state), after.terminated, lead)
        return reward + habits.discount * best_value(frozen(free, lead), free)

    step = _step(habits, q, state.legal_action_mask, step_key, jax.vmap(target))
    after, forfeits = _replies(opponent, game.step(board, state, step.line), seat, reply_key)
    new_seat = jnp.where(after.terminated, jnp.int32(step.uniform < 0.5), seat)
    after = pytrees.where(after.terminated, game.init(board), after)
    after, more_forfeits = _replies(opponent, after, new_seat, step_key)
    return step.error, after, forfeits + more_forfeits


def _step(
    habits: Habits, q: Array, free: Array, key: Array, targets_of: Callable[[Array], Array]
) -> Step:
    size, count = len(free), min(habits.backups, len(free))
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

    noisy = wanted - habits.temperature * jnp.log(-jnp.log(for_move))
    best = jnp.argmax(jnp.where(real, noisy, -jnp.inf))
    return Step(error, chosen[jnp.where(explore < habits.epsilon, real.sum() - 1, best)], spare)


def _replies(
    opponent: Player, state: game.State, seat: Array, key: Array
) -> tuple[game.State, Array]:
    """Lets the opponent move until it is `seat`'s turn, and counts its forfeits."""

    def due(carry: tuple[game.State, Array]) -> Array:
        return ~carry[0].terminated & (carry[0].current_player != seat)

    def one_move(carry: tuple[game.State, Array]) -> tuple[game.State, Array]:
        state, forfeits = carry
        turn_key = jax.random.fold_in(key, state.legal_action_mask.sum())
        line, forfeit = reply(opponent, state, due(carry), turn_key)
        return game.step(opponent.board, state, line), forfeits + forfeit

    return lax.while_loop(due, one_move, (state, jnp.int32(0)))
