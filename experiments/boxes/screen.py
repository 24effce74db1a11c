"""Draws a board for the terminal, in plain ASCII with optional colour."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich.text import Text

from qlearn.game import engine, svg
from qlearn.game.board import Board, grids

_COLOURS = "bold cyan", "bold magenta"


def picture(
    board: Board,
    state: engine.State,
    marks: Sequence[str] = "AB",
    last: Sequence[int] = (),
    values: Mapping[int, float] | None = None,
) -> Text:
    """Returns a picture of the board.

    A free line shows its number, and its entry in `values` if those are given. A box shows its
    owner's mark. The lines in `last`, numbered from 1, are highlighted. The row numbers and column
    letters at the edges name the dots, as in a1-b1.
    """
    free = np.asarray(engine.free_lines(board, np.asarray(state.drawn)))
    owner = np.asarray(state.owner)
    horizontal, vertical = grids(board)
    longest = max((len(f"{n}:{svg.label(x)}") for n, x in (values or {}).items()), default=0)
    text = Text()
    # The width in characters of a vertical line's label, and of a box.
    width = 7 if longest > 8 else 5 if values else 3
    line_width, margin = 2 * width - 1, width // 2

    def add(line: int, drawn: str, recent: str, template: str) -> None:
        if free[line]:
            is_best = values and values[line + 1] == max(values.values())
            label = (
                template.format(line + 1, svg.label(values[line + 1])) if values else str(line + 1)
            )
            text.append(label.center(len(drawn)), "bold green" if is_best else "dim")
        else:
            text.append(*((recent, "bold yellow") if line + 1 in last else (drawn, "")))

    for row in range(board.rows + 1):
        text.append(f"{board.rows + 1 - row:>2} {' ' * margin}+")
        for line in horizontal[row]:
            add(line, "-" * line_width, "=" * line_width, "{}:{}")
            text.append("+")
        text.append("\n")
        # A vertical line has its value below its number.
        for template in ("{}:", "{1}")[: 1 + bool(values)] if row < board.rows else ():
            text.append("   ")
            for column, line in enumerate(vertical[row]):
                add(line, "|".center(width), "#".center(width), template)
                if column < board.columns:
                    if (box_owner := owner[row, column]) in (0, 1) and template == "{}:":
                        text.append(marks[box_owner].center(width), _COLOURS[box_owner])
                    else:
                        text.append(" " * width)
            text.append("\n")
    return text.append(
        " " * (3 + margin) + (" " * line_width).join("abcdefghijk"[: board.columns + 1])
    )
