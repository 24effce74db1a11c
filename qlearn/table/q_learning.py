"""Tabular Q-learning: choose moves, play games, record their transitions, and update in reverse.

    Q(s, a) ← Q(s, a) + LR · (target - Q(s, a)),    where by default target = r ± DR · max Q(s′, ·)

LR is the learning rate, and DR is the discount. The sign is + if the same player moves again in s′,
and - if the opponent moves.

The table is fixed while a batch of G games is played, and is updated afterwards. With G = 1, this
is the usual sequential algorithm. A position is a bit mask of its drawn lines, and L is the number
of lines. A ply is one move, so every game has L plies.

The module `exploration` has the methods that choose moves, and `targets` has the TD targets.
`batching` merges updates to the same entry, and `learner` calls `learn` once for each batch.
"""

import functools
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import streams
from bluffbox_common.errors import InputError
from qlearn.game import engine
from qlearn.game.board import box_sides
from qlearn.table import batching, exploration, layout
from qlearn.table.exploration import ExplorationFn, Situation
from qlearn.table.layout import QTable, Trajectories
from qlearn.table.settings import Settings
from qlearn.table.targets import TARGETS, Transition

Play = Callable[[Settings, QTable, Array], Array]  # the signature of `play`


def learn(settings: Settings, table: QTable, key: Array, play_games: Play | None = None) -> QTable:
    """Plays the next batch of self-play games, and returns the updated table."""
    positions = (play_games or play)(settings, table, move_uniforms(settings, key))
    trajectories, lead = remember(settings, positions)
    trajectories = trajectories.with_last_reward(settings.result_reward(lead))
    # The last batch may have more games than the run needs. The extra games are not learned from.
    counted = settings.game_numbers(table) < settings.games
    return update(settings, table, trajectories, counted, key)


def move_uniforms(settings: Settings, key: Array) -> Array:
    """Returns a uniform random number [L, G] for each move of a batch."""
    moves = jnp.arange(settings.board.lines * settings.batch_size)
    return streams.uniform(key, moves.reshape(-1, settings.batch_size))


def choose(
    settings: Settings,
    method: str | ExplorationFn,
    table: QTable,
    progress: Array,
    games_in_position: Array,
    position: Array,
    uniform: Array,
) -> Array:
    """Returns the line that an exploration `method` chooses in one `position`.

    `progress` is the completed fraction of the method's phase. `games_in_position` estimates how
    many games of the batch are in this position. `uniform` is the random number that samples the
    line.
    """
    row, drawn = layout.locate(settings.fold, position)
    if method == "random":
        return engine.random_line(settings.board, (drawn,), jnp.uint32(uniform * 2**24) << 8)
    q, visits = table.of_row(row)
    free = engine.free_lines(settings.board, drawn[None])
    if callable(method):
        weights = exploration.custom_rule_weights(method, Situation(q, visits, free, progress))
    elif method == "least_visited":
        weights = exploration.least_visited(visits, free, games_in_position)
    elif method == "mitchell":
        log_k = (1 - progress) * jnp.log(settings.k_start) + progress * jnp.log(settings.k_end)
        weights = exploration.mitchell(q, free, log_k)
    elif method == "epsilon_greedy":
        epsilon = (1 - progress) * settings.epsilon + progress * settings.epsilon_end
        weights = exploration.epsilon_greedy(q, free, epsilon)
    else:
        weights = exploration.greedy(q, free)
    return exploration.sample_index(weights, uniform)


def play(settings: Settings, table: QTable, uniform: Array) -> Array:
    """Plays G self-play games with the random numbers [L, G], and returns the positions [L + 1, G].

    The loop records only the positions, because recording more would slow it down. With symmetries,
    the position is converted to its canonical form (see `layout`) before each move.
    """

    def play_with(method: str | ExplorationFn, progress: Array) -> Array:
        def one_ply(positions: Array, ply: tuple[Array, Array]) -> tuple[Array, Array]:
            games_in_position, uniform = ply
            in_one_game = functools.partial(
                choose, settings, method, table, progress, games_in_position
            )
            lines = jax.vmap(in_one_game)(positions, uniform)
            return layout.after_line(settings.fold, positions, lines), positions

        empty = jnp.zeros_like(uniform[0], jnp.uint32)
        full, before = lax.scan(
            one_ply, empty, (jnp.asarray(batching.games_per_position(settings)), uniform)
        )
        return jnp.concatenate([before, full[None]])

    return exploration.switch_phase(settings.exploration, settings.share_done(table), play_with)


def remember(settings: Settings, positions: Array) -> tuple[Trajectories, Array]:
    """Reconstructs the transitions from the `positions` [L + 1, G].

    The rewards here count only boxes. The caller adds the reward for a win, a loss or a tie,
    because it decides whose result is rewarded. In self-play, that is the last mover's.

    Returns:
        The `Trajectories`, and the final lead [G]: the last mover's boxes minus the other player's.
    """
    rows, drawn = layout.locate(settings.fold, positions)
    action = 31 - lax.clz(positions[1:] ^ drawn[:-1]).astype(jnp.int32)  # the new bit's index
    masks = [engine.pack_lines(settings.board, sides)[0] for sides in box_sides(settings.board)]
    complete = sum((positions & mask == mask for mask in masks), jnp.int32(0))
    boxes = complete[1:] - complete[:-1]

    players, lead = [jnp.zeros_like(boxes[0])], jnp.int32(0)
    for won in boxes:  # A player who wins a box moves again.
        players.append(players[-1] ^ (won == 0))
        lead = jnp.where(won > 0, lead + won, -lead)
    continues = np.arange(len(boxes))[:, None] < len(boxes) - 1
    trajectories = Trajectories(
        player=jnp.stack(players[:-1]),
        state=rows[:-1],
        drawn=drawn[:-1],
        action=action,
        next_state=rows[1:],
        next_drawn=drawn[1:],
        next_action=jnp.roll(action, -1, 0),
        reward=jnp.float32(settings.box_reward * boxes),
        sign=jnp.float32(continues * (2 * (boxes > 0) - 1)),
        table_index=jnp.zeros_like(action),
    )
    return trajectories, lead


def update(
    settings: Settings, table: QTable, trajectories: Trajectories, counted: Array, key: Array
) -> QTable:
    """Returns the table after the Q-updates for `trajectories`.

    `counted` is a mask of the games [G], or of the moves [L, G], to learn from.

    Every move adds a line, so different plies update different rows. A backward scan over the
    plies, which is the default, therefore updates each game in reverse chronological order. The
    cost does not grow with the size of the table.
    """
    chex.assert_shape(list(trajectories), (settings.board.lines, counted.shape[-1]))
    if settings.update == "double":  # A random bit picks the table that each move updates.
        random_bits = jax.random.bits(
            jax.random.fold_in(key, 2), trajectories.table_index.shape, jnp.uint32
        )
        trajectories = trajectories._replace(table_index=jnp.int32(random_bits & 1))
    entries = table.entry(trajectories.state, trajectories.action, trajectories.table_index)
    counted, rate = jnp.broadcast_to(counted, entries.shape), settings.learning_rate
    visits, earlier_visits, hits = batching.count_visits(table.visits.ravel(), entries, counted)
    target = settings.update if callable(settings.update) else TARGETS[settings.update]
    # With a constant rate, all step sizes are computed before the loop, which is faster.
    sizes = None if callable(rate) else counted * batching.step_sizes(rate, hits)

    def one_ply(q: Array, ply: tuple[Any, ...]) -> tuple[Array, None]:
        moves, entry, is_counted, earlier_visits, hits, size = ply
        current_table = table._replace(q=q.reshape(table.q.shape))
        transitions = _transitions(
            settings, current_table, moves, engine.gather(q, entry), earlier_visits
        )
        error = _map_over_games("a target", target, transitions) - transitions.q
        if callable(rate):
            rates = _map_over_games("a learning rate", rate, transitions, error)
            # A rate outside [0, 1] becomes NaN, which `TableLearner.agent` reports as an error.
            rates = jnp.where((rates >= 0) & (rates <= 1), rates, jnp.nan)
            size = batching.weighted_step_sizes(jnp.where(is_counted, rates, 0), entry, hits)
        return batching.add(q, entry, size * error), None

    plies = trajectories, entries, counted, earlier_visits, hits, sizes
    q, _ = lax.scan(one_ply, table.q.ravel(), plies, reverse=settings.order == "reverse")
    q, visits = q.reshape(table.q.shape), visits.reshape(table.q.shape)
    return table._replace(q=q, visits=visits, batches=table.batches + 1)


def _transitions(
    settings: Settings, table: QTable, moves: Trajectories, q: Array, visits: Array
) -> Transition:
    """Returns the `Transition`s [G] of one ply. `q` and `visits` belong to the moves' entries."""
    return Transition(
        reward=moves.reward,
        discount=jnp.full(len(moves.reward), settings.discount, jnp.float32),
        sign=moves.sign,
        next_q=table.q_of(moves.next_state, moves.table_index),
        other_q=table.q_of(moves.next_state, 1 - moves.table_index),
        next_free=engine.free_lines(settings.board, moves.next_drawn[:, None]),
        next_action=moves.next_action,
        q=q,
        visits=visits,
        free=engine.free_lines(settings.board, moves.drawn[:, None]),
        action=moves.action,
    )


def _map_over_games(name: str, function: Callable[..., Array], *arguments: Any) -> Array:
    """Maps a function of one move over the G games, and checks that it returns a scalar.

    The function may be a user's. `name` describes its result in the error message.
    """
    result = jnp.asarray(jax.vmap(function)(*arguments), jnp.float32)
    if result.ndim != 1:
        raise InputError(f"{name} must be one number, not an array of shape {result.shape[1:]}")
    return result
