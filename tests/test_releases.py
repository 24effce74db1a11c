"""The promises of the project as a whole."""

import json
import shutil
from pathlib import Path

import pytest

import ni
import qlearn
from tests.helpers import SAMPLES


@pytest.mark.parametrize("name", ["tournament", "table", "evaluation"])
def test_golden_results_catch_a_change_in_the_random_streams(bluffbox, name):
    wanted = json.loads((SAMPLES / name / "result.json").read_text())
    bluffbox(wanted["command"], f"--flagfile={SAMPLES / name / 'config.flags'}", "--out=a")
    assert json.loads(Path("a/result.json").read_text()) == wanted


@pytest.mark.parametrize("name", ["tournament", "table"])
def test_stored_checkpoints_resume(bluffbox, name):
    wanted = json.loads((SAMPLES / name / "result.json").read_text())
    shutil.copytree(SAMPLES / f"{name}-unfinished", "a")
    bluffbox(wanted["command"], "--out=a", "--resume")
    assert json.loads(Path("a/result.json").read_text()) == wanted
    for log in (SAMPLES / name).glob("games.jsonl"):
        assert Path("a/games.jsonl").read_bytes() == log.read_bytes()


def test_stored_runs_open(bluffbox):
    exact = qlearn.solve(qlearn.Board(1, 2)).move_values([1, 3])
    for name in ("table", "network"):
        assert qlearn.load_player(SAMPLES / name, 0).move_values([1, 3]) == pytest.approx(
            exact, abs=0.3
        )
    assert ni.load_strategy(SAMPLES / "strategy").value == pytest.approx(-1 / 9, abs=1e-4)
    finished = [path.parent for path in SAMPLES.glob("*/result.json")]
    assert "dice_solve" in bluffbox("report", *finished)
