"""`demo`: runs a Liar's Dice tournament, and then trains a Dots and Boxes player."""

from typing import Any

from experiments.boxes import train as boxes_train
from experiments.demo import Config
from experiments.dice import tournament as dice_tournament
from experiments.output import terminal
from experiments.runs import devices
from experiments.runs.folder import Run, execute, subrun_settings
from experiments.runs.stored import FinishedRun, Result


def run(config: Config) -> FinishedRun:
    return execute(config := devices.start(config), lambda run: _work(run, config))


def _work(run: Run, config: Config) -> Result:
    shared: dict[str, Any] = {n: getattr(config, n) for n in ("seed", "plot", "plot_format", "tex")}
    terminal.say(
        "Liar's Dice: Naive Intelligence (NI) against three Zero Intelligence (ZI) agents. "
        "The first run is the slowest, because the code must compile."
    )
    tournament = dice_tournament.Config(
        games=config.games,
        devices=config.devices,
        **subrun_settings(run, "dice"),
        **shared,
    )
    dice = dice_tournament.run(tournament)
    terminal.say("Dots and Boxes: a million games of self-play Q-learning.")
    boxes = boxes_train.run(boxes_train.Config(judged=0, **subrun_settings(run, "boxes"), **shared))
    return {"dice": dice.result, "boxes": boxes.result}


def summary(result: Result) -> terminal.Summary:
    return [
        *dice_tournament.summary(result["dice"]),
        "",
        *boxes_train.summary(result["boxes"]),
        "\nPlay the games yourself with 'bluffbox dice_play' and 'bluffbox boxes_play'.",
    ]
