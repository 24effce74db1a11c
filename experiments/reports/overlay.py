"""Plots the learning curves of comparable runs on shared axes, for `report`."""

import collections
import io
from collections.abc import Iterator, Mapping

from experiments.output import charts, panels
from experiments.runs.stored import Result

# What runs of one command must have in common for their curves to measure the same thing.
_GROUP_KEYS = {
    "boxes_train": lambda result: (result["board"], _is_table(result), result.get("opponent")),
    "dice_train": lambda result: (result["tables"][0], result["against"]),
    "dice_solve": lambda result: result["rules"],
}
_LOG_X_COMMANDS = {"boxes_train"}  # These plot their own curves on a logarithmic x-axis.


def _is_table(result: Result) -> bool:
    """Q-tables get their own group, since no metric is common to them and all other learners."""
    return result["learner"] == "table"


def pictures(runs: list[tuple[str, str, Result]]) -> Iterator[tuple[str, bytes]]:
    """Yields a title and a PNG for each group of two or more comparable runs.

    Each entry of `runs` is a run's name, command and result.
    """
    groups: dict[tuple[str, str], dict[str, Result]] = collections.defaultdict(dict)
    for name, command, result in runs:
        if command in _GROUP_KEYS:
            groups[command, repr(_GROUP_KEYS[command](result))][name] = result["curve"]
    for (command, _), curves in groups.items():
        if len(curves) > 1:
            from experiments.output import plots  # matplotlib is slow to import.

            metrics = panels.shared_metrics(list(curves.values()))
            height = 2.6 * -(-len(metrics) // 3) + 0.25 * -(-len(curves) // 3) + 0.3
            file, log_x = io.BytesIO(), command in _LOG_X_COMMANDS
            plots.render(file, "png", _draw, curves, log_x, width=9, height=height)
            yield f"{len(curves)} runs of {command}", file.getvalue()


def _draw(figure: charts.Figure, curves: Mapping[str, Result], log_x: bool) -> None:
    all_axes = list(panels.draw(figure, curves).values())
    if log_x:
        for axes in all_axes:
            charts.log_scale(axes, "x")
    labels = charts.shorten_all(list(curves))
    figure.legend(all_axes[0].lines, labels, loc="outside lower center", ncols=3)
