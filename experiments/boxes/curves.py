"""Summarises a `boxes_train` result for the terminal, and plots its learning curve."""

import numpy as np

from experiments.boxes import judging
from experiments.boxes_train import BUILT_IN
from experiments.output import charts, panels, terminal
from experiments.runs.stored import Result
from qlearn.game.board import describe
from qlearn.game.notation import parse_board
from qlearn.table.exploration import Schedule

_RATE_LABELS = {
    "optimal_move_rate": "Optimal moves",
    "state_coverage": "States visited",
    "win_rate_against_chains": "Wins against chains",
    "win_rate_against_opponent": "Wins against training opponent",
}


def summary(result: Result) -> terminal.Summary:
    lines = [_title(result), *judging.summary(result)]
    if wins := result["curve"].get("win_rate_against_opponent"):
        lines.append(_win_rate("The player", wins[-1], result["opponent"]))
    if "state_coverage" in result:
        return [*lines, f"Training visited {result['state_coverage']:.2%} of the states."]
    wins = result["curve"]["win_rate_against_chains"][-1]
    subject = "Without search, the network" if result["learner"] == "network" else "The player"
    return [*lines, _win_rate(subject, wins, "chains")]


def _win_rate(subject: str, rate: float, opponent: str) -> str:
    return (
        f"{subject} wins about {rate:.0%} of its games against {opponent}. "
        "Run boxes_evaluate for a precise figure."
    )


def _title(result: Result) -> str:
    board = describe(parse_board(result["board"]))
    name = f"A {result['learner']}" if result["learner"] in BUILT_IN else result["learner"]
    return f"{name} after {terminal.pluralise(result['games'], 'game')} on {board}"


def fits_two_panels(curve: panels.Curve) -> bool:
    """Returns whether `draw` can show every metric of a curve.

    `draw` has one panel for the rates, and one for either the loss or the worst-case margins.
    """
    others = curve.keys() - {"games", *_RATE_LABELS}
    return others in (set(), {"loss"}, {"worst_case_first", "worst_case_second"})


def draw_panels(figure: charts.Figure, result: Result) -> None:
    """Draws a panel for each metric."""
    panels.draw(figure, {"": result["curve"]})
    figure.suptitle(_title(result))


def draw(figure: charts.Figure, result: Result, schedule: Schedule) -> None:
    """Draws the learning curve on a logarithmic x-axis, and shades each phase of exploration."""
    curve = result["curve"]
    has_second_panel = "loss" in curve or "worst_case_first" in curve
    all_axes = figure.subplots(1, 1 + has_second_panel, squeeze=False)[0]
    for name in _RATE_LABELS:
        if name in curve:
            all_axes[0].plot(
                curve["games"], 100 * np.array(curve[name]), ".-", label=_RATE_LABELS[name]
            )
    all_axes[0].set(ylabel="Rate in %", ylim=(0, 103))
    if "loss" in curve:
        all_axes[1].plot(curve["games"], curve["loss"], ".-", label="Loss")
        all_axes[1].set_ylabel("Training loss")
    for seat in ("first", "second") if "worst_case_first" in curve else ():
        (line,) = all_axes[1].plot(
            curve["games"], curve[f"worst_case_{seat}"], ".-", label=f"Moving {seat}"
        )
        all_axes[1].axhline(result["perfect_margin"][seat], color=line.get_color(), linestyle=":")
    if "worst_case_first" in curve:
        # One legend entry for both dotted lines.
        all_axes[1].plot([], [], "k:", label="Perfect play")
        all_axes[1].set_ylabel("Worst-case margin")
    for axes in all_axes:
        axes.set_xscale("log")
        _shade_phases(axes, schedule, result["games"])
        axes.xaxis.set_major_formatter(lambda value, _: charts.compact(value))
        axes.set_xlabel("Games")
        charts.legend(axes)
    figure.suptitle(_title(result))


def _shade_phases(axes: charts.Axes, schedule: Schedule, games: int) -> None:
    edges, limits = np.cumsum([0, *(share for _, share in schedule)]), axes.get_xlim()
    for n, (method, _) in enumerate(schedule):
        start, stop = (games * edges[n : n + 2] / edges[-1]).clip(limits[0])
        name = charts.shorten(getattr(method, "__name__", str(method)))
        axes.axvspan(start, stop, color=f"C{(n + 2) % 6}", alpha=0.15, linewidth=0, label=name)
    axes.set_xlim(limits)
