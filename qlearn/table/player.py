"""The player that acts greedily on a trained Q-table."""

import dataclasses
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import formats, storage
from qlearn.game.board import symmetries
from qlearn.players.base import Learned
from qlearn.table.layout import Folding


@dataclasses.dataclass(frozen=True, eq=False)
class TablePlayer(Learned):
    """Draws the free line with the highest Q. `fold` is set if symmetric positions share a row."""

    sums_floats = False

    q: Array  # [rows, L]
    fold: Folding | None = None

    def values(self, drawn: Array) -> Array:
        if self.fold is None:
            return self.q[drawn[0]]
        place = self.fold.place[drawn[0]]
        return self.q[place >> 3, jnp.asarray(np.argsort(symmetries(self.board)))[place & 7]]

    def save(self, path: Path) -> None:
        header = {"board": str(self.board), "learner": "table", "symmetries": self.fold is not None}
        storage.save(path, formats.PLAYER, header, {"q": self.q})
