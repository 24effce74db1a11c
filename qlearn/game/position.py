"""A starting position, whose order of moves may be unknown. Lines count from 1."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from bluffbox_common.compiling import jit
from qlearn.game import engine
from qlearn.game.board import Board, boxes_left
from qlearn.game.engine import NOBODY


@dataclasses.dataclass(frozen=True)
class Position:
    """A board, its drawn lines, and the owners of its complete boxes.

    Attributes:
        board: The board.
        lines: The drawn lines, in the order of play if that is known.
        owners: None if replaying `lines` determines the owners. Otherwise it is `State.owner`,
            flattened row by row. The first player is then assumed to be the one to move.
        is_ordered: Whether the order of play is known, so that the lines are a game's moves.
    """

    board: Board
    lines: tuple[int, ...] = ()
    owners: tuple[int, ...] | None = None
    is_ordered: bool = dataclasses.field(default=True, compare=False)

    @classmethod
    def unordered(
        cls, board: Board, lines: Sequence[int], owners: Sequence[int] = ()
    ) -> "Position":
        """Returns the position for `lines` whose order is unknown.

        `owners` matters only if a box is complete. Until then, every order gives the same state.
        """
        if boxes_left(board, lines) == board.boxes:
            return cls(board, tuple(sorted(lines)), is_ordered=False)
        complete = np.ravel(cls(board, tuple(lines)).state().owner) >= 0
        box_owners = np.where(complete, owners or NOBODY, -1)
        return cls(board, tuple(sorted(lines)), tuple(box_owners.tolist()), is_ordered=False)

    def state(self, later: Sequence[int] = ()) -> engine.State:
        """Returns the state once the `later` lines have been played too."""
        if self.owners is None:
            return _play_lines(self.board, None, [*self.lines, *later])
        owner = np.reshape(self.owners, (self.board.rows, -1)).astype(np.int8)
        start = _play_lines(self.board, None, self.lines)._replace(current_player=0, owner=owner)
        return _play_lines(self.board, start, later)


def _play_lines(board: Board, start: engine.State | None, lines: Sequence[int]) -> engine.State:
    actions = np.zeros(board.lines, np.int32)
    actions[: len(lines)] = np.array(lines) - 1
    return _after_lines(board, actions, len(lines), start)


_after_lines = jit(engine.after_lines, static="board")
