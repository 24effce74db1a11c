"""The promises of the project as a whole."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ni
import qlearn
from tests.helpers import ROOT, SAMPLES, result

RELEASED_NAMES = {
    ni: "NI Agent Move Observation PolicyAgent PythonBot Response Rules Seat State Strategy Turn "
    "View bid_ladder init load_strategy make_agent observe parse_move play_games sample_size solve "
    "step tabulate to_action to_move",
    qlearn: "Board Learned Player Solution State init load_player make_player parse_board "
    "parse_line play_games solve step",
}


def assert_same(found, wanted, tolerance=0, key=""):
    """Holds a result to every key of a stored one. An interval may differ in its last digit."""
    if isinstance(wanted, dict):
        for name, part in wanted.items():
            assert_same(found[name], part, 1e-15 if name == "ci95" else tolerance, name)
    elif isinstance(wanted, list):
        for pair in zip(found, wanted, strict=True):
            assert_same(*pair, tolerance, key)
    else:
        assert found == wanted or (tolerance and abs(found - wanted) <= tolerance), key


def as_a_user(*lines):
    """Runs command lines in a process that has none of the tests' compiler settings."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "XLA_"))}
    code = f"from experiments import cli; assert not any(map(cli.launch, {lines!r}))"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_released_names_remain():
    for package, names in RELEASED_NAMES.items():
        assert all(name in package.__all__ and getattr(package, name) for name in names.split())


def test_golden_results_hold_under_the_compiler_settings_that_users_get(tmp_path):
    names = [
        "tournament",
        "ni-tournament",
        "table",
        "scheduled-table",
        "evaluation",
        "exploit",
        "advice",
    ]
    as_a_user(
        *(
            [
                result(SAMPLES / n)["command"],
                f"--flagfile={SAMPLES / n}/config.flags",
                f"--out={tmp_path / n}",
            ]
            for n in names
        )
    )
    for name in names:
        found, wanted = result(tmp_path / name), result(SAMPLES / name)
        if name == "advice":  # Its values are sums of floats, so processors differ, and ties flip.
            for one in (found, wanted):
                one["options"] = {option["move"]: option for option in one["options"]}
        assert_same(found, wanted, 1e-4 * (name == "advice"))
        for log in (SAMPLES / name).glob("games.jsonl"):
            assert (tmp_path / name / log.name).read_bytes() == log.read_bytes()


def test_a_damaged_cache_costs_only_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("BLUFFBOX_CACHE", str(tmp_path / "cache"))
    as_a_user(["boxes_solve", "--noplot", f"--out={tmp_path / 'a'}"])
    for entry in (tmp_path / "cache" / "xla").glob("*-cache"):
        entry.write_bytes(entry.read_bytes()[:50])
    done = as_a_user(["boxes_solve", "--noplot", f"--out={tmp_path / 'b'}"])
    assert "compilation cache" in done.stderr and result(tmp_path / "a") == result(tmp_path / "b")


@pytest.mark.parametrize("name", ["tournament", "table"])
def test_stored_checkpoints_resume(bluffbox, name):
    wanted = result(SAMPLES / name)
    shutil.copytree(SAMPLES / f"{name}-unfinished", "a")
    bluffbox(wanted["command"], "--out=a", "--resume")
    assert_same(result("a"), wanted)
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


def test_stored_networks_and_principles_give_the_numbers_that_they_gave(bluffbox):
    runs = SAMPLES.with_name("version2")
    rules = ni.Rules.preset(players=2, dice=2, faces=4)
    seat = ni.Seat(rules, f"ni:principles={runs / 'principles'}")
    seat.start_round([2, 2], "23", opener=0)
    seat.observe(0, "1x2")
    seat.observe(1, "1x3")
    belief, observation, _ = seat.decision()
    found = {
        "graph": list(qlearn.load_player(runs / "graph", 0).move_values([1, 3]).values()),
        "policy": ni.make_agent(runs / "policy").policy(rules, (), observation).tolist(),
        "principles": belief.joint[0, :, :2].ravel().tolist(),
    }
    assert_same(found, json.loads((runs / "numbers.json").read_text()), 1e-4)
    assert "league" in bluffbox("report", *(path.parent for path in runs.glob("*/result.json")))
