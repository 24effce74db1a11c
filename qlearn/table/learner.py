"""`TableLearner`, which runs `q_learning.learn` as a `Learner` on one or more devices."""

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
from qlearn.table import batching, fixed_opponent, layout, q_learning
from qlearn.table.layout import QTable
from qlearn.table.player import TablePlayer
from qlearn.table.settings import Settings

# A batch of this size already fills a CPU's SIMD lanes. From this size on, a `vmap` over seeds is
# faster if it trains the seeds one after another.
MIN_SEQUENTIAL_BATCH = 64


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class TableLearner(Settings, QLearner):
    """A `Learner` for tabular Q-learning, by self-play or against a fixed opponent.

    `init` and `train` work under `jit` and `vmap`. Changing a numeric hyperparameter, such as the
    discount, does not cause recompilation.
    """

    @property
    def moves_per_chunk(self) -> int:  # type: ignore[override]
        """The number of moves in about one second of training."""
        return 2**18 * self.board.lines

    def init(self, env: Any = None, key: Any = None, *, start: Learned | None = None) -> QTable:
        """Returns a table of zeros, or a copy of the Q-values of the player `start`.

        `env` and `key` are not used.
        """
        one_table = layout.rows(self.board, self.fold), self.board.lines
        shape = (2, *one_table) if self.update == "double" else one_table
        q = jnp.zeros(shape, jnp.float32)
        if start is not None:
            expected = self.board, one_table
            if not isinstance(start, TablePlayer) or (start.board, start.q.shape) != expected:
                raise InputError(
                    f"start must be a table for {self.board} with symmetries={self.symmetries}"
                )
            q += start.q
        return QTable(q, jnp.zeros(shape, jnp.int32), forfeits=jnp.int32(0), batches=jnp.int32(0))

    def step(self, env: Any, state: QTable, key: Array) -> tuple[QTable, dict[str, Array]]:
        """Plays the next batch of games and learns from it. Returns the table, and no metrics."""
        if opponents := self._opponents(env):
            return fixed_opponent.learn(self, opponents, state, key), {}
        return q_learning.learn(self, state, key, _play_on_each_device), {}

    def agent(self, env: Any, state: QTable) -> Learned:
        """Returns the table's greedy player. Double Q-learning uses the mean of its two tables."""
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
        """Returns the greedy player for a `state` that `train` returned."""
        return self.agent(None, state)

    def write_files(self, env: Any, state: QTable, folder: Path) -> None:
        """Writes `player.npz`, and the visit counts as `visits.npz`."""
        visits = state.visits.sum(0) if self.update == "double" else state.visits
        storage.save(folder / formats.VISITS.file, formats.VISITS, {}, {"visits": visits})
        super().write_files(env, state, folder)

    @jit(tuning=SMALL_OPERATIONS)
    def _train(self, state: QTable, key: Array, start: Array, stop: Array) -> QTable:
        sequential = self.batch_size >= MIN_SEQUENTIAL_BATCH and backend.on_cpu()
        train = sequential_vmap(TableLearner._steps) if sequential else TableLearner._steps
        return train(self, state._replace(batches=start), key, start, stop)


def _play_on_each_device(settings: Settings, table: QTable, uniform: Array) -> Array:
    play = functools.partial(q_learning.play, settings, table)
    return batching.play_sharded(settings.axis, play, uniform)
