"""The look of every plot."""

from collections.abc import Callable
from typing import Any, BinaryIO

import matplotlib
from matplotlib import rcsetup
from matplotlib.figure import Figure

_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.prop_cycle": rcsetup.cycler(  # Okabe and Ito's colours, safe for colour blindness.
        color=["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"]
    ),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "text.parse_math": False,  # A user's $ is a dollar sign.
}


def render(
    file: BinaryIO, draw: Callable[..., None], *data: Any, width: float = 7.5, height: float = 4
) -> None:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), dpi=120, layout="constrained")
        draw(figure, *data)
        figure.savefig(file, format="png", metadata={"Software": None})
