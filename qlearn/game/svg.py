"""Draws a state as SVG, for notebooks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qlearn.game import text
from qlearn.game.board import Board, grids

_CELL, _MARGIN = 48, 18
_COLOURS = "#9ecae9", "#f5b98f"


def label(value: float) -> str:
    """Formats a Q-value with its sign, and as many decimals as fit in five characters."""
    return f"{value:+.{2 if abs(value) < 9.995 else 1 if abs(value) < 99.95 else 0}f}"


def draw(state: Any, values: Mapping[int, float] | None = None) -> str:
    """Returns the picture of one `State`.

    `values` are written on the free lines, which count from 1, with the best in bold.
    """
    board, parts = Board(*state.owner.shape), []
    drawn = text.is_drawn(state)
    for (row, column), owner in np.ndenumerate(np.asarray(state.owner)):
        if owner in (0, 1):
            x, y = _at(row, column)
            size = f'width="{_CELL}" height="{_CELL}"'
            parts.append(f'<rect x="{x}" y="{y}" {size} fill="{_COLOURS[owner]}"/>')
            parts.append(_text(*_at(row + 0.5, column + 0.5), "AB"[owner], 16, "#222"))
    for is_vertical, grid in enumerate(grids(board)):
        for (row, column), line in np.ndenumerate(grid):
            (x, y), (u, v) = _at(row, column), _at(row + is_vertical, column + 1 - is_vertical)
            if drawn[line]:
                parts.append(f'<path d="M{x} {y}L{u} {v}" stroke="#222" stroke-width="3"/>')
            elif values:
                best = values[line + 1] == max(values.values())
                mid_x, mid_y, colour = (x + u) / 2, (y + v) / 2, "#0072b2" if best else "#777"
                parts.append(_text(mid_x, mid_y - 6, f"{line + 1}:", 9, "#777"))
                value = _text(mid_x, mid_y + 5, label(values[line + 1]), 10, colour)
                parts.append(f'<g font-weight="bold">{value}</g>' if best else value)
            else:
                parts.append(_text((x + u) / 2, (y + v) / 2, str(line + 1), 11, "#777"))
    for dot in np.ndindex(board.rows + 1, board.columns + 1):
        parts.append('<circle cx="{}" cy="{}" r="4"/>'.format(*_at(*dot)))
    right, bottom = _at(board.rows, board.columns)
    width = max(right + _MARGIN, 150)
    parts.append(_text(width / 2, bottom + 24, text.caption(state), 13, "#222"))
    size = f'width="{width}" height="{bottom + 40}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
        f'text-anchor="middle"><rect {size} fill="#fff"/>{"".join(parts)}</svg>'
    )


def _at(row: float, column: float) -> tuple[float, float]:
    return _MARGIN + _CELL * column, _MARGIN + _CELL * row


def _text(x: float, y: float, content: str, size: int, colour: str) -> str:
    return (
        f'<text x="{x}" y="{y + size / 3:.1f}" font-size="{size}" fill="{colour}">{content}</text>'
    )
