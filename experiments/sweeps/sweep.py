"""Runs a command at each point of a grid, and averages the results over the seeds."""

import contextlib
import dataclasses
import os
import urllib.parse
from collections.abc import Iterator
from typing import Any

from bluffbox_common.errors import InputError
from bluffbox_common.sweeps import run_name
from experiments import commands
from experiments.flags.config import prefix_errors
from experiments.output import panels, stats, terminal, tidy
from experiments.runs import devices
from experiments.runs.folder import Run, dry_run, execute, subrun_settings
from experiments.runs.stored import FinishedRun, Result
from experiments.sweep import Config
from experiments.sweeps import curves, grid, outputs, tables


def run(config: Config) -> FinishedRun:
    devices.start(config)  # --devices stays as given, so that auto suits each run.
    config = dataclasses.replace(  # A stored --base may not exist on this machine.
        config, base=os.path.abspath(str(config.base) if os.path.isdir(config.base or "") else ".")
    )
    with prefix_errors("set"):
        fixed = {name: value for name, (value,) in grid.parse(config.set, split=False).items()}
    with prefix_errors("grid"):
        axes = grid.parse(config.grid)
        points = grid.points(axes, config.seeds)
    if both := axes.keys() & fixed.keys():
        raise InputError(f"{min(both)} is in both --grid and --set; remove it from one of them")
    # Check every point first, so that a typo in the last one is reported before any run starts.
    flags_given = [name for name in ("grid", "set") if getattr(config, name)] or ["set"]
    with prefix_errors(*flags_given), dry_run():
        for point in points:
            launch = subrun_settings(Run(config, None), "")
            _run_point(config, fixed | point, config.seed + config.seeds - 1, launch)
    return execute(config, lambda run: _work(run, config, axes, fixed))


def _run_point(
    config: Config, point_flags: dict[str, str], seed: int, launch: dict[str, Any]
) -> Result:
    command = commands.load(config.swept)
    known = {field.name for field in dataclasses.fields(command.Config)}
    shared = {
        "seed": seed,
        "plot": False,
        "devices": config.devices,
        **launch,
    }
    flags = {name: value for name, value in shared.items() if name in known}
    with contextlib.chdir(str(config.base)):
        return command.run(
            command.Config(**flags | grid.settings_at(command.Config, point_flags))
        ).result


def _work(run: Run, config: Config, axes: dict[str, list[str]], fixed: dict[str, str]) -> Result:
    seeds, points = range(config.seed, config.seed + config.seeds), grid.points(axes, config.seeds)
    axes = outputs.display_axes(axes)
    display_points = grid.points(axes, config.seeds)  # The same points, without absolute paths.
    run_rows, averaged, bands = [], list[Result](), list[curves.Bands]()
    with terminal.progress_bar("runs", len(points) * len(seeds)) as advance:
        for number, point in enumerate(points):
            results = []
            for seed in seeds:
                launch = subrun_settings(run, run_name(number, seed))
                results.append(result := _run_point(config, fixed | point, seed, launch))
                for metric, value in outputs.metrics(result).items():
                    name = outputs.agent_of(result, metric)
                    measurement = {"metric": metric, "value": value, "agent_name": name}
                    run_rows.append(display_points[number] | {"seed": seed} | measurement)
                advance(1)
            averaged.append({"settings": display_points[number], "metrics": _means(results)})
            bands.append(curves.bands(results))
    result = {"swept": config.swept, "axes": axes, "seeds": list(seeds), "points": averaged}
    run.table("runs", run_rows, tables.by_metric("runs", run_rows, axes))
    run.table("means", _mean_rows(result), _mean_table(result))
    curve_rows = [dict(row) for row in curves.rows(display_points, bands)]
    run.table("curves", curve_rows, tables.by_metric("curves", curve_rows, axes))
    for metric in _varying(result):
        run.plot(metric, outputs.draw, result, metric, _label(result, metric))
    for metric in curves.varying(bands):
        file = "curve_" + urllib.parse.quote(metric, safe="")  # A learner chooses these names.
        run.plot(file, curves.draw, result, bands, metric)
    return result


def _means(results: list[Result]) -> dict[str, Result]:
    """Returns each metric's mean over the runs of one point."""
    run_metrics, first = list(map(outputs.metrics, results)), results[0]
    return {
        metric: stats.mean_with_interval(
            [values[metric] for values in run_metrics],
            outputs.limits(first, metric),
            sum(outputs.num_games(result, metric) for result in results),
        )
        | {"agent_name": outputs.agent_of(first, metric)}
        for metric in run_metrics[0]
    }


def _mean_rows(result: Result) -> tidy.Rows:
    for point in result["points"]:
        for metric, estimate in point["metrics"].items():
            yield point["settings"] | {"metric": metric} | estimate


def _metric_names(result: Result) -> list[str]:
    return list({metric: None for point in result["points"] for metric in point["metrics"]})


def _points_with(result: Result, metric: str) -> list[tuple[Result, Result]]:
    """Returns each point that has the metric, with its mean and interval there."""
    return [(p, p["metrics"][metric]) for p in result["points"] if metric in p["metrics"]]


def _varying(result: Result) -> list[str]:
    """Returns the metrics that differ between runs, or all of them if there is only one run."""

    def values(metric: str) -> set[float]:
        points = _points_with(result, metric)
        return {x for _, estimate in points for x in (estimate["mean"], *(estimate["ci95"] or ()))}

    is_single_run = len(result["points"]) == len(result["seeds"]) == 1
    return [metric for metric in _metric_names(result) if is_single_run or len(values(metric)) > 1]


def _label(result: Result, metric: str) -> str:
    """Adds the agent's name to a metric, if that is the same at every point."""
    names = {estimate.get("agent_name") for _, estimate in _points_with(result, metric)}
    words = panels.heading(metric)
    return f"{words} ({name})" if len(names) == 1 and (name := names.pop()) else words


def _mean_table(result: Result) -> terminal.Table:
    """Returns a table with a row for each point, and a column for each metric."""
    metrics, points = _varying(result) or _metric_names(result), result["points"]
    columns = [tables.means(m, [point["metrics"].get(m) for point in points]) for m in metrics]
    rows = [[*_settings(point), *cells] for point, *cells in zip(points, *columns, strict=True)]
    labels = (tables.with_unit(_label(result, metric), metric) for metric in metrics)
    headings = [*map(panels.heading, result["axes"]), *labels]
    return terminal.Table(outputs.title(result), headings, rows, keys=len(result["axes"]))


def _settings(point: Result) -> list[str]:
    return list(map(panels.value_label, point["settings"].values()))


def summary(result: Result) -> terminal.Summary:
    def rows(metric: str) -> Iterator[tuple[str, ...]]:
        for point, estimate in _points_with(result, metric):
            interval = (
                "{:.4g} to {:.4g}".format(*estimate["ci95"])
                if estimate["ci95"]
                else "needs 2 seeds"
            )
            yield *_settings(point), f"{estimate['mean']:.4g}", interval

    seeds = len(result["seeds"])
    columns = *result["axes"], f"Mean of {seeds} seeds" if seeds > 1 else "Value", "95% interval"
    return [
        terminal.Table(_label(result, metric), columns, list(rows(metric)))
        for metric in (_varying(result) or _metric_names(result))[:3]
    ]
