"""`TableLearner`: the loop of `q_learning` as a `Learner`, on one device or several."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap

from bluffbox_common import backend, formats, storage
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.errors import InputError
from qlearn.players.base import Learned
from qlearn.players.learner import QLearner
from qlearn.table import batching, layout, opposed, q_learning
from qlearn.table.layout import QTable
from qlearn.table.player import TablePlayer
from qlearn.table.settings import Settings

FULL_BATCH = 64  # It fills a CPU's vectors, so that `vmap` does better to go seed by seed.


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class TableLearner(Settings, QLearner):
    """Q-learning of a table, by self-play or against a fixed opponent. It is a `Learner`.

    `init` and `train` work under `jit` and `vmap`, and changing a number does not recompile.
    """

    @property
    def moves_per_chunk(self) -> int:  # type: ignore[override]
        """About a second of its work."""
        return 2**18 * self.board.lines

    def init(self, env: Any = None, key: Any = None, *, start: Learned | None = None) -> QTable:
        """Returns a table of zeros, or of the Q of `start`. It needs neither `env` nor `key`."""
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
        return QTable(q, jnp.zeros(shape, jnp.int32), forfeits=jnp.int32(0), batches=jnp.int32(0))

    def step(self, env: Any, state: QTable, key: Array) -> tuple[QTable, dict[str, Array]]:
        """Plays the next batch of games, and learns from it."""
        if opponents := self._opponents(env):
            return opposed.learn(self, opponents, state, key), {}
        return q_learning.learn(self, state, key, _play_on_each_device), {}

    def agent(self, env: Any, state: QTable) -> Learned:
        """Returns the greedy player of a table, or of the mean of double Q-learning's two."""
        self._check_forfeits(env, state.forfeits)
        if (
            callable(self.learning_rate)
            and not backend.is_tracer(state.q)
            and jnp.isnan(state.q).any()
        ):
            raise InputError(
                "the table holds NaN; check that the learning rate is always from 0 to 1"
            )
        q = state.q.mean(0) if self.update == "double" else state.q
        return TablePlayer(self.board, q, self.fold)

    def player(self, state: QTable) -> Learned:
        """Returns the greedy player of what `train` has learned."""
        return self.agent(None, state)

    def write_files(self, env: Any, state: QTable, folder: Path) -> None:
        """Writes `player.npz`, and the visit counts as `visits.npz`."""
        visits = state.visits.sum(0) if self.update == "double" else state.visits
        storage.save(folder / formats.VISITS.file, formats.VISITS, {}, {"visits": visits})
        super().write_files(env, state, folder)

    @jit(tuning=SMALL_OPERATIONS)
    def _train(self, state: QTable, key: Array, start: Array, stop: Array) -> QTable:
        in_turn = self.batch_size >= FULL_BATCH and backend.on_cpu()
        train = sequential_vmap(TableLearner._steps) if in_turn else TableLearner._steps
        return train(self, state._replace(batches=start), key, start, stop)


def _play_on_each_device(settings: Settings, table: QTable, uniform: Array) -> Array:
    play = functools.partial(q_learning.play, settings, table)
    return batching.shared(settings.axis, play, uniform)
