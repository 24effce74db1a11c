import csv
import os
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
from experiments import dice_tournament
from experiments.output import tidy
from experiments.sweeps import grid
from tests.helpers import SAMPLES, result
from tests.rules import ONE_DIE


@pytest.mark.optimised
@pytest.mark.slow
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
    half = 4.302653 * np.std(values, ddof=1) / 3**0.5  # t-interval, two degrees of freedom
    assert found["mean"] == np.mean(values) and half > 0
    assert found["ci95"] == pytest.approx([found["mean"] - half, found["mean"] + half])


def test_a_grid_sets_the_options_of_agents():
    axes = grid.parse("agents=ni:power=3,zi|ei,ni; ni.power=1,2")
    found = [
        grid.settings_at(dice_tournament.Config, point)["agents"] for point in grid.points(axes, 1)
    ]
    assert found == ["ni:power=1,zi", "ni:power=2,zi", "ei,ni:power=1", "ei,ni:power=2"]


def test_a_csv_cell_is_never_a_formula():
    text = tidy.text_of([{"a": "=1+1", "b": "-2", "c": "@x,y"}])
    assert text.splitlines()[1] == "'=1+1,-2,\"'@x,y\",2"


def test_one_seed_gives_no_interval(bluffbox):
    assert "needs 2 seeds" in bluffbox("sweep", "--set=games=3000", "--seeds=1", "--out=a")
    assert result("a")["points"][0]["metrics"]["optimal_move_rate"]["ci95"] is None


@pytest.mark.slow
def test_a_sweep_draws_the_mean_curves_of_a_learners_option(bluffbox):
    learner = "learner=Mine=tests.experiments.runs.learners.Bandit"
    shared = f"--set={learner}; rules=openspiel; dice=1; faces=3; moves=320"
    bluffbox("sweep", "dice_train", "--grid=Mine.rate=0.1,1", shared, "--seeds=3", "--out=a")
    rows = list(csv.DictReader(Path("a/curves.csv").read_text().splitlines()))
    curves = [result(f"a/point1-seed{seed}")["curve"] for seed in range(3)]
    own = [row for row in rows if (row["Mine.rate"], row["metric"]) == ("1", "exploitability")]
    assert [int(row["step"]) for row in own] == curves[0]["moves"]
    values = np.array([curve["exploitability"] for curve in curves])
    half_width = 4.3027 * values.std(0, ddof=1) / 3**0.5  # t-interval, two degrees of freedom
    for column, sign in ("low", -1), ("mean", 0), ("high", 1):
        found = [float(row[column]) for row in own]
        assert found == pytest.approx(values.mean(0) + sign * half_width, abs=1e-4)
    assert {"curve_exploitability.png", "curve_steps%2Fdone.png"} < set(os.listdir("a"))
    bluffbox("report", "a/point0-seed0", "a/point1-seed2", "--out=b")
    assert "Mine.rate=1, seed=2" in Path("b/report.html").read_text()


@pytest.mark.slow
def test_a_metric_that_never_varies_gets_no_plot(bluffbox):
    shared = "--set=board=1x1; games=3000; judged=0"
    bluffbox("sweep", "boxes_train", "--grid=discount=0.9,1", shared, "--seeds=2", "--out=a")
    assert "optimal_move_rate" in Path("a/curves.csv").read_text()
    assert not list(Path("a").glob("*optimal_move_rate.png"))


def test_a_comma_separates_the_values_of_every_axis():
    assert grid.parse("dice=1,2; opponents=zi,random") == {
        "dice": ["1", "2"],
        "opponents": ["zi", "random"],
    }
    assert grid.parse("dice=1,2|2,1; opponents=zi,ei|") == {
        "dice": ["1,2", "2,1"],
        "opponents": ["zi,ei"],
    }
    with pytest.raises(ValueError, match=r"put \| between line-ups"):
        grid.parse("agents=ni,zi")


@pytest.mark.slow
def test_an_interval_is_clipped_to_the_range_of_its_metric(bluffbox):
    shared = "--set=player=greedy; opponent=random; board=1x2; games=3"
    bluffbox("sweep", "boxes_evaluate", shared, "--seeds=2", "--noplot", "--out=a")
    bluffbox(
        "sweep", "boxes_train", "--set=games=300; judged=0", "--seeds=2", "--noplot", "--out=b"
    )
    for name, found in result("a")["points"][0]["metrics"].items():
        low, high = found["ci95"]
        assert -2 <= low <= high <= 2 if "margin" in name else 0 <= low < high <= 1
    for row in csv.DictReader(Path("b/curves.csv").read_text().splitlines()):
        least, most = (-4, 4) if "worst" in row["metric"] else (0, 1)
        assert least <= float(row["low"]) <= float(row["high"]) <= most


@pytest.mark.slow
def test_a_sweep_of_dice_train_names_its_networks(bluffbox, monkeypatch):
    monkeypatch.setattr("experiments.dice.train.CURVE_POINTS", 1)
    shared = "--set=rules=common; dice=1; faces=3; width=8; moves=1", "--seeds=2", "--noplot"
    bluffbox("sweep", "dice_train", *shared, "--out=a")
    seen, runs = (
        ni.observe(ni.init(ONE_DIE, jax.random.key(0)), 0),
        sorted(Path("a").glob("point*")),
    )
    each = [ni.make_agent(run).policy(ONE_DIE, (), seen) for run in runs]
    found = [one.policy(ONE_DIE, (), seen) for one in ni.make_agent("ni:principles=a").family[:3]]
    assert np.abs(each[0] - each[1]).max() > 1e-4
    np.testing.assert_allclose(found, [np.mean(each, 0), *each], atol=1e-6)

    runs[1].rename("moved")
    with pytest.raises(ni.InputError, match="has lost its run point0-seed1"):
        ni.make_agent("a")
    Path("a/result.json").unlink()
    with pytest.raises(ni.InputError, match="has not finished"):
        ni.make_agent("a")


def test_a_sweep_that_trained_no_policy_is_no_agent():
    with pytest.raises(ni.InputError, match="not all its runs trained a policy"):
        ni.make_agent(SAMPLES.with_name("version4") / "win-sweep")


def test_a_mistyped_base_folder_is_refused(bluffbox):
    flags = "--set=games=100", "--seeds=1", "--base=nowhere", "--noplot"
    assert "--base=nowhere is not a folder" in bluffbox("sweep", "boxes_train", *flags, fails=True)


def test_a_flag_that_every_run_needs_is_asked_for_in_set(bluffbox):
    assert "--set: --player" in bluffbox("sweep", "boxes_evaluate", fails=True)


def test_the_base_folder_is_read_like_any_other_flag(bluffbox):
    Path("mine.flags").write_text("--base=nowhere\n")
    for flags in (["--base=AUTO"], ["--flagfile=mine.flags", "--base=."]):
        assert "--set: --player" in bluffbox("sweep", "boxes_evaluate", *flags, fails=True)
