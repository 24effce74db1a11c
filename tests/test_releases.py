"""What each release stored still opens. The releases themselves wrote `tests/samples`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
import qlearn
from bluffbox_common import formats, pytrees, sources, storage
from bluffbox_common.learner import LearnerSetup
from bluffbox_common.migrations import checkpoints, games
from experiments import commands
from experiments.dice import play
from experiments.flags import parsing
from experiments.runs import stored
from qlearn.play.learner import GAME_INTERFACE
from tests.helpers import ROOT, SAMPLES, result

SECOND, THIRD = SAMPLES.with_name("version2"), SAMPLES.with_name("version3")
FOURTH = SAMPLES.with_name("version4")
FINISHED = sorted(path.parent for path in SAMPLES.parent.glob("*/*/result.json"))


def assert_same(found, wanted, tolerance=0, key=""):
    """Holds a result to every key of a stored one. An interval may differ in its last digit."""
    if isinstance(wanted, dict):
        for name, part in wanted.items():
            if name == "version":
                continue
            assert_same(
                found[name], part, max(tolerance, 1e-15) if name == "ci95" else tolerance, name
            )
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


@pytest.mark.slow
def test_a_damaged_cache_costs_only_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("BLUFFBOX_CACHE", str(tmp_path / "cache"))
    as_a_user(["boxes_solve", "--noplot", f"--out={tmp_path / 'a'}"])
    for entry in (tmp_path / "cache" / "xla").glob("*-cache"):
        entry.write_bytes(entry.read_bytes()[:50])
    done = as_a_user(["boxes_solve", "--noplot", f"--out={tmp_path / 'b'}"])
    assert "compilation cache" in done.stderr and result(tmp_path / "a") == result(tmp_path / "b")


@pytest.mark.parametrize("run", FINISHED, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_a_stored_runs_flags_and_result_open(run):
    command = commands.load(stored.read_json(run / "result.json", "result")["command"])
    given = parsing.parse(command.Config, [f"--flagfile={run / 'config.flags'}"]).given
    assert f"--seed={command.Config(**given).seed}\n" in (run / "config.flags").read_text()


def test_a_stored_tournament_resumes_and_keeps_its_log(bluffbox):
    shutil.copytree(SAMPLES / "tournament-unfinished", "a")
    bluffbox("dice_tournament", "--out=a", "--resume")
    (log,) = (SAMPLES / "tournament-unfinished").glob("*games*")
    before, after = (path.read_text().splitlines() for path in (log, Path("a/games.jsonl")))
    assert 1 < len(before) <= len(after) == 1 + result("a")["games"] and after[:2] == before[:2]
    assert sum(one["wins"] for one in result("a")["agents"]) == result("a")["games"]


@pytest.mark.parametrize(
    "run", [SECOND / "dice-league", THIRD / "idle-settings"], ids=["league", "dice"]
)
@pytest.mark.slow
def test_stored_contests_go_on_to_their_last_game(bluffbox, run):
    shutil.copytree(f"{run}-unfinished", "a")
    bluffbox(result(run)["command"], "--out=a", "--resume")
    assert result("a")["games"] == result(run)["games"]


@pytest.mark.parametrize(
    "run",
    [
        SAMPLES / "table",
        *(
            pytest.param(run, marks=pytest.mark.slow)
            for run in (SECOND / "policy-network", SECOND / "graph-network")
        ),
        *(
            pytest.param(THIRD / name, marks=pytest.mark.slow)
            for name in (
                "table",
                "perceptron",
                "actor-critic",
                "small-mmd",
                "own-dice",
                "own-boxes",
            )
        ),
        *(
            pytest.param(FOURTH / name, marks=pytest.mark.slow)
            for name in ("opposed-actor-critic", "opposed-mmd", "idle-table", "opposed-graph")
        ),
    ],
    ids=lambda run: f"{run.parent.name}/{run.name}",
)
def test_stored_training_opens_and_goes_on_from_where_it_was(bluffbox, run):
    wanted = result(run)
    make = ni.make_agent if wanted["command"] == "dice_train" else qlearn.make_player
    make(shutil.copytree(run, "finished"))
    make(shutil.copytree(f"{run}-unfinished", "a"))
    bluffbox(wanted["command"], "--resume", "--out=a")
    curve = result("a")["curve"]
    for name, points in wanted["curve"].items():
        assert curve[name][0] == points[0] and len(curve[name]) == len(points), name
    # The random numbers differ from here on, but a learner that began again would fall far back.
    for name in wanted["curve"].keys() & {"optimal_move_rate", "exploitability"}:
        assert curve[name] == pytest.approx(wanted["curve"][name], abs=0.1)


@pytest.mark.parametrize("name, make", [("actor-critic", ni.init), ("own-boxes", qlearn.init)])
def test_a_stored_learners_games_under_way_keep_every_field(name, make):
    archive = storage.Archive(THIRD / f"{name}-unfinished" / "checkpoint.npz", formats.CHECKPOINT)
    names = np.load(archive.path).files
    prefix = next(one for one in names if one.endswith(".game.illegal")).removesuffix("illegal")
    old = {one.removeprefix(prefix): np.load(archive.path)[one] for one in names if prefix in one}
    if make is ni.init:
        rules = ni.Rules(dice=tuple(old["dice"].max(0)), faces=old["hands"].shape[-1])
        start = ni.init(rules, jax.random.key(0))
    else:
        start = qlearn.init(qlearn.Board(*old["owner"].shape[-2:]))
    fresh = jax.tree.map(lambda x: np.broadcast_to(x, old["illegal"].shape + x.shape), start)
    tree = {prefix.removeprefix("state.")[:-1]: fresh}
    arrays = games.migrated(archive, tree).arrays
    game = jax.tree.unflatten(jax.tree.structure(fresh), list(arrays.values()))
    for field in old.keys() - {"rewards", "legal_action_mask", "claim"}:
        assert np.array_equal(pytrees.storable(getattr(game, field)), old[field]), field
    assert old["bid" if make is ni.init else "drawn"].max() > 0


def test_a_stored_learner_that_kept_a_state_of_its_own_opens(tmp_path):
    class Keeper(qlearn.Learner):
        moves_per_step, step = 1, None

        def init(self, env, key):
            return {"seen": qlearn.init(env.board)}

        def agent(self, env, state):
            return qlearn.PythonPlayer(env.board, lambda turn: state["seen"].scores.tolist())

    old = {
        "current_player": np.int32(1),
        "terminated": np.True_,
        "illegal": np.False_,
        "drawn": np.uint32([15]),
        "scores": np.int32([0, 1]),
        "owner": np.int8([[1]]),
    }
    old, path = {f"state.seen.{name}": array for name, array in old.items()}, tmp_path / "a.npz"
    storage.save(path, formats.LEARNER._replace(version=1), {"arrays": list(old)}, old)
    setup = LearnerSetup("Keeper", Keeper(), qlearn.Env("1x1"), GAME_INTERFACE, 1, {})
    assert setup.load_agent(storage.Archive(path, formats.LEARNER)).function(None) == [0, 1]


def test_a_game_with_a_person_deals_what_it_did_in_the_last_release():
    hands = play._roll(ni.Rules.preset(dice=[5, 3]), np.uint32(7), 2, np.array([5, 2]))
    assert hands.tolist() == [[0, 1, 0, 1, 2, 1], [0, 0, 0, 0, 0, 2]]


def test_stored_runs_open(bluffbox):
    exact = qlearn.solve(qlearn.Board(1, 2)).move_values([1, 3])
    for name in ("table", "network"):
        assert qlearn.load_player(SAMPLES / name, 0).move_values([1, 3]) == pytest.approx(
            exact, abs=0.3
        )
    assert ni.load_strategy(SAMPLES / "strategy").value == pytest.approx(-1 / 9, abs=1e-4)
    grown = ni.load_strategy(SAMPLES.with_name("version3") / "whole-game")
    assert grown.certified(grown.rules, grown.books).guarantee == pytest.approx(0.484, abs=0.01)
    finished = [path.parent for path in SAMPLES.glob("*/result.json")]
    assert "dice_solve" in bluffbox("report", *finished)


@pytest.mark.slow
def test_stored_networks_and_principles_give_the_numbers_that_they_gave(bluffbox):
    runs = SECOND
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


def test_only_the_version_that_played_an_unlogged_game_plays_it_again(bluffbox):
    assert "only bluffbox 0.1.0" in bluffbox("replay", THIRD / "idle-settings", fails=True)
    assert "wins game 0" in bluffbox("replay", SAMPLES / "tournament")  # It has a log.


def test_a_stored_league_opens_with_its_wins_apart_from_its_score(bluffbox):
    shutil.copytree(THIRD / "league-unfinished", "a")
    bluffbox("league", "--resume", "--out=a")
    opened = stored.read_json(THIRD / "league" / "result.json", "result")["ratings"]
    for ratings in opened, result("a")["ratings"]:  # Each game gives out one point.
        assert sum(one["score"] for one in ratings) == result("a")["games"]
        assert sum(one["wins"] for one in ratings) < result("a")["games"]
    assert [one["score"] for one in opened] == [
        o["wins"] for o in result(THIRD / "league")["ratings"]
    ]
    assert all(one["wins"] < one["score"] for one in opened)
    assert json.loads(Path("a/provenance.json").read_text())["started_by"] == "0.1.0"


@pytest.mark.slow
def test_stored_flags_keep_their_meaning(bluffbox):
    for name in ("sweep", "idle-settings"):
        wanted = result(THIRD / name)
        bluffbox(wanted["command"], f"--flagfile={THIRD / name}/config.flags", f"--out={name}")
    assert result("sweep")["axes"] == {"dice": ["1,2"]}
    assert_same(result("idle-settings")["rules"], wanted["rules"])
    game = "--rules=perudo", "--faces=3", "--noplot"
    bluffbox("dice_exploit", *game, f"--agent={THIRD / 'calza-round'}", "--out=a")
    assert result("a")["exploitability"] == pytest.approx(
        result(THIRD / "calza-round")["exploitability"], abs=1e-6
    )


@pytest.mark.parametrize(
    "name, holds",
    [
        ("calza-game", lambda found: found["guarantee"] > 0.4),
        ("round", lambda found: found["exploitability"] <= 0.0001),
        ("sampled-exploit", lambda found: found["samples"] == 16 and found["bounds"][0] > 0),
    ],
)
@pytest.mark.slow
def test_stored_solves_and_samples_go_on(bluffbox, name, holds):
    folder = Path(shutil.copytree(THIRD / f"{name}-unfinished", "a"))
    bluffbox(stored.command_of(folder), "--resume", "--out=a")
    assert holds(result("a"))


@pytest.mark.slow
def test_stored_options_that_are_now_refused_as_idle_still_open(bluffbox):
    shutil.copytree(FOURTH / "idle-options-unfinished", "a")
    bluffbox("dice_tournament", "--resume", "--out=a")
    bluffbox("dice_tournament", f"--flagfile={FOURTH / 'idle-options/config.flags'}", "--out=b")
    wanted = result(FOURTH / "idle-options")
    assert result("a")["agents"] == result("b")["agents"]
    assert [one["name"] for one in result("b")["agents"]] == [a["name"] for a in wanted["agents"]]
    assert "wins game 0" in bluffbox("replay", FOURTH / "idle-options")


def test_a_stored_sweep_over_the_reward_for_a_win_keeps_its_reward_for_a_loss(bluffbox):
    bluffbox("sweep", f"--flagfile={FOURTH / 'win-sweep/config.flags'}", "--out=a")
    for run in ("point0-seed0", "point1-seed0"):
        then, now = (stored.settings(sweep / run) for sweep in (FOURTH / "win-sweep", Path("a")))
        assert now == then and now["loss_reward"] == "-2.0"


def test_a_stored_baseline_is_no_new_input_of_a_run_that_played_it():
    with sources.recording() as inputs:
        ni.make_agent(THIRD / "small-mmd")
    assert not inputs.objects and inputs.files


def test_a_stored_belief_gets_a_column_for_the_blind_bidder():
    path = FOURTH / "policy-opponent-unfinished" / "checkpoint.npz"
    name, rules = (
        "state.learner.games.0.memories.0.joint",
        ni.Rules.preset(players=2, dice=1, faces=3),
    )
    old, today = np.load(path)[name], ni.NI(principles="selfplay").start(rules).joint
    fresh = {name: np.zeros((*old.shape[:2], *today.shape), "f4")}
    found = checkpoints.migrated("dice_train", storage.Archive(path, formats.CHECKPOINT), fresh)
    assert found[name].shape == fresh[name].shape
    assert (found[name][..., :-1] == old).all() and not found[name][..., -1].any()


def test_a_stored_fit_of_a_policy_keeps_its_softer_start():
    kind, file = commands.load("dice_fit").Config, FOURTH / "policy-fit" / "config.flags"
    assert kind(**parsing.parse(kind, [f"--flagfile={file}"]).given).logit_scale == 0.7
    assert type(ni.make_agent(file.parent)) is type(ni.make_agent("selfplay"))
