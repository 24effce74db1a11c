from pathlib import Path

import numpy as np
import pytest

from experiments import study
from experiments.studies import findings
from tests.helpers import result


def test_a_verdict_can_go_each_way():
    noise = np.random.default_rng(0).normal(size=100)
    verdicts = [
        findings.beats("", noise - noise.mean() + shift, 0 * noise).verdict for shift in (1, 0, -1)
    ]
    assert verdicts == ["holds", "unclear", "fails"]


def verdicts_of(bluffbox, name, *flags):
    text = bluffbox("study", name, *flags, "--out=a", "--devices=1")
    assert all(verdict["claim"] in text for verdict in result("a")["verdicts"])
    return [verdict["verdict"] for verdict in result("a")["verdicts"]]


# The agents as the claims rank them, the weakest first.
RANKED = [
    *("zi", "ni:floor=1", "ei", "ni:principles=soft", "ni:principles=wide", "ni:react=false"),
    *("ni:estimator=sampled", "ni", "ni:equilibrium=2", "ni:discount=0.95", "ni:discount=0.8"),
]


@pytest.mark.parametrize("ranked, verdict", [(RANKED, "holds"), (RANKED[::-1], "fails")])
@pytest.mark.parametrize("name", ["agents", "field", "strangers", "rules", "options", "discount"])
def test_each_claim_of_strength_follows_the_games(bluffbox, monkeypatch, name, ranked, verdict):
    def wins(setup, arms, games):
        return {arm: 1 * (np.arange(games) < 8 * ranked.index(arm[0])) for arm in arms}

    monkeypatch.setattr("experiments.studies.arms.wins", wins)
    assert set(verdicts_of(bluffbox, name, "--size=100", "--noplot")) == {verdict}


# The verdicts of each quick form, as holds, fails or unclear. Most use an NI of one principle,
# which compiles quickly and is weak enough for some claims to fail.
QUICK = {
    "agents": ("reader", "hfuu"),
    "power": ("reader", "hhuu"),
    "discount": ("reader", "uu"),
    "rollouts": ("reader", "fhf"),
    "order": ("reader", "h"),
    "learning": ("reader", "huhhuh"),
    "field": ("fitted", "h"),
    "strangers": ("reader", "uf"),
    "memory": ("reader", "uu"),
    "rules": ("reader", "f"),
    "options": ("reader", "u"),
    "calibration": ("reader", "f"),
}


@pytest.mark.parametrize(
    "name",
    [n if n == "order" else pytest.param(n, marks=pytest.mark.slow) for n in study.STUDIES],
)
def test_every_study_reaches_its_verdicts_in_its_quick_form(bluffbox, name):
    principles, wanted = QUICK[name]
    verdicts = verdicts_of(bluffbox, name, "--quick", f"--ni_principles={principles}")
    assert Path("a", f"{name}.png").exists()
    assert "".join(verdict[0] for verdict in verdicts) == wanted, result("a")["verdicts"]
