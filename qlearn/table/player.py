"""A trained table as a player."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array

from qlearn.game.board import symmetries
from qlearn.players.base import Learned
from qlearn.table.layout import Folding


@dataclasses.dataclass(frozen=True, eq=False)
class TablePlayer(Learned):
    """Draws the line of the highest Q."""

    sums_floats = False

    q: Array  # [rows, L]
    fold: Folding | None = None

    def values(self, drawn: Array) -> Array:
        if self.fold is None:
            return self.q[drawn[0]]
        place = self.fold.place[drawn[0]]
        return self.q[place >> 3, jnp.asarray(np.argsort(symmetries(self.board)))[place & 7]]
