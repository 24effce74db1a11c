"""`boxes_train --start`, and the rewards that a run is given."""

from pathlib import Path

import numpy as np
import pytest

import qlearn
from tests.helpers import SAMPLES, break_off, result

QUIET = "--noplot", "--judged=0"


def visits(run):
    return np.load(f"{run}/visits.npz")["visits"]


@pytest.mark.parametrize("update", ["negamax", pytest.param("double", marks=pytest.mark.slow)])
def test_each_run_that_goes_on_adds_new_games_to_the_visit_counts(bluffbox, update):
    line = "boxes_train", "--games=64", "--exploration=random", f"--update={update}", *QUIET
    bluffbox(*line, "--board=1x2", "--nosymmetries", "--out=a")
    bluffbox(*line, "--start=a", "--out=b")
    bluffbox(*line, "--start=b/player.npz", "--out=c")
    games = visits("a"), visits("b") - visits("a"), visits("c") - visits("b")
    assert [(one.min(), one.sum()) for one in games] == [(0, 64 * 7)] * 3
    assert len({one.tobytes() for one in games}) == 3


@pytest.mark.slow
def test_two_runs_are_as_good_as_one_of_twice_the_length(bluffbox):
    line = "boxes_train", "--board=2x3", "--batch_size=64", *QUIET
    bluffbox(*line, "--games=16000", "--out=half")
    bluffbox(*line, "--games=16000", "--start=half", "--out=both")
    bluffbox(*line, "--games=32000", "--out=whole")
    half, both, whole = (result(run)["optimal_move_rate"] for run in ("half", "both", "whole"))
    assert whole > half + 0.1 and both == pytest.approx(whole, abs=0.02)


@pytest.mark.slow
def test_visit_counts_come_from_a_checkpoint_or_are_said_to_be_missing(bluffbox, monkeypatch):
    break_off(bluffbox, monkeypatch, "boxes_train --board=1x2 --games=2e4 --noplot", "a")
    bluffbox("boxes_train", "--start=a", "--games=10", *QUIET, "--out=b")
    assert visits("b").sum() == np.load("a/checkpoint.npz")["state.learner.visits"].sum() + 70
    said = bluffbox("boxes_train", f"--start={SAMPLES / 'table'}", "--games=10", *QUIET)
    assert "kept no visit counts" in said


@pytest.mark.parametrize(
    "flags, loss", [("--win_reward=0", 0), ("--win_reward=7", -7), ("--loss_reward=1", 1), ("", -2)]
)
def test_the_loss_follows_the_win_unless_it_is_given(bluffbox, flags, loss):
    bluffbox("boxes_train", "--games=10", *QUIET, *flags.split(), "--out=a")
    assert f"--loss_reward={float(loss)}\n" in Path("a/config.flags").read_text()


def test_it_follows_in_python_too():
    table = qlearn.TableLearner(win_reward=7)
    assert table.result_reward(np.array([-2, 0, 2])).tolist() == [-7, 0, 7]
    assert qlearn.NetworkLearner(win_reward=7)._rewards.loss == -7
    assert qlearn.NetworkLearner(win_reward=7, loss_reward=1)._rewards.loss == 1
