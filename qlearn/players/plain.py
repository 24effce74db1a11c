"""Players written in plain Python. Compiled games call them through one callback per batch."""

import dataclasses
import random
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from bluffbox_common import streams
from bluffbox_common.callbacks import action_from_host
from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import static
from qlearn.game import engine, notation
from qlearn.game.board import Board, box_sides
from qlearn.players.base import Player


class Turn(NamedTuple):
    """The input of a plain-Python player's function. Lines count from 1.

    Attributes:
        board: The board.
        drawn: The lines drawn so far, in increasing order.
        legal: The free lines.
        boxes: The four lines of each box, row by row.
        scores: This player's number of boxes, and then the other player's.
        rng: A random generator that the game seeds, so a player that uses it is reproducible.
    """

    board: Board
    drawn: tuple[int, ...]
    legal: tuple[int, ...]
    boxes: tuple[tuple[int, ...], ...]
    scores: tuple[int, int]
    rng: random.Random


# An exception cannot pass through compiled code. So a player whose function fails forfeits the
# game, and the reason is stored here.
_failures: dict[Callable[[Turn], int | str], str] = {}


@dataclasses.dataclass(frozen=True, eq=False)
class PythonPlayer(Player):
    """A player that calls `function`, which takes a `Turn` and returns a line's number or name."""

    sums_floats = False
    is_slow = True
    one_at_a_time = False  # One callback serves a whole batch.

    function: Callable[[Turn], int | str] = static()

    def act(self, state: engine.State, key: Array) -> Array:
        free, scores = state.legal_action_mask, jax.numpy.roll(state.scores, state.current_player)
        return action_from_host(self._ask, free, free, scores, streams.bits(key))

    def failure(self) -> str:
        return _failures.get(self.function) or super().failure()

    def _ask(self, rows: np.ndarray, *arrays: np.ndarray) -> list[int]:
        lines = range(1, self.board.lines + 1)
        boxes = tuple(map(tuple, (box_sides(self.board) + 1).tolist()))

        def action(free: list[bool], is_drawn: list[bool], scores: list[int], seed: int) -> int:
            drawn, legal = tuple(compress(lines, is_drawn)), tuple(compress(lines, free))
            own_score, other_score = scores
            turn = Turn(
                self.board, drawn, legal, boxes, (own_score, other_score), random.Random(seed)
            )
            return self._action(turn)

        free, scores, seeds = (array[rows] for array in arrays)
        return list(map(action, *(array.tolist() for array in (free, ~free, scores, seeds))))

    def _action(self, turn: Turn) -> int:
        """Returns the line from 0, or -1 if the function fails."""
        try:
            move = self.function(turn)
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            failure = f"raised {type(error).__name__}: {error}"
        else:
            if type(move) is int and move in turn.legal:
                return move - 1
            try:
                line = notation.parse_line(str(move), self.board)
                return notation.check_lines(self.board, [*turn.drawn, line])[-1] - 1
            except InputError as error:
                failure = f"played {move!r}, but {error}"
        _failures[self.function] = f"{failure} (with the lines {list(turn.drawn)} drawn)"
        return -1
