"""Renders a plot to a file, in the style that all plots share."""

from collections.abc import Callable
from typing import Any, BinaryIO

import matplotlib
from matplotlib import rcsetup
from matplotlib.figure import Figure
from matplotlib.text import Text

from bluffbox_common.errors import printable

_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.prop_cycle": rcsetup.cycler(  # Okabe and Ito's colours, safe for colour blindness.
        color=["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"]
    ),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.titlesize": "medium",
    "grid.alpha": 0.3,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "text.parse_math": False,  # A user's $ is a dollar sign.
}
COLUMN_WIDTH, PAGE_WIDTH = 3.3, 6.9  # widths in inches, for a two-column paper
_PAPER: Any = {
    "axes.linewidth": 0.6,
    "font.size": 7,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "bluffbox",  # Without a salt, the ids in an SVG are random.
}
_METADATA = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def render(
    file: BinaryIO,
    kind: str,
    draw: Callable[..., None],
    *data: object,
    width: float = 7.5,
    height: float = 4,
) -> None:
    """Calls `draw(figure, *data)`, and saves the figure in the format `kind`.

    A `png` has the given width and height in inches. A `pdf` or `svg` is sized for a paper: it is
    one column wide, or two columns wide if `width` is at least 9.
    """
    if kind != "png":
        width, height = PAGE_WIDTH if width >= 9 else COLUMN_WIDTH, 0.7 * height
    with matplotlib.rc_context(_STYLE | (_PAPER if kind != "png" else {})):
        figure = Figure(figsize=(width, height), dpi=120, layout="constrained")
        draw(figure, *data)
        for text in (*figure.texts, *(t for a in figure.axes for t in (a.title, a.xaxis.label))):
            text.set_wrap(True)
        for text in figure.findobj(Text):  # A control character has no glyph, and breaks an SVG.
            text.set_text(printable(text.get_text()))
        figure.savefig(file, format=kind, metadata=_METADATA[kind])
