"""Charts that several commands draw. matplotlib is imported only when a chart is drawn."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from bluffbox_common.errors import printable

Figure: TypeAlias = Any  # matplotlib's
Axes: TypeAlias = Any


def interval_bars(
    axes: Axes, names: Sequence[str], shares: Sequence[float], intervals: Sequence[Sequence[float]]
) -> None:
    """Draws fractions as horizontal bars in percent, each with its error bar and its value."""
    values, (low, high) = 100 * np.array(shares), 100 * np.array(intervals).T
    positions = np.arange(len(names))
    axes.barh(positions, values, 0.6, xerr=np.abs([values - low, high - values]), capsize=3)
    for position, value, end in zip(positions, values, high, strict=True):
        axes.text(end + 1.5, position, f"{value:.1f}", va="center", fontsize="small")
    axes.set_yticks(positions, shorten_all(names))
    axes.set(xlim=(0, 115), xticks=range(0, 101, 20), ylim=(len(names) - 0.4, -0.6))
    axes.grid(False, axis="y")


def legend(axes: Axes, lower: float = 0) -> None:
    """Puts the legend below the x-axis label. `lower` moves it further down, in lines of text."""
    handles, labels = axes.get_legend_handles_labels()
    labels = shorten_all(labels, 50)
    columns = max(1, min(len(labels), 44 // (max(map(len, labels)) + 4)))
    placement = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5 + lower}
    axes.legend(handles, labels, ncols=columns, **placement)


def log_scale(axes: Axes, which: str = "xy") -> None:
    """Makes the axes in `which` logarithmic. Tick labels are plain, because mathtext is off."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_major_formatter(lambda value, _: compact(value))
        axis.set_minor_formatter(functools.partial(_minor_label, axis))


def _minor_label(axis: Any, value: float, position: int) -> str:
    """Labels the minor ticks at 2 and 5 if a log axis spans too few powers of ten."""
    low, high = sorted(axis.get_view_interval())
    return compact(value) if high < 40 * low and f"{value:.0e}"[0] in "25" else ""


def compact(value: float) -> str:
    """Formats a number to three significant digits with a suffix, as in `1.5M`."""
    value = float(f"{value:.3g}")  # Round first, so that 999.6 becomes 1k.
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def shorten(name: str, max_length: int = 36) -> str:
    """Shortens a name by removing its middle, because names often differ only at their ends."""
    end = (max_length - 3) // 2
    return printable(
        name if len(name) <= max_length else f"{name[: max_length - 3 - end]}...{name[-end:]}"
    )


def shorten_all(names: Sequence[str], max_length: int = 36) -> list[str]:
    """Shortens names to `max_length` characters, or more if needed to keep them distinct."""
    for length in range(max_length, max(map(len, names), default=0)):
        if len(set(short := [shorten(name, length) for name in names])) == len(set(names)):
            return short
    return [printable(name) for name in names]


def percent_grid(
    axes: Axes, shares: np.ndarray, columns: Iterable[object], rows: Iterable[object]
) -> None:
    """Draws a heat map of `shares`. Each cell shows its percentage, unless that rounds to 0."""
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if share >= 0.005:
            style = {"ha": "center", "va": "center", "color": "white" if share > 0.55 else "black"}
            axes.text(column, row, f"{100 * share:.0f}", fontsize="small", **style)
    axes.set_xticks(range(shares.shape[1]), list(map(str, columns)))
    axes.set_yticks(range(shares.shape[0]), list(map(str, rows)))
    axes.grid(False)
