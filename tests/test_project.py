"""The promises of the project as a whole."""

import ast
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jax
import numpy as np
import pyspiel
import pytest
from pettingzoo.test import api_test, seed_test

import ni
import qlearn
from ni.interop import openspiel as dice_spiel
from ni.interop.pettingzoo import LiarsDice
from qlearn.interop import openspiel as boxes_spiel
from qlearn.interop.pettingzoo import DotsAndBoxes

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests" / "samples" / "version1"


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return names + [node.module for node in nodes if isinstance(node, ast.ImportFrom)]


@pytest.mark.parametrize("package, other", [("ni", "qlearn"), ("qlearn", "ni")])
def test_imports_go_one_way(package, other):
    for path in (ROOT / package).rglob("*.py"):
        assert not {name.split(".")[0] for name in imports(path)} & {other, "experiments", "absl"}
    assert not [n for n in imports(ROOT / package / "game.py") if "agents" in n or "players" in n]


def test_importing_starts_no_backend():
    # JAX refuses this setting once a backend has started.
    code = (
        "import ni, qlearn, qlearn.network.player, jax; jax.config.update('jax_num_cpu_devices', 5)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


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


@pytest.mark.parametrize(
    "name, arguments, wanted",
    [
        ("million_games", [], "wins 42."),
        ("custom_agent", [], "Wins: ["),
        ("custom_ni", [], "NI plays 3x4"),
        ("inspect_q_table", [], "'first': 2, 'second': -2"),
        ("against_openspiel", ["2", str(SAMPLES / "table")], " of 2: "),
    ],
)
def test_the_examples_run(monkeypatch, capsys, name, arguments, wanted):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert wanted in capsys.readouterr().out


@pytest.mark.parametrize("make", [lambda: LiarsDice(ni.Rules.preset("perudo", 3, 2)), DotsAndBoxes])
def test_pettingzoo_accepts_the_environments(make):
    api_test(make(), num_cycles=100)
    seed_test(make, num_cycles=50)
    environment = make()
    environment.reset()
    with pytest.raises(ValueError, match="action"):
        environment.step(999)


def test_our_players_beat_random_bots_in_openspiel():
    game = dice_spiel.load_game(ni.Rules.preset("openspiel"))
    cases = [
        (game, dice_spiel.Bot(game, "zi")),
        (boxes_spiel.load_game(qlearn.Board()), boxes_spiel.Bot(qlearn.make_player("perfect"))),
    ]
    for game, bot in cases:
        bots = [pyspiel.make_uniform_random_bot(0, 0), bot]
        assert (
            np.mean(
                [pyspiel.evaluate_bots(game.new_initial_state(), bots, n)[1] for n in range(30)]
            )
            > 0.4
        )


def test_states_draw_themselves():
    def shapes(state, tag):
        return len(ElementTree.fromstring(state._repr_svg_()).findall(f"{{*}}{tag}"))

    dice = ni.init(ni.Rules.preset(), jax.random.key(0))
    assert shapes(dice, "circle") == dice.hands.sum(0) @ np.arange(1, 7)
    boxes = qlearn.step(qlearn.Board(), qlearn.init(qlearn.Board()), 3)
    assert (shapes(boxes, "path"), shapes(boxes, "circle")) == (1, 9)
    assert jax.tree.map(lambda x: x[None], boxes)._repr_svg_() is None
