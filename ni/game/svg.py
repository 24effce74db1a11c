"""A state drawn as SVG, for notebooks."""

from typing import Any

import numpy as np

from ni.game import text

# The pips of each face on a 3 × 3 grid, numbered row by row.
PIPS = ("4", "26", "246", "0268", "02468", "023568", "0234568", "01235678")


def draw(state: Any) -> str:
    """Returns the picture of one `State`."""
    hands, parts = text.shown_hands(state), [_text(10, 22, text.caption(state))]
    for seat, hand in enumerate(hands):
        top = 36 + 38 * seat
        marker = " ▸" if seat == state.current_player and not state.terminated else ""
        parts.append(_text(10, top + 21, f"seat {seat}{marker}"))
        for die, face in enumerate(np.repeat(np.arange(len(hand)), hand)):
            left = 90 + 36 * die
            parts.append(
                f'<rect x="{left}" y="{top}" width="30" height="30" rx="5" fill="#fff" '
                'stroke="#333"/>'
            )
            parts += [
                f'<circle cx="{left + 7 + 8 * (pip % 3)}" cy="{top + 7 + 8 * (pip // 3)}" r="2.6"/>'
                for pip in map(int, PIPS[face])
            ]
    size = f'width="390" height="{42 + 38 * len(hands)}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">'
        f'<rect {size} fill="#f4f1ea"/>{"".join(parts)}</svg>'
    )


def _text(x: int, y: int, words: str) -> str:
    return f'<text x="{x}" y="{y}">{words}</text>'
