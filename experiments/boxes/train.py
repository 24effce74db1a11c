"""A training run, with its learning curve."""

from typing import Any

import numpy as np

from bluffbox_common import formats
from bluffbox_common.errors import InputError
from experiments.boxes import curves, judging, learning
from experiments.boxes.training import CURVE_POINTS, Training
from experiments.boxes_train import BUILT_IN, Config
from experiments.output import tidy
from experiments.runs import devices, tensorboard
from experiments.runs.chunks import Plan, curve_marks, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from qlearn.play import saved

Carried = dict[str, Any]  # the learner's state, and the curve so far

summary = curves.summary


def run(config: Config) -> Finished:
    if config.learner not in (None, *BUILT_IN):
        return learning.run(devices.start(config, prefer_one=True))
    # A table is fastest on one device, and a network's rounding would change with their number.
    training = Training(devices.start(config, prefer_one=True))
    if training.learner.batch_size % (training.config.devices or 1):
        raise InputError(f"--batch_size must be a multiple of --devices={training.config.devices}")
    return execute(training.config, lambda run: _work(run, training))


def _work(run: Run, training: Training) -> Result:
    config, learner = training.config, training.learner
    games, size = learner.games, learner.batch_size
    batches = learner.batches
    marks = curve_marks(batches, CURVE_POINTS)
    across = [min(mark * size, games) for mark in marks]

    def advance(state: Carried, start: int, stop: int) -> Carried:
        return state | {"learner": training.advance(state["learner"], start, stop)}

    def measure(state: Carried, done: int) -> Carried:
        point = marks.index(done)
        state["curve"][point] = training.measure(devices.local(state["learner"]))
        write(across[: point + 1], dict(zip(training.measures, state["curve"].T, strict=True)))
        return state

    plan = Plan("games", batches, max(training.games_per_chunk // size, 1), size, marks)
    curve = np.zeros((len(marks), len(training.measures)))
    with tensorboard.writing(run, config.tensorboard) as write:
        state = run_chunks(
            run, plan, {"learner": training.init(), "curve": curve}, advance, measure
        )
    learned = devices.local(state["learner"])
    if run.folder is not None:
        saved.save_player(run.folder / formats.PLAYER.file, learner.player(learned))
    result = {
        "board": config.board,
        "learner": config.learner,
        "games": games,
        **({"opponent": training.opponent_name} if config.opponent else {}),
        **judging.exact_record(learner.player(learned)),
        **judging.by_stage(run, learner.player(learned), config.judged),
        **training.facts(learned),
        "curve": {
            "games": across,
            **dict(zip(training.measures, state["curve"].T.tolist(), strict=True)),
        },
    }
    run.table("curve", tidy.by_row(result["curve"]))
    run.plot("learning_curve", curves.draw, result, width=9, height=3.8)
    return result
