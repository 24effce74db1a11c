"""Draws a state as plain text, for `print`."""

from typing import Any

import numpy as np

from qlearn.game.board import grids


def caption(state: Any) -> str:
    """Returns the score and whose turn it is. Player 0 is A."""
    turn = "over" if state.terminated else f"{'AB'[state.current_player]} to move"
    return f"A {state.scores[0]}, B {state.scores[1]}: {turn}"


def is_drawn(state: Any) -> np.ndarray:
    """Returns whether each line is drawn. The array may have padding after the last line."""
    return np.unpackbits(np.asarray(state.drawn, "<u4").view(np.uint8), bitorder="little")


def draw(state: Any) -> str:
    """Draws one `State`. A free line shows its number from 1, and a box shows its owner."""
    drawn, (horizontal, vertical) = is_drawn(state), grids(state.board)
    owners = [[{0: "A", 1: "B"}.get(owner, "") for owner in row] for row in state.owner.tolist()]

    def line_text(line: int, mark: str) -> str:
        return (mark if drawn[line] else str(line + 1)).center(max(len(mark), 3))

    rows = []
    for row, lines in enumerate(horizontal):
        rows.append(" +" + "".join(line_text(line, "-----") + "+" for line in lines))
        if row < len(vertical):
            sides = zip(vertical[row], [*owners[row], ""], strict=True)
            rows.append(
                "".join(line_text(line, "|") + box.center(3) for line, box in sides).rstrip()
            )
    return "\n".join([*rows, caption(state)])
