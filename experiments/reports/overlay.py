"""The curves of like runs on one pair of axes."""

import collections
import io
from collections.abc import Iterator, Mapping

from experiments.output import charts
from experiments.runs.stored import Result

# What runs of one command must have in common for their curves to measure the same thing.
_ALIKE = {
    "boxes_train": lambda result: (result["board"], result["learner"], result.get("opponent")),
    "dice_train": lambda result: (result["tables"][0], result["against"]),
    "dice_solve": lambda result: result["rules"],
}
_ACROSS = "games", "moves", "iterations"
_STYLES = "-", "--", ":", "-."


def pictures(runs: list[tuple[str, str, Result]]) -> Iterator[tuple[str, bytes]]:
    """Takes each run's name, command and result, and yields a title and a PNG for each group."""
    groups: dict[tuple[str, str], dict[str, Result]] = collections.defaultdict(dict)
    for name, command, result in runs:
        if command in _ALIKE:
            groups[command, repr(_ALIKE[command](result))][name] = result["curve"]
    for (command, _), curves in groups.items():
        if len(curves) > 1:
            from experiments.output import plots  # matplotlib is slow to import.

            shared = (
                n for n in next(iter(curves.values())) if all(n in c for c in curves.values())
            )
            measures = [name for name in shared if name not in _ACROSS]
            height = 2.6 * -(-len(measures) // 3) + 0.25 * -(-len(curves) // 3) + 0.3
            plots.render(
                file := io.BytesIO(), "png", _draw, curves, measures, width=9, height=height
            )
            yield f"{len(curves)} runs of {command}", file.getvalue()


def _draw(figure: charts.Figure, curves: Mapping[str, Result], measures: list[str]) -> None:
    across = next(name for name in _ACROSS if name in next(iter(curves.values())))
    for place, measure in enumerate(measures, 1):
        axes = figure.add_subplot(-(-len(measures) // 3), min(len(measures), 3), place)
        for n, (name, curve) in enumerate(curves.items()):
            style = _STYLES[n // 7 % len(_STYLES)]  # There are seven colours.
            axes.plot(curve[across], curve[measure], f".{style}", label=name)
        axes.set(xlabel=across.title(), title=measure.replace("_", " ").capitalize())
        axes.xaxis.set_major_formatter(lambda value, _: charts.compact(value))
        if measure == "exploitability":
            charts.log_scale(axes)
    labels = [charts.shorten(name) for name in curves]
    figure.legend(axes.lines, labels, loc="outside lower center", ncols=3)
