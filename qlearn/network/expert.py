"""The strongest player that needs no training: a shipped network, tree search and the solver."""

import dataclasses
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.callbacks import action_from_host
from qlearn.game import engine
from qlearn.game.board import Board
from qlearn.network.player import NetworkPlayer
from qlearn.players.opponents import ChainsPlayer

WEIGHTS = Path(__file__).with_name("expert.npz")
# The network was trained on 25 boxes. Above MAX_NETWORK_BOXES boxes it is weaker than the player
# `chains`, so that player chooses the first line to check.
MAX_NETWORK_BOXES = 49
# The solver's budget of search nodes for one move. A budget in seconds would make games depend on
# the machine.
NODE_BUDGET = 600_000


@dataclasses.dataclass(frozen=True, eq=False)
class Expert(NetworkPlayer):
    """Ranks the free lines with its network. The solver checks them in that order, and chooses."""

    is_slow = True

    def act(self, state: engine.State, key: Array) -> Array:
        lead = engine.lead(state)
        preference = self.values_at(state.drawn, lead)
        if self.board.boxes > MAX_NETWORK_BOXES:
            first_choice = ChainsPlayer(self.board).act(state, jax.random.key(0))
        else:
            first_choice = super().act(state, key)
        free, ask_solver = state.legal_action_mask, functools.partial(_solver_choices, self.board)
        return action_from_host(
            ask_solver, free, free, preference.at[first_choice].set(jnp.inf), lead
        )


def _solver_choices(
    board: Board, rows: np.ndarray, free: np.ndarray, preference: np.ndarray, leads: np.ndarray
) -> list[int]:
    from qlearn.solver.endgame import best_line  # Numba is slow to import.

    def line(row: int) -> int:
        order = np.argsort(-preference[row], kind="stable")
        ranked = (order[free[row, order]] + 1).tolist()
        return best_line(board, ranked, int(leads[row]), NODE_BUDGET) - 1

    return list(map(line, rows))
