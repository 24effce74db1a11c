"""Runs a command at every point of a grid of settings, with several seeds.

  bluffbox sweep boxes_train --grid="learning_rate=0.1,0.5; discount=0.8,1"
  bluffbox sweep dice_tournament --grid=ni.power=1,2 --set="agents=ni,ei; games=200"

The runs share one process, and one compilation wherever only the seed and rates differ.
"""

import dataclasses
from typing import Any

import numpy as np

from experiments import cli, commands
from experiments.support import devices, stats, terminal
from experiments.support.config import Simulation, about, setting
from experiments.support.folder import Finished, Result, Run, execute, only_checking, part_of
from experiments.sweeps import grid, outputs
from experiments.sweeps.grid import MAX_RUNS

SWEEPABLE = "dice_tournament", "dice_solve", "dice_exploit", "boxes_train", "boxes_evaluate"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Simulation):
    command, positional = "sweep", "swept"

    swept: str = setting("boxes_train", "The command to run.", choices=SWEEPABLE)
    grid: str = setting(
        "",
        "NAME=VALUE,VALUE for a flag or for an agent's option such as ni.power; ; between axes. "
        "Use | between values that hold commas.",
        joiner=";",
    )
    set: str = setting("", "NAME=VALUE for what every run shares; ; between them.", joiner=";")
    seeds: int = setting(5, "Runs at each point, with seeds from --seed up.", 1, MAX_RUNS)


def run(config: Config) -> Finished:
    devices.start(config)  # --devices stays as given, so that auto suits each run.
    with about("set"):
        fixed = {name: value for name, (value,) in grid.parse(config.set, split=False).items()}
    with about("grid"):
        axes = grid.parse(config.grid)
        points = grid.points(axes, config.seeds)
    if both := axes.keys() & fixed.keys():
        raise ValueError(f"{min(both)} is in both --grid and --set")
    with about("grid", "set"), only_checking():  # A typo at the last point should not wait an hour.
        for point in points:
            launch = part_of(Run(config, None), "")
            _run_point(config, fixed | point, config.seed + config.seeds - 1, launch)
    return execute(config, lambda run: _work(run, config, axes, fixed))


def _run_point(config: Config, given: dict[str, str], seed: int, launch: dict[str, Any]) -> Result:
    command = commands.load(config.swept)
    known = {field.name for field in dataclasses.fields(command.Config)}
    shared = {"seed": seed, "plot": False, "devices": config.devices, **launch}
    flags = {name: value for name, value in shared.items() if name in known}
    return command.run(command.Config(**flags | grid.settings_at(command.Config, given))).result


def _work(run: Run, config: Config, axes: dict[str, list[str]], fixed: dict[str, str]) -> Result:
    seeds, points = range(config.seed, config.seed + config.seeds), grid.points(axes, config.seeds)
    tidy, summed = [], list[Result]()
    with terminal.progress_bar("runs", len(points) * len(seeds)) as advance:
        for number, point in enumerate(points):
            values: dict[str, list[float]] = {}
            for seed in seeds:
                result = _run_point(
                    config, fixed | point, seed, part_of(run, f"point{number}-seed{seed}")
                )
                for metric, value in outputs.metrics(result).items():
                    values.setdefault(metric, []).append(value)
                    tidy.append((*point.values(), seed, metric, value))
                advance(1)
            means = {
                m: {"mean": float(np.mean(v)), "ci95": stats.bootstrap(v)}
                for m, v in values.items()
            }
            summed.append({"settings": point, "metrics": means})
    rows = [
        (*one["settings"].values(), metric, found["mean"], *found["ci95"])
        for one in summed
        for metric, found in one["metrics"].items()
    ]
    run.write("runs.csv", outputs.csv_text((*axes, "seed", "metric", "value"), tidy))
    run.write("means.csv", outputs.csv_text((*axes, "metric", "mean", "low", "high"), rows))
    result = {"swept": config.swept, "axes": axes, "seeds": list(seeds), "points": summed}
    for metric in _metric_names(result):
        run.plot(metric, outputs.draw, result, metric)
    return result


def _metric_names(result: Result) -> list[str]:
    return list({metric: None for point in result["points"] for metric in point["metrics"]})


def summary(result: Result) -> terminal.Summary:
    def rows(metric: str) -> list[tuple[str, ...]]:
        found = [
            (p["settings"], p["metrics"][metric])
            for p in result["points"]
            if metric in p["metrics"]
        ]
        return [
            (*s.values(), f"{m['mean']:.4g}", "{:.4g} to {:.4g}".format(*m["ci95"]))
            for s, m in found
        ]

    columns = *result["axes"], f"Mean of {len(result['seeds'])} seeds", "95% bootstrap interval"
    return [terminal.Table(metric, columns, rows(metric)) for metric in _metric_names(result)[:3]]


if __name__ == "__main__":
    cli.main(Config.command)
