"""The examples and the tutorial run as written."""

import re
import runpy
import sys

import pytest

from tests.helpers import ROOT, SAMPLES


@pytest.mark.parametrize(
    "name, arguments, wanted",
    [
        ("million_games", [], "wins 42."),
        ("custom_agent", [], "Wins: ["),
        pytest.param("ppo", ["2"], "of 2,000 games against ZI", marks=pytest.mark.slow),
        ("custom_q_learning", [], "Seed 2 wins 1"),
        ("custom_ni", [], "NI plays 3x4"),
        pytest.param("inspect_q_table", [], "'first': 2, 'second': -2", marks=pytest.mark.slow),
        ("against_openspiel", ["2", str(SAMPLES / "table")], " of 2: "),
    ],
)
@pytest.mark.optimised
def test_the_examples_run(monkeypatch, capsys, name, arguments, wanted):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert wanted in capsys.readouterr().out


@pytest.mark.slow
def test_the_tutorial_runs_as_written(capsys):
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "your-own-method.md").read_text("utf-8"), re.S
    )
    exec("\n".join(blocks), {"__name__": __name__})
    assert float(re.search(r"wins ([0-9.]+)%", capsys.readouterr().out)[1]) > 60
