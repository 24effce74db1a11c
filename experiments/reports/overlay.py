"""The curves of like runs on one pair of axes."""

import collections
import io
from collections.abc import Iterator, Mapping

from experiments.output import charts, panels
from experiments.runs.stored import Result

# What runs of one command must have in common for their curves to measure the same thing.
_ALIKE = {
    "boxes_train": lambda result: (result["board"], _family(result), result.get("opponent")),
    "dice_train": lambda result: (result["tables"][0], result["against"]),
    "dice_solve": lambda result: result["rules"],
}


def _family(result: Result) -> bool:
    """A table's curve has no measure that every other learner's has."""
    return result["learner"] == "table"


def pictures(runs: list[tuple[str, str, Result]]) -> Iterator[tuple[str, bytes]]:
    """Takes each run's name, command and result, and yields a title and a PNG for each group."""
    groups: dict[tuple[str, str], dict[str, Result]] = collections.defaultdict(dict)
    for name, command, result in runs:
        if command in _ALIKE:
            groups[command, repr(_ALIKE[command](result))][name] = result["curve"]
    for (command, _), curves in groups.items():
        if len(curves) > 1:
            from experiments.output import plots  # matplotlib is slow to import.

            metrics = panels.shared_metrics(list(curves.values()))
            height = 2.6 * -(-len(metrics) // 3) + 0.25 * -(-len(curves) // 3) + 0.3
            plots.render(file := io.BytesIO(), "png", _draw, curves, width=9, height=height)
            yield f"{len(curves)} runs of {command}", file.getvalue()


def _draw(figure: charts.Figure, curves: Mapping[str, Result]) -> None:
    axes, *_ = panels.draw(figure, curves).values()
    labels = charts.shorten_all(list(curves))
    figure.legend(axes.lines, labels, loc="outside lower center", ncols=3)
