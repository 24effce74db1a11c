"""The runs of a grid, and their means."""

import contextlib
import dataclasses
import os
from typing import Any

import numpy as np

from bluffbox_common.errors import InputError
from experiments import commands
from experiments.flags.config import about
from experiments.output import stats, terminal, tidy
from experiments.runs import devices
from experiments.runs.folder import Run, execute, only_checking, part_of
from experiments.runs.stored import Finished, Result
from experiments.sweep import Config
from experiments.sweeps import grid, outputs


def run(config: Config) -> Finished:
    devices.start(config)  # --devices stays as given, so that auto suits each run.
    config = dataclasses.replace(
        config, base=os.path.abspath(str(config.base) if os.path.isdir(config.base or "") else ".")
    )
    with about("set"):
        fixed = {name: value for name, (value,) in grid.parse(config.set, split=False).items()}
    with about("grid"):
        axes = grid.parse(config.grid)
        points = grid.points(axes, config.seeds)
    if both := axes.keys() & fixed.keys():
        raise InputError(f"{min(both)} is in both --grid and --set")
    with about("grid", "set"), only_checking():  # A typo at the last point should not wait an hour.
        for point in points:
            launch = part_of(Run(config, None), "")
            _run_point(config, fixed | point, config.seed + config.seeds - 1, launch)
    return execute(config, lambda run: _work(run, config, axes, fixed))


def _run_point(config: Config, given: dict[str, str], seed: int, launch: dict[str, Any]) -> Result:
    command = commands.load(config.swept)
    known = {field.name for field in dataclasses.fields(command.Config)}
    shared = {
        "seed": seed,
        "plot": False,
        "devices": config.devices,
        "ni_principles": config.ni_principles,
        **launch,
    }
    flags = {name: value for name, value in shared.items() if name in known}
    with contextlib.chdir(str(config.base)):
        return command.run(command.Config(**flags | grid.settings_at(command.Config, given))).result


def _work(run: Run, config: Config, axes: dict[str, list[str]], fixed: dict[str, str]) -> Result:
    seeds, points = range(config.seed, config.seed + config.seeds), grid.points(axes, config.seeds)
    each_run, summed = [], list[Result]()
    with terminal.progress_bar("runs", len(points) * len(seeds)) as advance:
        for number, point in enumerate(points):
            values: dict[str, list[float]] = {}
            names: dict[str, str] = {}
            for seed in seeds:
                result = _run_point(
                    config, fixed | point, seed, part_of(run, f"point{number}-seed{seed}")
                )
                for metric, value in outputs.metrics(result).items():
                    values.setdefault(metric, []).append(value)
                    names[metric] = outputs.agent_of(result, metric)
                    each_run.append((*point.values(), seed, metric, value, names[metric]))
                advance(1)
            means = {
                m: {
                    "mean": float(np.mean(v)),
                    "ci95": stats.mean_interval(v) if len(v) > 1 else None,
                    "agent_name": names[m],
                }
                for m, v in values.items()
            }
            summed.append({"settings": point, "metrics": means})
    rows = [
        (
            *one["settings"].values(),
            metric,
            found["mean"],
            *(found["ci95"] or ("", "")),
            found["agent_name"],
        )
        for one in summed
        for metric, found in one["metrics"].items()
    ]
    run.write("runs.csv", tidy.csv_text((*axes, "seed", "metric", "value", "agent_name"), each_run))
    run.write(
        "means.csv", tidy.csv_text((*axes, "metric", "mean", "low", "high", "agent_name"), rows)
    )
    result = {"swept": config.swept, "axes": axes, "seeds": list(seeds), "points": summed}
    for metric in _metric_names(result):
        run.plot(metric, outputs.draw, result, metric, _label(result, metric))
    return result


def _metric_names(result: Result) -> list[str]:
    return list({metric: None for point in result["points"] for metric in point["metrics"]})


def _label(result: Result, metric: str) -> str:
    """Adds the agent's name to a metric, if that is the same at every point."""
    found = (point["metrics"][metric] for point in result["points"] if metric in point["metrics"])
    names = {one.get("agent_name") for one in found}
    return f"{metric} ({name})" if len(names) == 1 and (name := names.pop()) else metric


def summary(result: Result) -> terminal.Summary:
    def rows(metric: str) -> list[tuple[str, ...]]:
        found = [
            (p["settings"], p["metrics"][metric])
            for p in result["points"]
            if metric in p["metrics"]
        ]
        return [
            (
                *s.values(),
                f"{m['mean']:.4g}",
                "{:.4g} to {:.4g}".format(*m["ci95"]) if m["ci95"] else "needs 2 seeds",
            )
            for s, m in found
        ]

    columns = *result["axes"], f"Mean of {len(result['seeds'])} seeds", "95% interval"
    return [
        terminal.Table(_label(result, metric), columns, rows(metric))
        for metric in _metric_names(result)[:3]
    ]
