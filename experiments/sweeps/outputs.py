"""Extracts the final metrics of a sweep's runs, and plots them."""

import math
import re
from pathlib import Path

import numpy as np

from experiments.boxes_train import BUILT_IN
from experiments.flags import agents, short_names
from experiments.output import charts, panels, stats
from experiments.runs.stored import Result
from ni.learners.names import LEARNERS
from qlearn.game.notation import parse_board

_METRICS = (
    "optimal_move_rate",
    "worst_case_margin.first",
    "worst_case_margin.second",
    "state_coverage",
    "loss",
    *(
        f"{seat}.{key}"
        for seat in ("first", "second")
        for key in ("win", "draw", "loss", "mean_margin")
    ),
    "exploitability",
    "value",
    "win_rate",
    "log_likelihood",
)
_ABSOLUTE_PATH = re.compile(r"(?:^|(?<=[=,+]))/[^:,+]+")  # in an agent, a line-up or a pool
_LIMITS = {
    "value": (-1, 1),
    "loss": (0, math.inf),
    "entropy": (0, math.inf),
    "log_likelihood": (-math.inf, 0),
}


def display_axes(axes: dict[str, list[str]]) -> dict[str, list[str]]:
    """Shortens each absolute path among a grid's values. Duplicates get a numeric suffix."""

    def shortened(values: list[str]) -> list[str]:
        paths = [Path(path) for value in values for path in _ABSOLUTE_PATH.findall(value)]
        short = short_names.of_paths(paths, agents.BUILT_IN_NAMES)
        labels = [_ABSOLUTE_PATH.sub(lambda path: short[Path(path[0])], value) for value in values]
        return [
            f"{label}#{n}" if labels.count(label) > 1 else label
            for n, label in enumerate(labels, 1)
        ]

    return {name: shortened(values) for name, values in axes.items()}


def metrics(result: Result) -> dict[str, float]:
    """Returns a run's final metrics. For a tournament, `win_rate.N` is the win rate of agent N."""
    values = {
        f"win_rate.{n}": agent["win_rate"] for n, agent in enumerate(result.get("agents", ()))
    }
    for name in _METRICS:
        outer, _, inner = name.partition(".")
        if outer in result:
            values[name] = result[outer][inner] if inner else result[outer]
    for name in ("win_rate_against_chains", "win_rate_against_opponent"):
        if wins := result.get("curve", {}).get(name):
            values[name] = wins[-1]
    return values


def limits(result: Result, metric: str) -> stats.Limits:
    """Returns the range of a metric's possible values. A user's own metric is unbounded."""
    if _is_share_of_games(metric) or metric in ("optimal_move_rate", "state_coverage"):
        return 0, 1
    if metric == "exploitability":  # A learned response's payoff may be negative.
        return (-1, 1) if "trial" in result else (0, 1)
    if result.get("method", result.get("learner")) not in (None, *BUILT_IN, *LEARNERS):
        return stats.UNBOUNDED
    if "margin" in metric or metric.startswith("worst_case_"):
        boxes = parse_board(result["board"]).boxes
        return -boxes, boxes
    return _LIMITS.get(metric, stats.UNBOUNDED)


def num_games(result: Result, metric: str) -> int:
    """Returns how many games a final rate was measured on, or 0 if unknown or not a rate."""
    is_counted = _is_share_of_games(metric) and not metric.startswith("win_rate_against_")
    return result["games"] if is_counted else 0


def _is_share_of_games(metric: str) -> bool:
    return bool(re.fullmatch(r"win_rate([.]\d+|_against_\w+)?|\w+[.](win|draw|loss)", metric))


def agent_of(result: Result, metric: str) -> str:
    """Returns the name of the agent or player that a metric is about, if the result has one."""
    if metric.startswith("win_rate."):
        return result["agents"][int(metric.partition(".")[2])]["name"]
    return result.get("player") or result.get("agent") or ""


def draw(figure: charts.Figure, result: Result, metric: str, label: str) -> None:
    """Plots a metric against the grid's first axis, with a line for each setting of the others."""
    axes, (first, *others) = figure.subplots(), list(result["axes"]) or [""]
    labels, lines = result["axes"].get(first, [""]), dict[str, list[tuple[float, ...]]]()
    for point in result["points"]:
        if metric in point["metrics"]:
            name = panels.label({other: point["settings"][other] for other in others})
            estimate = point["metrics"][metric]
            position = labels.index(point["settings"].get(first, ""))
            lines.setdefault(name, []).append(
                (position, estimate["mean"], *(estimate["ci95"] or [np.nan] * 2))
            )
    style = "o-" if all(map(_is_number, labels)) else "o"  # Do not join categories by a line.
    for n, (name, line) in enumerate(lines.items()):
        positions, mean, low, high = np.array(line).T
        shift = 0.2 * (n - (len(lines) - 1) / 2) / len(lines)
        bars = np.abs([mean - low, high - mean])
        axes.errorbar(positions + shift, mean, bars, fmt=style, capsize=3, label=name)
    labels = list(map(panels.value_label, labels))
    slant = {"rotation": 20, "ha": "right"} if sum(map(len, labels)) > 60 else {}
    axes.set_xticks(range(len(labels)), charts.shorten_all(labels), **slant)
    axes.set(xlabel=first, ylabel=label, title=title(result), xlim=(-0.5, len(labels) - 0.5))
    if others and len(lines) <= 14:
        charts.legend(axes, 3 if slant else 0)


def title(result: Result) -> str:
    seeds = len(result["seeds"])
    runs = f"means of {seeds} seeds, with 95% intervals" if seeds > 1 else "one seed"
    return f"{result['swept']}: {runs}"


def _is_number(label: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9.][0-9._]*(e[-+]?[0-9]+)?", label, re.IGNORECASE))
