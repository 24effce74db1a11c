"""A training run, with its learning curve."""

from typing import Any

import numpy as np

from bluffbox_common import formats
from bluffbox_common.errors import InputError
from experiments.boxes import judging
from experiments.boxes.training import Training
from experiments.boxes_train import Config
from experiments.output import charts, terminal, tidy
from experiments.runs import devices
from experiments.runs.chunks import Plan, curve_marks, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from qlearn.core.board import describe
from qlearn.core.notation import parse_board
from qlearn.play import saved

CURVE_POINTS = 20
Carried = dict[str, Any]  # the learner's state, and the curve so far

_SHARES = {
    "optimal_move_rate": "Optimal moves",
    "state_coverage": "States visited",
    "win_rate_against_chains": "Wins against chains",
    "win_rate_against_opponent": "Wins against its opponent",
}


def run(config: Config) -> Finished:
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

    def advance(state: Carried, start: int, stop: int) -> Carried:
        return state | {"learner": training.advance(state["learner"], start, stop)}

    def measure(state: Carried, done: int) -> Carried:
        state["curve"][marks.index(done)] = training.measure(devices.local(state["learner"]))
        return state

    plan = Plan("games", batches, max(training.games_per_chunk // size, 1), size, marks)
    curve = np.zeros((len(marks), len(training.measures)))
    state = run_chunks(run, plan, {"learner": training.init(), "curve": curve}, advance, measure)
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
            "games": [min(mark * size, games) for mark in marks],
            **dict(zip(training.measures, state["curve"].T.tolist(), strict=True)),
        },
    }
    run.table("curve", tidy.by_row(result["curve"]))
    run.plot("learning_curve", _draw, result, width=9, height=3.8)
    return result


def summary(result: Result) -> terminal.Summary:
    lines = [_title(result), *judging.summary(result)]
    if wins := result["curve"].get("win_rate_against_opponent"):
        lines.append(
            f"It wins about {wins[-1]:.0%} against {result['opponent']}; see boxes_evaluate."
        )
    if "state_coverage" in result:
        return [*lines, f"It has moved in {result['state_coverage']:.2%} of the states."]
    wins = result["curve"]["win_rate_against_chains"][-1]
    return [*lines, f"Without search it wins about {wins:.0%} against chains; see boxes_evaluate."]


def _title(result: Result) -> str:
    board = describe(parse_board(result["board"]))
    return f"A {result['learner']} after {result['games']:,} games on {board}"


def _draw(figure: charts.Figure, result: Result) -> None:
    curve = result["curve"]
    panels = figure.subplots(
        1, 1 + ("loss" in curve or "worst_case_first" in curve), squeeze=False
    )[0]
    for name in _SHARES:
        if name in curve:
            panels[0].plot(curve["games"], 100 * np.array(curve[name]), ".-", label=_SHARES[name])
    panels[0].set(ylabel="%", ylim=(0, 103))
    if "loss" in curve:
        panels[1].plot(curve["games"], curve["loss"], ".-", label="Squared error")
        panels[1].set_ylim(bottom=0)
    for seat in ("first", "second") if "worst_case_first" in curve else ():
        (line,) = panels[1].plot(
            curve["games"], curve[f"worst_case_{seat}"], ".-", label=f"Moving {seat}"
        )
        panels[1].axhline(result["perfect_margin"][seat], color=line.get_color(), linestyle=":")
        panels[1].set_ylabel("Worst-case margin (dotted: perfect)")
    for axes in panels:
        axes.xaxis.set_major_formatter(lambda value, _: charts.compact(value))
        axes.set_xlabel("Games")
        charts.legend(axes)
    figure.suptitle(_title(result))
