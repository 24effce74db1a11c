"""The promises of the project as a whole."""

import ast
import graphlib
import subprocess
import sys

import numpy as np
import pytest

import ni
import qlearn
from tests.helpers import ROOT

# Each folder may import only those after it. A tuple's folders do not import each other.
ORDER = [
    ("tools",),
    ("experiments.benchmarks",),
    ("experiments.studies", "experiments.sweeps", "experiments.reports"),
    ("experiments.contests",),
    ("experiments.dice", "experiments.boxes"),
    ("experiments.dice.table",),
    ("experiments.dice.games", "experiments.dice.logs"),
    ("experiments",),
    ("experiments.runs",),
    ("experiments.flags", "experiments.output"),
    ("ni.learners",),
    ("ni", "qlearn"),
    ("ni.interop", "qlearn.interop"),
    ("ni.exploitability",),
    ("ni.play", "qlearn.play"),
    ("ni.fitting",),
    ("ni.search",),
    ("ni.naive", "qlearn.table", "qlearn.network"),
    ("ni.naive.principles",),
    ("ni.selfplay",),
    ("ni.agents", "qlearn.players"),
    ("ni.equilibrium.sparse_tree",),
    ("ni.equilibrium.full_tree", "qlearn.solver"),
    ("ni.inference",),
    ("ni.game", "qlearn.game"),
    ("bluffbox_common", "bluffbox_common.migrations"),
]
BARRED = {
    "ni.": ("qlearn", "absl"),
    "qlearn.": ("ni", "absl"),
    "experiments.dice.": ("qlearn",),
    "experiments.runs.": ("ni", "qlearn"),
}
LEVEL = {folder: level for level, folders in enumerate(ORDER) for folder in folders}
PACKAGES = "ni", "qlearn", "experiments", "bluffbox_common", "tools"
SOURCES = [path.relative_to(ROOT) for name in PACKAGES for path in (ROOT / name).rglob("*.py")]


def imports(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).split(".") for alias in node.names)


def folder_of(parts):
    depth = max(n for n in range(1, len(parts) + 1) if ROOT.joinpath(*parts[:n]).is_dir())
    return ".".join(parts[:depth])


def test_imports_go_one_way():
    for path in SOURCES:
        own = folder_of(path.parts)
        barred = {
            name for prefix in BARRED if f"{own}.".startswith(prefix) for name in BARRED[prefix]
        }
        for parts in imports(path):
            assert parts[0] not in barred, (path, parts)
            if parts[0] in PACKAGES and not parts[0] == path.parts[0] == "bluffbox_common":
                assert folder_of(parts) == own or LEVEL[folder_of(parts)] > LEVEL[own], (
                    path,
                    parts,
                )
                assert not any(part.startswith("_") for part in parts), (path, parts)


def test_the_plain_method_imports_no_network_solver_or_fitting():
    allowed = "ni.naive", "ni.game", "ni.inference", "ni.agents.base"
    method = [path for path in SOURCES if path.parts[:2] == ("ni", "naive")]
    used = {".".join(parts) for path in method for parts in imports(path) if parts[0] == "ni"}
    assert used and not {name for name in used if not name.startswith(allowed)}


def test_no_modules_import_each_other():
    modules = {path.with_suffix("").parts: path for path in SOURCES}
    graph = {
        name: {tuple(parts[:end]) for parts in imports(path) for end in (-1, None)} & modules.keys()
        for name, path in modules.items()
    }
    assert ("ni", "naive", "belief") in graph["ni", "naive", "agent"]
    graphlib.TopologicalSorter(graph).prepare()  # It raises on a cycle, and names it.


@pytest.mark.slow
def test_importing_starts_no_backend():
    libraries = [path for path in SOURCES if path.parts[0] not in ("experiments", "tools")]
    modules = [".".join(path.with_suffix("").parts) for path in libraries]
    assert "ni.naive.agent" in modules
    # JAX refuses this setting once a backend has started.
    code = f"import {', '.join(modules)}, jax; jax.config.update('jax_num_cpu_devices', 5)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_a_bug_keeps_its_traceback_and_bad_input_does_not(bluffbox, monkeypatch):
    assert "--board" in bluffbox("boxes_solve", "--board=0", fails=True)
    assert ni.InputError is qlearn.InputError and issubclass(ni.InputError, ValueError)
    monkeypatch.setattr(
        "experiments.boxes.players.parse_board", lambda text: np.ones(2) + np.ones(3)
    )
    with pytest.raises(ValueError, match="broadcast"):
        bluffbox("boxes_solve", "--board=2")
