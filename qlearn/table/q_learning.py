"""Q-learning of a table: choose each move, play a game, remember it, and update in reverse.

    Q(s, a) ← Q(s, a) + LR · (target - Q(s, a)),    where by default target = r ± DR · max Q(s′, ·)

A batch of G games is played on a frozen table, and then learned from. With G = 1 that is the
sequential algorithm. A position is a mask of its drawn lines, and L is the number of lines.
`exploration` has the ways to choose, and `targets` the targets. `batching` merges the updates of
games that meet the same move, and `opposed` puts a fixed opponent in place of self-play.
"""

import dataclasses
import functools
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from bluffbox_common import backend, streams
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.errors import InputError
from qlearn.game import engine
from qlearn.game.board import box_sides
from qlearn.players.base import Learned
from qlearn.players.learner import QLearner, check_forfeits, init_arguments
from qlearn.players.pools import Pool
from qlearn.table import batching, exploration, layout, opposed
from qlearn.table.exploration import Rule, Situation
from qlearn.table.layout import Memory, QTable
from qlearn.table.player import TablePlayer
from qlearn.table.settings import Settings
from qlearn.table.targets import TARGETS, Transition

FULL_BATCH = 64  # It fills a CPU's vectors, so that `vmap` does better to go seed by seed.


def choose(
    settings: Settings,
    method: str | Rule,
    table: QTable,
    progress: Array,
    crowd: Array,
    position: Array,
    uniform: Array,
) -> Array:
    """Returns the line that an exploration `method` draws, `progress` of the way into its phase.

    About `crowd` games of the batch are in this position at once, and `uniform` breaks the ties.
    """
    row, drawn = layout.locate(settings.fold, position)
    if method == "random":
        return engine.random_line(settings.board, (drawn,), jnp.uint32(uniform * 2**24) << 8)
    q, visits = table.of_row(row)
    free = engine.free_lines(settings.board, drawn[None])
    if callable(method):
        weights = exploration.own_rule(method, Situation(q, visits, free, progress))
    elif method == "least_visited":
        weights = exploration.least_visited(visits, free, crowd)
    elif method == "mitchell":
        log_k = (1 - progress) * jnp.log(settings.k_start) + progress * jnp.log(settings.k_end)
        weights = exploration.mitchell(q, free, log_k)
    elif method == "epsilon_greedy":
        epsilon = (1 - progress) * settings.epsilon + progress * settings.epsilon_end
        weights = exploration.epsilon_greedy(q, free, epsilon)
    else:
        weights = exploration.greedy(q, free)
    return exploration.pick(weights, uniform)


def play(
    settings: Settings, method: str | Rule, table: QTable, progress: Array, uniform: Array
) -> Array:
    """Plays G games against itself with the random numbers [L, G], and returns their positions.

    Those [L + 1, G] are all that the loop keeps, as anything more would slow it down. With
    symmetries, the board is turned before each move to match its row.
    """

    def one_ply(positions: Array, ply: tuple[Array, Array]) -> tuple[Array, Array]:
        crowd, uniform = ply
        in_one_game = functools.partial(choose, settings, method, table, progress, crowd)
        lines = jax.vmap(in_one_game)(positions, uniform)
        return layout.after_line(settings.fold, positions, lines), positions

    empty = jnp.zeros_like(uniform[0], jnp.uint32)
    full, before = lax.scan(one_ply, empty, (jnp.asarray(batching.crowds(settings)), uniform))
    return jnp.concatenate([before, full[None]])


def remember(settings: Settings, positions: Array) -> tuple[Memory, Array]:
    """Returns each move's state, action, next state and reward, and the last mover's lead [G].

    Only boxes are rewarded here. The reward for the result depends on whose memory it is.
    """
    rows, drawn = layout.locate(settings.fold, positions)
    action = 31 - lax.clz(positions[1:] ^ drawn[:-1]).astype(jnp.int32)  # the bit that is new
    masks = [engine.pack(settings.board, sides)[0] for sides in box_sides(settings.board)]
    complete = sum((positions & mask == mask for mask in masks), jnp.int32(0))
    boxes = complete[1:] - complete[:-1]

    players, lead = [jnp.zeros_like(boxes[0])], jnp.int32(0)
    for won in boxes:  # A player who wins a box moves again.
        players.append(players[-1] ^ (won == 0))
        lead = jnp.where(won > 0, lead + won, -lead)
    goes_on = np.arange(len(boxes))[:, None] < len(boxes) - 1
    memory = Memory(
        player=jnp.stack(players[:-1]),
        state=rows[:-1],
        action=action,
        next_state=rows[1:],
        next_drawn=drawn[1:],
        next_action=jnp.roll(action, -1, 0),
        reward=jnp.float32(settings.box_reward * boxes),
        sign=jnp.float32(goes_on * (2 * (boxes > 0) - 1)),
        side=jnp.zeros_like(action),
    )
    return memory, lead


def update(settings: Settings, table: QTable, memory: Memory, counted: Array) -> QTable:
    """Returns the table after the `counted` games [G] or moves [L, G], from the last move back.

    Every move adds a line, so the plies touch different rows, and going through them backward is
    each game's reverse-chronological update. No work grows with the size of the table.
    """
    chex.assert_shape(list(memory), (settings.board.lines, counted.shape[-1]))
    entries = table.entry(memory.state, memory.action, memory.side)
    visits, rates = batching.rates(table.visits.ravel(), entries, counted, settings.learning_rate)

    def one_ply(q: Array, ply: tuple[Memory, Array, Array]) -> tuple[Array, None]:
        moves, entry, rate = ply
        target = _targets(settings, table._replace(q=q.reshape(table.q.shape)), moves)
        return batching.add(q, entry, rate * (target - engine.at(q, entry))), None

    reverse = settings.order == "reverse"
    q, _ = lax.scan(one_ply, table.q.ravel(), (memory, entries, rates), reverse=reverse)
    return table._replace(q=q.reshape(table.q.shape), visits=visits.reshape(table.q.shape))


def _targets(settings: Settings, table: QTable, moves: Memory) -> Array:
    """Returns the target [G] of each game's move at one ply."""
    transitions = Transition(
        reward=moves.reward,
        discount=jnp.full(len(moves.reward), settings.discount, jnp.float32),
        sign=moves.sign,
        next_q=table.q_of(moves.next_state, moves.side),
        other_q=table.q_of(moves.next_state, 1 - moves.side),
        next_free=engine.free_lines(settings.board, moves.next_drawn[:, None]),
        next_action=moves.next_action,
    )
    target = settings.update if callable(settings.update) else TARGETS[settings.update]
    found = jnp.asarray(jax.vmap(target)(transitions), jnp.float32)
    if found.shape != moves.reward.shape:
        raise InputError(f"a target must be one number, not an array of shape {found.shape[1:]}")
    return found


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class TableLearner(Settings, QLearner):
    """Q-learning of a table, by self-play or against a fixed opponent. It is a `Learner`.

    `init` and `train` work under `jit` and `vmap`, and changing a number does not recompile.
    """

    def init(self, env: Any = None, key: Any = None, start: Learned | None = None) -> QTable:
        """Returns a table of zeros, or of the Q of `start`. It has no use for the `key`.

        Call it as `init(key)` before `train`, or as `init(env, key)` before `step`.
        """
        env, _, start = init_arguments(env, key, start)
        one_table = layout.rows(self.board, self.fold), self.board.lines
        shape = (2, *one_table) if self.update == "double" else one_table
        q = jnp.zeros(shape, jnp.float32)
        if start is not None:
            wanted = self.board, one_table
            if not isinstance(start, TablePlayer) or (start.board, start.q.shape) != wanted:
                raise InputError(
                    f"start must be a table for {self.board} with symmetries={self.symmetries}"
                )
            q += start.q
        forfeits = jnp.int32(0) if self._opponents(env) else None
        return QTable(q, jnp.zeros(shape, jnp.int32), forfeits, batches=jnp.int32(0))

    def step(self, env: Any, state: QTable, key: Array) -> tuple[QTable, dict[str, Array]]:
        """Plays the next batch of games, and learns from it."""
        return self._batch(self._opponents(env), state, key, self.axis), {}

    def agent(self, env: Any, state: QTable) -> Learned:
        """Returns the greedy player of a table, or of the mean of double Q-learning's two."""
        check_forfeits(self._opponents(env), state.forfeits)
        q = state.q.mean(0) if self.update == "double" else state.q
        return TablePlayer(self.board, q, self.fold)

    def player(self, state: QTable) -> Learned:
        """Returns the greedy player of what `train` has learned."""
        return self.agent(None, state)

    def train(
        self,
        state: QTable,
        key: Array,
        start: int = 0,
        stop: int | None = None,
        axis: str | None = None,
    ) -> QTable:
        """Runs batches `start` to `stop`, by default all. With one key, parts add up to the whole.

        Inside `jax.shard_map`, `axis` shares the play among devices that each hold the whole table.
        """
        return self._train(state, key, start, self.batches if stop is None else stop, axis)

    @jit(static="axis", tuning=SMALL_OPERATIONS)
    def _train(self, state: QTable, key: Array, start: int, stop: int, axis: str | None) -> QTable:
        def train(
            learner: TableLearner, state: QTable, key: Array, start: Any, stop: Any
        ) -> QTable:
            def one_batch(number: Array, table: QTable) -> QTable:
                table, batch_key = table._replace(batches=number), streams.child(key, number)
                return TableLearner._batch(learner, opponents, table, batch_key, axis)

            opponents = TableLearner._opponents(learner)
            return lax.fori_loop(jnp.int32(start), jnp.int32(stop), one_batch, state)

        in_turn = self.batch_size >= FULL_BATCH and backend.on_cpu()
        return (sequential_vmap(train) if in_turn else train)(self, state, key, start, stop)

    def _batch(self, opponents: Pool | None, table: QTable, key: Array, axis: str | None) -> QTable:
        games = table.batches * self.batch_size + jnp.arange(self.batch_size)
        counted = games < self.games
        methods, phase, progress = exploration.phase_at(self.exploration, games[0] / self.games)
        moves = jnp.arange(self.board.lines * self.batch_size).reshape(-1, self.batch_size)
        uniform = streams.uniform(key, moves)

        if opponents is None:
            plays = [functools.partial(play, self, method, table, progress) for method in methods]
            positions = batching.shared(axis, functools.partial(lax.switch, phase, plays), uniform)
            memory, lead = remember(self, positions)
            memory = memory.with_last_reward(self.result_reward(lead))
        else:
            draws = opposed.draw(opponents, jax.random.fold_in(key, 1), uniform, games)
            choices = (functools.partial(choose, self, one, table, progress) for one in methods)
            matches = [functools.partial(opposed.play, self, opponents, one) for one in choices]
            positions, forfeits = batching.shared(
                axis, functools.partial(lax.switch, phase, matches), draws
            )
            memory = opposed.own_memory(self, *remember(self, positions), draws.seat)
            table = table._replace(
                forfeits=table.forfeits + jnp.sum(forfeits & counted, dtype="i4")
            )
            counted = counted & ~forfeits & (memory.player == draws.seat)

        if self.update == "double":  # A coin picks the table that each move updates.
            coins = jax.random.bits(jax.random.fold_in(key, 2), memory.side.shape, jnp.uint32)
            memory = memory._replace(side=jnp.int32(coins & 1))
        return update(self, table, memory, counted)._replace(batches=table.batches + 1)
