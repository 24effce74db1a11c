"""The promises of the project as a whole."""

import ast
import subprocess
import sys
from xml.etree import ElementTree

import jax
import numpy as np
import pytest

import ni
import qlearn
from tests.helpers import ROOT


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


def test_states_draw_themselves():
    def shapes(state, tag):
        return len(ElementTree.fromstring(state._repr_svg_()).findall(f"{{*}}{tag}"))

    dice = ni.init(ni.Rules.preset(), jax.random.key(0))
    assert shapes(dice, "circle") == dice.hands.sum(0) @ np.arange(1, 7)
    boxes = qlearn.step(qlearn.Board(), qlearn.init(qlearn.Board()), 3)
    assert (shapes(boxes, "path"), shapes(boxes, "circle")) == (1, 9)
    assert jax.tree.map(lambda x: x[None], boxes)._repr_svg_() is None
