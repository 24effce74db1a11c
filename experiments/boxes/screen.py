"""A board drawn in the terminal, in plain ASCII with optional colour."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from qlearn.core import game
from qlearn.core.board import Board, grids

_COLOURS = "bold cyan", "bold magenta"


def picture(
    board: Board, state: game.State, marks: Sequence[str] = "AB", last: Sequence[int] = ()
) -> Text:
    """Draws free lines as their numbers, and boxes with their owner's mark.

    The `last` lines, counted from 1, stand out. The edges name the dots, as in a1-b1.
    """
    free, owner = (
        np.asarray(game.free_lines(board, np.asarray(state.drawn))),
        np.asarray(state.owner),
    )
    horizontal, vertical = grids(board)
    text = Text()

    def add(line: int, drawn: str, recent: str) -> None:
        if free[line]:
            text.append(f"{line + 1}".center(len(drawn)), "dim")
        else:
            text.append(*((recent, "bold yellow") if line + 1 in last else (drawn, "")))

    for row in range(board.rows + 1):
        text.append(f"{board.rows + 1 - row:>2}  +")
        for line in horizontal[row]:
            add(line, "-----", "=====")
            text.append("+")
        text.append("\n")
        if row < board.rows:
            text.append("   ")
            for column, line in enumerate(vertical[row]):
                add(line, " | ", " # ")
                if column < board.columns:
                    who = owner[row, column]
                    text.append(
                        *((marks[who].center(3), _COLOURS[who]) if who >= 0 else ("   ", ""))
                    )
            text.append("\n")
    return text.append("    " + "     ".join("abcdefghijk"[: board.columns + 1]))
