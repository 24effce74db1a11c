"""Runs qlearn's players in OpenSpiel's `dots_and_boxes`, which numbers its actions the same way."""

import pyspiel

from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_seed
from qlearn.game.board import Board
from qlearn.players.base import Player


def load_game(board: Board) -> pyspiel.Game:
    """Returns OpenSpiel's game on `board`. Its actions have the same numbers as qlearn's."""
    return pyspiel.load_game("dots_and_boxes", {"num_rows": board.rows, "num_cols": board.columns})


class Bot(pyspiel.Bot):
    """Wraps a `Player` as a `pyspiel.Bot` that can play in either seat."""

    def __init__(self, player: Player, seed: int = 0):
        pyspiel.Bot.__init__(self)
        self._player, self._seed = player, as_seed(seed)

    def restart_at(self, state: pyspiel.State) -> None:
        """Does nothing, because the bot keeps no game state between moves."""

    def step(self, state: pyspiel.State) -> int:
        """Returns the player's action in `state`."""
        parameters, board = state.get_game().get_parameters(), self._player.board
        if (parameters.get("num_rows"), parameters.get("num_cols")) != (board.rows, board.columns):
            raise InputError(f"this bot plays dots_and_boxes on {board}, not {state.get_game()}")
        self._seed = (1664525 * self._seed + 1013904223) % 2**32  # A new seed for every move.
        # A state that was built from a string has drawn lines that are not in its history.
        unlisted = set(range(board.lines)) - set(state.legal_actions()) - set(state.history())
        lines = [action + 1 for action in (*sorted(unlisted), *state.history())]
        return self._player.choose(lines, self._seed) - 1
