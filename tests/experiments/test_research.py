import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from experiments import dice_tournament
from experiments.studies import findings
from experiments.support import stats
from experiments.sweeps import grid, outputs
from experiments.work import study


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_a_sweep_matches_single_runs_and_compiles_once(bluffbox, compilations):
    bluffbox(
        "boxes_train",
        "--games=3000",
        "--learning_rate=1",
        "--discount=0.5",
        "--seed=1",
        "--out=one",
        "--noplot",
    )
    compilations.clear()
    flags = "--grid=learning_rate=0.1,1", "--grid=discount=0.5,1", "--set=games=3000", "--seeds=3"
    bluffbox("sweep", "boxes_train", *flags, "--out=a")
    assert not compilations and Path("a/optimal_move_rate.png").exists()
    rows = list(csv.DictReader(Path("a/runs.csv").read_text().splitlines()))
    wanted = {"learning_rate": "1", "discount": "0.5", "metric": "optimal_move_rate"}
    values = [float(row["value"]) for row in rows if wanted.items() <= row.items()]
    assert len(rows) == 4 * 3 * 4 and values[1] == result("one")["optimal_move_rate"]
    found = result("a")["points"][2]["metrics"]["optimal_move_rate"]
    assert min(values) <= found["ci95"][0] < found["mean"] == np.mean(values) < found["ci95"][1]


def test_a_grid_reaches_the_options_of_agents():
    axes = grid.parse("agents=ni:power=3,zi|ei,ni; ni.power=1,2")
    found = [
        grid.settings_at(dice_tournament.Config, point)["agents"] for point in grid.points(axes, 1)
    ]
    assert found == ["ni:power=1,zi", "ni:power=2,zi", "ei,ni:power=1", "ei,ni:power=2"]


def test_a_csv_cell_is_never_a_formula():
    assert (
        outputs.csv_text("abc", [("=1+1", "-2", "@x,y")]).splitlines()[1] == "'=1+1,-2,\"'@x,y\",1"
    )


def test_the_bootstrap_interval_has_its_width():
    values = np.random.default_rng(0).normal(size=400)
    assert stats.bootstrap(values) == pytest.approx(
        values.mean() + np.array([-1.96, 1.96]) * values.std() / 20, abs=0.005
    )


def test_a_verdict_can_go_each_way():
    noise = np.random.default_rng(0).normal(size=100)
    verdicts = [
        findings.beats("", noise - noise.mean() + shift, 0 * noise).verdict for shift in (1, 0, -1)
    ]
    assert verdicts == ["holds", "unclear", "fails"]


@pytest.mark.parametrize("name", study.STUDIES)
def test_every_study_runs_in_its_quick_form(bluffbox, name):
    text = bluffbox("study", name, "--quick", "--out=a", "--devices=1")
    assert Path("a", f"{name}.png").exists() and result("a")["verdicts"]
    assert all(verdict["claim"] in text for verdict in result("a")["verdicts"])


def test_a_report_is_self_contained_and_keeps_text_as_text(bluffbox):
    bluffbox("boxes_solve", "--out=<i>[bold]a")
    assert "Saved in [red]b" in bluffbox("boxes_evaluate", "--player=random", "--out=[red]b")
    bluffbox("report", "<i>[bold]a", "[red]b", "--title=<script>&", "--out=c")
    page = Path("c/report.html").read_text()
    assert "<script>" not in page and "<i>" not in page and "&lt;script&gt;&amp;" in page
    assert re.findall(r'(?:src|href)="(.{4})', page) == ["#run", "#run", "data", "data"]
    assert "Moving second" in page and "<td>opponent</td><td>random</td>" in page
    Path("[red]b/result.json").write_text('{"format": "bluffbox result", "version": 1}')
    assert "not a whole boxes_evaluate result" in bluffbox("report", "[red]b", fails=True)


def test_the_benchmark_measures_both_sides(bluffbox):
    only = "--only=q_learning,random_2x2,random_rounds,cfr_plus,solve"
    bluffbox("benchmark", only, "--quick", "--repeats=1", "--noscaling", "--out=a")
    for work in result("a")["works"]:
        assert work["peers"] and all(
            side["median"] > 0 for side in (work["ours"], *work["peers"].values())
        )


def test_the_demo_shows_both_games(bluffbox):
    text = bluffbox("demo", "--games=2", "--out=a", "--noplot", "--devices=1")
    assert "2 games of classic" in text and "100.00%" in text
    assert sum(agent["wins"] for agent in result("a/dice")["agents"]) == 2
