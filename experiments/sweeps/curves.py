"""A sweep's learning curves: the mean over seeds at each grid point, with a confidence band."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments.output import charts, panels, stats, tidy
from experiments.runs.stored import Result
from experiments.sweeps import outputs

MAX_LABELS = 28  # the number of line styles that can be told apart
Bands = dict[str, list[Result]]  # for each metric, its step, mean and interval along the curve


def bands(results: Sequence[Result]) -> Bands:
    """Averages the seeds' curves, at the steps where every seed has a value."""
    by_metric: Bands = {}
    curves = [result["curve"] for result in results if "curve" in result]
    for metric in panels.shared_metrics(curves) if curves else ():
        unit = next(iter(curves[0]))
        seed_curves = [dict(zip(curve[unit], curve[metric], strict=True)) for curve in curves]
        for step in seed_curves[0]:
            values: list[Any] = [by_step.get(step) for by_step in seed_curves]
            if None not in values:
                row = {"step": step, "unit": unit, "metric": metric}
                mean = stats.mean_with_interval(values, outputs.limits(results[0], metric))
                by_metric.setdefault(metric, []).append(row | mean)
    return by_metric


def rows(points: Sequence[Result], all_bands: Sequence[Bands]) -> tidy.Rows:
    for point, point_bands in zip(points, all_bands, strict=True):
        yield from (point | row for band in point_bands.values() for row in band)


def varying(all_bands: Sequence[Bands]) -> list[str]:
    """Returns the metrics whose mean is not the same at every step and grid point."""
    means: dict[str, set[float]] = {}
    for point_bands in all_bands:
        for metric, band in point_bands.items():
            means.setdefault(metric, set()).update(row["mean"] for row in band)
    return [metric for metric, values in means.items() if len(values) > 1]


def draw(figure: charts.Figure, result: Result, all_bands: Sequence[Bands], metric: str) -> None:
    axes, unit = figure.subplots(), ""
    for number, (point, point_bands) in enumerate(zip(result["points"], all_bands, strict=True)):
        if band := point_bands.get(metric):
            columns = np.array([[row["mean"], *(row["ci95"] or ())] for row in band]).T
            steps, unit = [row["step"] for row in band], band[0]["unit"]
            panels.line(axes, number, panels.label(point["settings"]), steps, *columns)
    panels.format_axes(axes, unit, metric)
    axes.set(ylabel=panels.heading(metric), title=outputs.title(result))
    if result["axes"] and len(axes.lines) <= MAX_LABELS:
        charts.legend(axes)
