"""The player that acts on a trained Q-network."""

import dataclasses
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import formats, pytrees, storage
from bluffbox_common.pytrees import static
from qlearn.game import engine
from qlearn.game.board import symmetries
from qlearn.network.architectures import Network, architecture_of
from qlearn.network.moves import Rewards
from qlearn.network.search import search
from qlearn.players.base import Learned


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkPlayer(Learned):
    """Draws the line with the highest Q, or runs a tree search if `simulations` is above 0."""

    network: Network
    simulations: int = static(0)
    rewards: Rewards = dataclasses.field(default_factory=Rewards)  # the rewards used in training

    @property
    def searches(self) -> bool:
        return self.simulations > 0

    @property
    def sees_score(self) -> bool:
        return self.network.model == "graph"

    def values(self, drawn: Array) -> Array:
        """Returns Q [L] assuming that the scores are equal."""
        return self.values_at(drawn, jnp.int32(0))

    def values_at(self, drawn: Array, lead: Array) -> Array:
        return self._q(engine.free_lines(self.board, drawn), lead)

    def act(self, state: engine.State, key: Array) -> Array:
        if not self.simulations:
            return super().act(state, key)
        root = engine.free_lines(self.board, state.drawn), engine.lead(state)
        return search(self.board, self.rewards, self._q, root, self.simulations)

    def save(self, path: Path) -> None:
        header = {"board": str(self.board), "learner": "network", **architecture_of(self.network)}
        header |= {f"{name}_reward": float(x) for name, x in self.rewards._asdict().items()}
        storage.save(path, formats.PLAYER, header, pytrees.named_leaves(self.network))

    def _q(self, free: Array, lead: Array) -> Array:
        """Returns Q [L]. A perceptron's values are averaged over the board's symmetries."""
        if self.network.model == "graph":
            return self.network(free, lead)
        permutations = symmetries(self.board)
        by_symmetry = jax.vmap(self.network)(free[permutations])
        return jnp.take_along_axis(by_symmetry, np.argsort(permutations), 1).mean(0)
