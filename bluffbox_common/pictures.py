"""Pictures of games as SVG text, and a grid of them for a batch."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree

GAP, CAPTION = 8, 24  # pixels between two pictures, and under the grid
MAX_WIDTH = 1200  # pixels


class Picture(str):
    """SVG text, which a notebook shows."""

    __slots__ = ()

    def _repr_svg_(self) -> str:
        return str(self)


def grid(pictures: Sequence[str], caption: str = "") -> Picture:
    """Lays out pictures of one size, row by row. The `caption` must hold no markup."""
    first = ElementTree.fromstring(pictures[0])
    width, height = (math.ceil(float(first.attrib[side])) + GAP for side in ("width", "height"))
    columns = min(math.ceil(len(pictures) ** 0.5), max(MAX_WIDTH // width, 1))
    rows = math.ceil(len(pictures) / columns)
    parts = [
        f'<g transform="translate({number % columns * width} {number // columns * height})">'
        f"{picture}</g>"
        for number, picture in enumerate(pictures)
    ]
    if caption:
        style = 'font-family="sans-serif" font-size="14"'
        parts.append(
            f'<text x="{GAP}" y="{rows * height + CAPTION - GAP}" {style}>{caption}</text>'
        )
    size = (
        f'width="{columns * width - GAP}" height="{rows * height + (CAPTION if caption else -GAP)}"'
    )
    return Picture(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}><rect {size} fill="#fff"/>'
        f"{''.join(parts)}</svg>"
    )
