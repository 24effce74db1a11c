"""A user's folder or module that has the name of one of ours, or of Python's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bluffbox_common import instantiate
from qlearn.table import targets
from tests.helpers import ROOT

PLANTED = "import pathlib\npathlib.Path('IT RAN').touch()\n"


@pytest.fixture(autouse=True)
def working_folder_last_on_the_path(bluffbox, monkeypatch):
    monkeypatch.setattr(sys, "path", [*filter(None, sys.path), str(Path.cwd())])


def plant(file, text=PLANTED):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text)


@pytest.mark.parametrize(
    "file, path",
    [
        ("experiments/rules.py", "experiments.rules.soft"),
        ("experiments/sweep.py", "experiments.sweep.run"),  # Ours has a function of that name.
        ("qlearn/mine/__init__.py", "qlearn.mine.soft"),
        ("ni/rules.py", "ni.rules.soft"),
        ("tools/rules.py", "tools.rules.soft"),
        ("random.py", "random.choice"),
    ],
)
def test_the_clash_is_named_and_nothing_is_run(bluffbox, file, path):
    plant(file)
    error = bluffbox("boxes_train", f"--update={path}", fails=True)
    assert f"your {Path(file).parts[0]}" in error and "is hidden by" in error
    Path("stored.flags").write_text(f"--update={path}")
    assert "is hidden by" in bluffbox("boxes_train", "--flagfile=stored.flags", fails=True)
    assert not Path("IT RAN").exists()


def test_the_clash_is_named_when_a_users_module_imports_the_hidden_one(bluffbox):
    plant("experiments/helpers.py")
    plant("uses_helpers.py", "from experiments import helpers")
    error = bluffbox("boxes_train", "--update=uses_helpers.soft", fails=True)
    assert "your experiments is hidden by" in error


def test_our_own_code_is_still_found_beside_such_a_folder_or_a_copy_of_it():
    plant("qlearn/__init__.py")
    Path("qlearn/table").mkdir()
    shutil.copy(targets.__file__, "qlearn/table")
    assert instantiate.import_object("qlearn.table.targets.sarsa") is targets.sarsa


def test_a_users_folder_does_not_take_the_place_of_our_packages():
    for name in ("ni", "qlearn", "bluffbox_common"):
        plant(f"{name}/__init__.py")
    for command in ("dice_tournament", "boxes_train"):
        done = subprocess.run(
            [sys.executable, "-m", f"experiments.{command}", "--help"],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
        )
        assert "--games" in done.stdout and not Path("IT RAN").exists(), done.stderr
