from pathlib import Path

import numpy as np
import pytest

from experiments.studies import catalogue as study
from experiments.studies import findings
from tests.helpers import result


def test_a_verdict_can_go_each_way():
    noise = np.random.default_rng(0).normal(size=100)
    verdicts = [
        findings.beats("", noise - noise.mean() + shift, 0 * noise).verdict for shift in (1, 0, -1)
    ]
    assert verdicts == ["holds", "unclear", "fails"]


@pytest.mark.parametrize(
    "name",
    [
        name if name == "order" else pytest.param(name, marks=pytest.mark.slow)
        for name in study.STUDIES
    ],
)
def test_every_study_runs_in_its_quick_form(bluffbox, name):
    text = bluffbox("study", name, "--quick", "--out=a", "--devices=1")
    assert Path("a", f"{name}.png").exists() and result("a")["verdicts"]
    assert all(verdict["claim"] in text for verdict in result("a")["verdicts"])
