"""A trained network as a player."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.pytrees import static
from qlearn.core import game
from qlearn.core.board import symmetries
from qlearn.network.model import QNetwork
from qlearn.network.search import search
from qlearn.players.base import Learned


@pytrees.register
@dataclasses.dataclass(frozen=True, eq=False)
class NetworkPlayer(Learned):
    """Draws the line of the highest Q, or searches first if it has `simulations`."""

    sums_floats: ClassVar[bool] = True

    network: QNetwork
    simulations: int = static(0)

    @property
    def searches(self) -> bool:
        return self.simulations > 0

    def values(self, drawn: Array) -> Array:
        """Returns Q [L], averaged over the board's symmetries."""
        views = symmetries(self.board)
        seen = jax.vmap(self.network)(game.free_lines(self.board, drawn)[views])
        return jnp.take_along_axis(seen, np.argsort(views), 1).mean(0)

    def act(self, state: game.State, key: Array) -> Array:
        if self.simulations:
            return search(self.board, self.values, state.drawn, self.simulations)
        return super().act(state, key)
