"""Tabular Q-learning against fixed opponents.

The opponent is treated as part of the environment. So a transition goes from one turn of the
learner to the learner's next turn. An opponent forfeits a game by making an illegal move, and that
game is not learned from.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.pytrees import Tree
from qlearn.game import engine
from qlearn.game.board import symmetries
from qlearn.players import pools
from qlearn.players.pools import Pool
from qlearn.table import batching, exploration, layout, q_learning
from qlearn.table.exploration import ExplorationFn
from qlearn.table.layout import QTable, Trajectories
from qlearn.table.settings import Settings


class BatchRandomness(NamedTuple):
    """The random numbers and the seating for a batch of G games.

    Attributes:
        uniform: [L, G] Uniform random numbers for the learner's moves.
        keys: [L, G] Keys for the opponent's moves.
        seat: [G] The learner's seat.
        member: [G] The opponent's index in the pool.
    """

    uniform: Array
    keys: Array
    seat: Array
    member: Array


def learn(settings: Settings, opponents: Pool, table: QTable, key: Array) -> QTable:
    """Like `q_learning.learn`, against `opponents`. The learner starts the even-numbered games."""
    games, uniform = settings.game_numbers(table), q_learning.move_uniforms(settings, key)
    opponent_key = jax.random.fold_in(key, 1)
    member = pools.sample_members(
        opponents, jax.random.fold_in(opponent_key, uniform.size), games.shape
    )
    randomness = BatchRandomness(
        uniform, jax.random.split(opponent_key, uniform.shape), games % 2, member
    )

    def play_in_phase(randomness: BatchRandomness) -> tuple[Array, Array]:
        def play_with(method: str | ExplorationFn, progress: Array) -> tuple[Array, Array]:
            choose = functools.partial(q_learning.choose, settings, method, table, progress)
            return play(settings, opponents, choose, randomness)

        return exploration.switch_phase(settings.exploration, settings.share_done(table), play_with)

    positions, forfeits = batching.play_sharded(settings.axis, play_in_phase, randomness)
    trajectories = learner_transitions(
        settings, *q_learning.remember(settings, positions), randomness.seat
    )
    counted = games < settings.games
    table = table._replace(forfeits=table.forfeits + jnp.sum(forfeits & counted, dtype="i4"))
    counted &= ~forfeits
    return q_learning.update(
        settings, table, trajectories, counted & (trajectories.player == randomness.seat), key
    )


def play(
    settings: Settings,
    opponents: Pool,
    choose: Callable[[Array, Array, Array], Array],
    randomness: BatchRandomness,
) -> tuple[Array, Array]:
    """Plays G games. Returns the positions [L + 1, G], and whether the opponent forfeited [G].

    The learner draws the line choose(games_in_position, position, uniform); see
    `q_learning.choose`. That line is numbered on the canonical form of the position, but the
    opponent sees the real board. `to_real` and `to_canonical` convert between the two numberings.
    """
    board, fold = settings.board, settings.fold
    to_real = jnp.asarray(symmetries(board))
    to_canonical = jnp.asarray(np.argsort(symmetries(board)))

    def one_ply(states: engine.State, ply: Tree) -> tuple[engine.State, tuple[Array, Array]]:
        games_in_position, uniform, keys = ply
        positions = states.lines[0]
        opponents_turn = jnp.asarray(states.current_player != randomness.seat)
        symmetry = layout.symmetry_of(fold, positions)
        learner_lines = jax.vmap(functools.partial(choose, games_in_position))(positions, uniform)
        replies, forfeits = jax.vmap(functools.partial(pools.reply, opponents))(
            randomness.member, states, opponents_turn, keys
        )
        lines = jnp.where(opponents_turn, to_canonical[symmetry, replies], learner_lines)
        states = jax.vmap(functools.partial(engine.step, board))(states, to_real[symmetry, lines])
        return states, (layout.after_line(fold, positions, lines), forfeits)

    start = jax.vmap(lambda _: engine.init(board))(randomness.seat)
    plies: Tree = batching.games_per_position(settings), randomness.uniform, randomness.keys
    moves: tuple[Array, Array] = lax.scan(one_ply, start, plies)[1]
    after, forfeits = moves
    return jnp.pad(after, ((1, 0), (0, 0))), forfeits.any(0)


def learner_transitions(
    settings: Settings, trajectories: Trajectories, lead: Array, seat: Array
) -> Trajectories:
    """Joins transitions, so that each ends at the next turn of the learner in `seat` [G].

    The rewards that the opponent earns in between are subtracted from the learner's reward. `lead`
    [G] is the final score difference for the player who made the last move.
    """
    is_learner = trajectories.player == seat
    trajectories = trajectories._replace(
        reward=jnp.where(is_learner, trajectories.reward, -trajectories.reward),
        sign=jnp.abs(trajectories.sign),
    )
    trajectories = trajectories.with_last_reward(
        settings.result_reward(jnp.where(is_learner[-1], lead, -lead))
    )

    def join_with_later(
        later: Trajectories, ply: tuple[Trajectories, Array]
    ) -> tuple[Trajectories, Trajectories]:
        move, reply_follows = ply
        joined = later._replace(
            player=move.player,
            state=move.state,
            drawn=move.drawn,
            action=move.action,
            reward=move.reward + later.reward,
        )
        move = jax.tree.map(functools.partial(jnp.where, reply_follows), joined, move)
        return move, move

    reply_follows = jnp.pad(~is_learner[1:], ((0, 1), (0, 0)))
    last = jax.tree.map(lambda field: field[-1], trajectories)
    return lax.scan(join_with_later, last, (trajectories, reply_follows), reverse=True)[1]
