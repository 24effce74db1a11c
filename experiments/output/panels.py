"""Plots learning curves, with a panel for each metric and a line for each run or mean of runs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bluffbox_common.specs import Spec
from experiments.output import charts

Curve = Mapping[str, Sequence[Any]]  # The first entry holds the steps. A value may be None.
PANELS_ACROSS = 3
_STYLES = "-", "--", ":", "-."
_VALUE_ONLY_FLAGS = "learner", "agent", "player"
_HEADINGS = {
    "optimal_move_rate": "Optimal-move rate",
    "worst_case_first": "Worst-case margin, moving first",
    "worst_case_second": "Worst-case margin, moving second",
    "worst_case_margin.first": "Worst-case margin, moving first",
    "worst_case_margin.second": "Worst-case margin, moving second",
    "log_likelihood": "Log-likelihood of a move",
    "win_rate_against_opponent": "Win rate against training opponent",
}
_OUTCOMES = {"win": "Wins", "draw": "Draws", "loss": "Losses", "mean_margin": "Mean margin"}


def heading(name: str) -> str:
    """Returns a readable heading for the name of a metric or a column."""
    if match := re.fullmatch(r"win_rate\.([0-9]+)", name):
        return f"Win rate of agent {int(match[1]) + 1}"
    if match := re.fullmatch(rf"(first|second)\.({'|'.join(_OUTCOMES)})", name):
        return f"{_OUTCOMES[match[2]]}, moving {match[1]}"
    words = _HEADINGS.get(name) or name.replace("_", " ")
    return words[:1].upper() + words[1:]


def label(settings: Mapping[str, str]) -> str:
    """Returns the label of one combination of settings in a sweep.

    Each setting appears as `flag=value`, but a learner, an agent or a player appears by name alone.
    """
    return ", ".join(
        value_label(value) if name in _VALUE_ONLY_FLAGS else f"{name}={value}"
        for name, value in settings.items()
    )


def value_label(value: str) -> str:
    return value if "," in value else Spec.parse(value, ()).label or value


def shared_metrics(curves: Sequence[Curve]) -> list[str]:
    return [name for name in list(curves[0])[1:] if all(name in curve for curve in curves)]


def size(curve: Curve) -> dict[str, float]:
    """Returns the width and height, in inches, of a figure with a panel for each metric."""
    return {"width": 9, "height": 0.6 + 2.7 * _grid(len(curve) - 1)[0]}


def draw(figure: charts.Figure, curves: Mapping[str, Curve]) -> dict[str, charts.Axes]:
    """Draws a panel for each metric that all the curves share. Returns the panels by metric."""
    metrics, panels = shared_metrics(list(curves.values())), {}
    for position, metric in enumerate(metrics, 1):
        axes = panels[metric] = figure.add_subplot(*_grid(len(metrics)), position)
        for number, (name, curve) in enumerate(curves.items()):
            unit = next(iter(curve))
            line(axes, number, name, curve[unit], curve[metric])
        format_axes(axes, unit, metric)
        axes.set_title(heading(metric))
    return panels


def line(
    axes: charts.Axes, number: int, name: str, steps: Sequence[float], *values: Sequence[Any]
) -> None:
    """Draws one line, whose colour and style depend on `number`.

    `values` holds the y-values, optionally followed by the lower and upper edges of a band.
    """
    mean, *band = (np.array(column, float) for column in values)
    style, colour = _STYLES[number // 7 % len(_STYLES)], f"C{number % 7}"  # There are 7 colours.
    axes.plot(steps, mean, f".{style}", color=colour, label=name)
    if band:
        axes.fill_between(steps, *band, color=colour, alpha=0.2, linewidth=0)


def format_axes(axes: charts.Axes, unit: str, metric: str) -> None:
    """Labels the x-axis, and chooses between linear and log-log axes.

    A positive metric that is not a rate gets log-log axes if it is the exploitability, or if its
    values span a factor of more than 30. Such metrics often follow a power law in the steps.
    """
    axes.set_xlabel(heading(unit))
    axes.xaxis.set_major_formatter(lambda value, _: charts.compact(value))
    values = np.concatenate([plotted.get_ydata() for plotted in axes.lines])
    values = values[np.isfinite(values)]
    is_rate = "rate" in metric or "coverage" in metric
    if not is_rate and len(values) and values.min() > 0:
        spans_decades = values.max() > 30 * values.min()
        if (metric == "exploitability" or spans_decades) and min(axes.lines[0].get_xdata()) > 0:
            charts.log_scale(axes)
            axes.set_ylim(values.min() / 1.5, values.max() * 1.3)  # A band may reach below zero.


def _grid(panels: int) -> tuple[int, int]:
    rows = -(-panels // PANELS_ACROSS)
    return rows, -(-panels // rows)
