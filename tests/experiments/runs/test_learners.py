"""A user's learner as a run, in both games."""

import itertools
import json
import shutil
import struct
from pathlib import Path

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import ni
import qlearn
from bluffbox_common import formats, storage
from tests.helpers import ROOT, SAMPLES, break_off, result
from tests.oracles import boxes as oracle

HERE = "tests.experiments.runs.learners"
SMALL = "--rules=openspiel --dice=1 --faces=3 --noplot"
DICE = f"dice_train --learner={HERE}.Bandit:rate=0.2 {SMALL} --moves=640"
BOXES = f"boxes_train --learner={HERE}.BoxBandit --board=1x2 --games=100 --judged=0 --noplot"
RULES = ni.Rules.preset("openspiel", dice=1, faces=3)


def scalars(folder):
    """Reads event files as TensorBoard does: a restart withdraws the points from its step on."""
    found = {}
    for file in sorted(Path(folder).iterdir(), key=lambda file: file.stat().st_mtime_ns):
        data = file.read_bytes()
        while data:
            (size,) = struct.unpack("<Q", data[:8])
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            if event.HasField("session_log"):
                found = {key: value for key, value in found.items() if key[1] < event.step}
            found |= {(one.tag, event.step): one.simple_value for one in event.summary.value}
    return found


@pytest.mark.parametrize("line", [DICE, BOXES, f"{BOXES} --opponent=random+greedy"])
@pytest.mark.slow
def test_a_broken_off_learner_resumes_to_the_same_bytes(bluffbox, monkeypatch, line):
    bluffbox(*line.split(), "--out=whole")
    break_off(bluffbox, monkeypatch, f"{line} --tensorboard", "broken")
    bluffbox(line.split()[0], "--resume", "--out=broken")
    for name in ("result.json", "curve.csv", "learner.npz"):
        assert Path("broken", name).read_bytes() == Path("whole", name).read_bytes()
    (_, steps), *columns = result("whole")["curve"].items()
    wanted = {(n, step): x for n, xs in columns for step, x in zip(steps, xs, strict=True)}
    assert scalars("broken/tensorboard") == pytest.approx(wanted)


@pytest.mark.slow
def test_a_dice_run_names_its_agent_and_judges_it_exactly(bluffbox):
    bluffbox(*DICE.split(), "--out=a")
    curve, agent = result("a")["curve"], ni.make_agent("a")
    assert np.ptp(agent.likes) > 0 and curve["moves"][-1] == 640
    assert curve["exploitability"][-1] == pytest.approx(ni.tabulate(RULES, agent).exploitability)
    # A metric is its mean over the steps since the last point.
    ends = itertools.pairwise([0, *(moves // 16 for moves in curve["moves"])])
    assert curve["steps/done"] == pytest.approx([(low + 1 + high) / 2 for low, high in ends])
    assert curve["rate"] == pytest.approx([0.2] * len(curve["moves"]))
    bluffbox("dice_tournament", "--agents=Mine=a,zi", *SMALL.split(), "--games=8", "--out=b")
    assert [one["name"] for one in result("b")["agents"]] == ["Mine", "zi"]


@pytest.mark.slow
def test_a_boxes_run_names_its_player_and_judges_it_exactly(bluffbox):
    assert "Worst-case margin" in bluffbox(*BOXES.split(), "--plot", "--out=a")
    player, board, optimal = qlearn.make_player("a"), qlearn.Board(1, 2), []
    for count in range(board.lines):
        for drawn in map(frozenset, itertools.combinations(range(board.lines), count)):
            values = {n: oracle.move_value(board, drawn, n) for n in oracle.free(board, drawn)}
            line = max(values, key=lambda n: (player.likes[n], -n))
            optimal.append(values[line] == max(values.values()))
    assert 0 < np.mean(optimal) == pytest.approx(result("a")["optimal_move_rate"])
    bluffbox("boxes_evaluate", "--player=a", "--opponent=random", "--games=4", "--judged=0")
    assert "boxes_train" in bluffbox("report", "a")


@pytest.mark.parametrize(
    "fault, cause",
    [
        ("raises", "oops"),
        ("grows", "changes the shape of state.likes, from float32[8] to float32[9]"),
        ("vector", "'paid' is not"),
        pytest.param("no_agent", "returned a dict", marks=pytest.mark.slow),
        pytest.param("nan", "NaN or infinity in state.likes", marks=pytest.mark.slow),
        pytest.param("nan_metric", "NaN or infinity in loss", marks=pytest.mark.slow),
    ],
)
def test_a_faulty_learner_gets_one_message_that_names_it(bluffbox, fault, cause):
    line = f"dice_train --learner={HERE}.Bandit:fault={fault} {SMALL} --moves=640"
    message = bluffbox(*line.split(), fails=True).splitlines()[-1]
    assert message.startswith("error:") and f"{HERE}.Bandit" in message and cause in message


@pytest.mark.parametrize(
    "line, cause",
    [
        ("dice_train --learner=mdd", "one of actor_critic, mmd, nfsp"),
        ("dice_train --learner=mmd --width=8", "it needs --learner=actor_critic"),
        ("dice_train --learner=mmd:magnet=-1", "magnet"),
        (f"dice_train --learner={HERE}.BoxBandit", "is not an ni.Learner"),
        (f"boxes_train --learner={HERE}.Bandit", "is not a qlearn.Learner"),
        (f"{BOXES} --discount=0.5", "--discount would have no effect"),
    ],
)
def test_settings_that_a_learner_would_not_use_are_refused(bluffbox, line, cause):
    assert cause in bluffbox(*line.split(), fails=True)


def test_a_stored_learner_cannot_name_any_function(bluffbox):
    Path("theirs").mkdir()
    facts = {"learner": "os.mkdir:path=made", "total_moves": 1, "game": {}, "arrays": []}
    storage.save(Path("theirs/learner.npz"), formats.LEARNER, facts, {})
    assert "--allow=os.mkdir" in bluffbox("dice_tournament", "--agents=theirs,zi", fails=True)
    assert not Path("made").exists()


def test_a_stored_learner_plays_as_it_did():
    run = SAMPLES.with_name("version3") / "mmd"
    found = ni.tabulate(RULES, ni.make_agent(run)).exploitability
    assert found == pytest.approx(
        json.loads((run / "result.json").read_text())["exploitability"], abs=1e-5
    )


@pytest.mark.parametrize("learner", ["mmd:learning_rate=0.005", "nfsp"])
@pytest.mark.optimised
@pytest.mark.slow
def test_a_copy_of_a_baseline_nears_an_equilibrium(bluffbox, monkeypatch, tmp_path, learner):
    name, colon, options = learner.partition(":")
    shutil.copy(ROOT / "ni" / "learners" / f"{name}.py", f"my_{name}.py")
    monkeypatch.syspath_prepend(tmp_path)
    path = f"my_{name}.{name.upper()}{colon}{options}"
    bluffbox("dice_train", f"--learner={path}", *SMALL.split(), "--moves=5e5", "--out=a")
    first, *_, last = result("a")["curve"]["exploitability"]
    assert last < 0.12 and first > 0.3


@pytest.mark.parametrize("learner, opponents", [("mmd", ""), ("nfsp", "zi+ei,random")])
@pytest.mark.slow
def test_the_baselines_take_a_larger_table(bluffbox, learner, opponents):
    table = "--rules=perudo", "--players=3", "--dice=2", "--moves=1e4", "--noplot", "--out=a"
    bluffbox("dice_train", f"--learner={learner}:width=8", f"--opponents={opponents}", *table)
    rules = ni.Rules.preset("perudo", players=3, dice=2)
    games = ni.play_games(rules, ["a", "zi", "zi"], jax.random.key(0), np.arange(32))
    assert games.state.terminated.all() and not games.state.illegal.any()


def test_a_table_writes_its_curve_for_tensorboard(bluffbox):
    line = "boxes_train --board=1x2 --games=2000 --judged=0 --noplot --tensorboard --out=a"
    bluffbox(*line.split())
    curve = result("a")["curve"]
    last = scalars("a/tensorboard")["state_coverage", 2000]
    assert last == pytest.approx(curve["state_coverage"][-1])


def test_each_point_is_on_the_disk_for_tensorboard_as_soon_as_it_is_measured(bluffbox, monkeypatch):
    def save(run, done, state):
        seen.append(len({step for _, step in scalars("a/tensorboard")}))

    seen = []
    monkeypatch.setattr("experiments.runs.chunks.save", save)
    line = "boxes_train --board=1x2 --games=1e6 --judged=0 --noplot --tensorboard --out=a"
    bluffbox(*line.split(), "--checkpoint_seconds=0")
    assert sorted(set(seen)) == list(range(1, 21))
