"""Q-learning of a table: play a batch of games, then learn from them."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from bluffbox_common import backend, pytrees
from bluffbox_common.compiling import ONE_LONG_LOOP, jit
from bluffbox_common.errors import InputError
from qlearn.players.base import Learned
from qlearn.players.training import check_forfeits
from qlearn.table import episodes, layout
from qlearn.table.exploration import as_schedule
from qlearn.table.player import TablePlayer
from qlearn.table.settings import Settings
from qlearn.table.targets import TARGETS
from qlearn.table.update import QTable, learn

FULL_BATCH = 64  # It fills a CPU's vectors, so that `vmap` does better to go seed by seed.


@pytrees.register
@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class TableLearner(Settings):
    """Q-learning of a table, by self-play or against a fixed opponent.

    `init` and `train` work under `jit` and `vmap`, and changing a number does not recompile.
    """

    @property
    def batches(self) -> int:
        """The batches of games in the whole run."""
        return -(-self.games // self.batch_size)

    def init(self, key: Array | None = None, start: Learned | None = None) -> QTable:
        """Returns a table of zeros, or of a trained table's Q. It has no use for the `key`."""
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
        return QTable(
            q, jnp.zeros(shape, jnp.int32), None if self.opponent is None else jnp.int32(0)
        )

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
        return self._run(state, key, start, self.batches if stop is None else stop, axis)

    @functools.partial(jit, tuning=ONE_LONG_LOOP, static_argnames="axis")
    def _run(self, state: QTable, key: Array, start: int, stop: int, axis: str | None) -> QTable:
        train = functools.partial(TableLearner._train, axis=axis)
        in_turn = self.batch_size >= FULL_BATCH and backend.on_cpu()
        return (sequential_vmap(train) if in_turn else train)(self, state, key, start, stop)

    def _train(self, state: QTable, key: Array, start: int, stop: int, axis: str | None) -> QTable:
        methods, shares = zip(*as_schedule(self.exploration), strict=True)
        edges = (np.cumsum([0, *shares]) / sum(shares)).astype(np.float32)
        phases = [functools.partial(episodes.play, self, method) for method in methods]
        target = self.update if callable(self.update) else TARGETS[self.update]

        def one_batch(number: Array, table: QTable) -> QTable:
            done = number * self.batch_size / jnp.float32(self.games)
            phase = jnp.sum(done >= edges[1:-1])
            progress = (done - jnp.asarray(edges)[phase]) / jnp.diff(edges)[phase]
            games = number * self.batch_size + jnp.arange(self.batch_size)
            batch_key = jax.random.fold_in(key, number)
            luck = self._luck(batch_key, games)
            played = lax.switch(phase, phases, table, progress, _share(luck, axis))
            positions, forfeits = (
                lax.all_gather(x, axis, axis=x.ndim - 1, tiled=True) if axis else x for x in played
            )

            memory = episodes.remember(self, positions, luck.learner_seat)
            counted = games < self.games
            if table.forfeits is not None:
                table = table._replace(
                    forfeits=table.forfeits + jnp.sum(forfeits & counted, dtype=jnp.int32)
                )
                counted = counted & ~forfeits & (memory.player == luck.learner_seat)
            if self.update == "double":
                coins = jax.random.bits(
                    jax.random.fold_in(batch_key, 2), memory.side.shape, jnp.uint32
                )
                memory = memory._replace(side=jnp.int32(coins & 1))
            return learn(
                self.board,
                table,
                memory,
                counted,
                self.learning_rate,
                self.discount,
                target,
                self.order,
            )

        return lax.fori_loop(start, stop, one_batch, state)

    def player(self, state: QTable) -> Learned:
        """Returns the greedy player of a table, or of the mean of double Q-learning's two."""
        check_forfeits(self.opponent, state.forfeits)
        return TablePlayer(
            self.board, state.q.mean(0) if self.update == "double" else state.q, self.fold
        )

    def _luck(self, key: Array, games: Array) -> episodes.Luck:
        shape = self.board.lines, self.batch_size
        luck = episodes.Luck(jax.random.uniform(key, shape, jnp.float32))
        if self.opponent is None:
            return luck
        return luck._replace(
            keys=jax.random.split(jax.random.fold_in(key, 1), shape), learner_seat=games % 2
        )


def _share(luck: episodes.Luck, axis: str | None) -> episodes.Luck:
    """Returns this device's games."""
    if axis is None:
        return luck
    devices, device = lax.axis_size(axis), lax.axis_index(axis)
    return jax.tree.map(lambda x: x.reshape(*x.shape[:-1], devices, -1)[..., device, :], luck)
