"""The promises of the project as a whole."""

import runpy
import sys

import pytest

from tests.helpers import ROOT, SAMPLES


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
