"""The table learner, as `boxes_train` drives it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments import boxes_train
from experiments.boxes import judging
from experiments.boxes.defaults import values_for
from experiments.runs import compiling, devices
from qlearn.table import layout, learner
from qlearn.table.exploration import parse_schedule
from qlearn.table.player import TablePlayer
from qlearn.table.update import QTable


class TableTraining:
    def __init__(self, config: boxes_train.Config):
        schedule = parse_schedule(config.exploration or "")
        self.settings = learner.Settings(schedule=schedule, **values_for(config, learner.Settings))
        self.config, self.board = config, self.settings.board
        self.fold = layout.folding(self.board) if config.symmetries else None
        self.games_per_chunk = 2**18
        self.small = 2**self.board.lines <= judging.QUICK_POSITIONS
        self.measures = ["optimal_move_rate", "state_coverage"]
        self.measures += ["worst_case_first", "worst_case_second"] * self.small

    def start(self) -> QTable:
        return learner.init(self.board, self.fold)

    def advance(self, table: QTable, start: int, stop: int) -> QTable:
        train = devices.in_step(_train, self.config.devices, compiling.BIT_OPERATIONS)
        return train(table, self.settings, self.fold, np.uint32(self.config.seed), start, stop)

    def player(self, table: QTable) -> TablePlayer:
        return TablePlayer(self.board, table.q, self.fold)

    def measure(self, table: QTable) -> list[float]:
        player = self.player(table)
        rate = judging.optimal_move_rate(player, judging.QUICK_POSITIONS)
        margins = judging.worst_case_margins(player) if self.small else ()
        return [rate, self.facts(table)["state_coverage"], *margins]

    def facts(self, table: QTable) -> dict[str, Any]:
        """Coverage is the share of the rows, all but the full board, in which it has moved."""
        return {"state_coverage": int(_visited(table.visits)) / (len(table.visits) - 1)}


def _train(
    table: QTable, settings: learner.Settings, fold: Any, seed: Any, *span: int, axis: str | None
) -> QTable:
    return learner.train(settings, table, fold, jax.random.key(seed), *span, axis=axis)


@jax.jit
def _visited(visits: jax.Array) -> jax.Array:
    return jnp.sum(visits.max(1) > 0)
