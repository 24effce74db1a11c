"""The strongest player that needs no training: shipped weights, search, and the solver."""

import dataclasses
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.callbacks import ask_host
from qlearn.game import engine
from qlearn.game.board import Board
from qlearn.network.player import NetworkPlayer
from qlearn.players.opponents import ChainsPlayer

WEIGHTS = Path(__file__).with_name("expert.npz")
MOST_BOXES = 49  # On a larger board the network, trained on 25, is weaker than chains.
NODES = 600_000  # for a move. A budget in seconds would make its games depend on the machine.


@dataclasses.dataclass(frozen=True, eq=False)
class Expert(NetworkPlayer):
    """Offers the solver its network's lines, best first, and plays the one that it picks."""

    is_slow = True

    def act(self, state: engine.State, key: Array) -> Array:
        lead = engine.lead(state)
        liking = self.values_at(state.drawn, lead)
        if self.board.boxes > MOST_BOXES:
            first = ChainsPlayer(self.board).act(state, jax.random.key(0))
        else:
            first = super().act(state, key)
        free, checked = state.legal_action_mask, functools.partial(_checked, self.board)
        return ask_host(checked, free, free, liking.at[first].set(jnp.inf), lead)


def _checked(
    board: Board, rows: np.ndarray, free: np.ndarray, liking: np.ndarray, leads: np.ndarray
) -> list[int]:
    from qlearn.solver.endgame import best_line  # Numba is slow to import.

    def line(row: int) -> int:
        order = np.argsort(-liking[row], kind="stable")
        liked = (order[free[row, order]] + 1).tolist()
        return best_line(board, liked, int(leads[row]), NODES) - 1

    return list(map(line, rows))
