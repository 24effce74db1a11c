"""Dots and Boxes as a PettingZoo AEC environment."""

import numpy as np

from bluffbox_common.errors import InputError
from bluffbox_common.pettingzoo import EngineEnv
from qlearn.game import engine
from qlearn.game.board import Board
from qlearn.game.notation import as_board
from qlearn.players.base import replay


class DotsAndBoxes(EngineEnv):
    """Dots and Boxes as a PettingZoo AEC environment.

    An action is a line, counted from 0. A line that is not free raises an `InputError`. An
    observation is an int8 vector: 1 for each drawn line and 0 for each free line, then the
    observer's score, and then the other player's score.
    """

    metadata = {"name": "dots_and_boxes_v0", "render_modes": ["ansi"], "is_parallelizable": False}  # noqa: RUF012

    def __init__(self, board: Board | str | None = None, render_mode: str | None = None):
        self.board = board = as_board(board or Board())
        super().__init__(2, board.lines, board.lines + 2, board.boxes, render_mode)

    def render(self) -> str:
        """Returns one line of text with the lines drawn so far, and the scores."""
        return f"lines {self._lines}, boxes {self._state.scores.tolist()}"

    def _start(self, seed: int | None) -> engine.State:
        self._lines: list[int] = []
        return replay(self.board, self._lines)

    def _next_state(self, action: int) -> engine.State:
        if not self._state.legal_action_mask[action]:
            raise InputError(f"action {action} is not a free line")
        self._lines.append(action + 1)
        return replay(self.board, self._lines)

    def _observation(self, seat: int) -> np.ndarray:
        return np.append(
            ~np.asarray(self._state.legal_action_mask), np.roll(self._state.scores, seat)
        )
