import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from experiments import study
from experiments.studies import findings
from tests.helpers import result


def test_a_verdict_can_go_each_way():
    noise = np.random.default_rng(0).normal(size=100)
    verdicts = [
        findings.paired_verdict("", noise - noise.mean() + shift, 0 * noise).verdict
        for shift in (1, 0, -1)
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


@pytest.mark.parametrize("sign, verdict", [(1, "holds"), (-1, "fails")])
def test_the_claims_about_memory_follow_the_series(bluffbox, monkeypatch, sign, verdict):
    def play_series(tournament, numbers, size, afresh):
        wins = 10 + sign * (0 if afresh else 3 + numbers[0] % 2)
        return SimpleNamespace(winner=1 * (np.arange(20) >= wins))

    monkeypatch.setattr("experiments.dice.games.seating.play_series", play_series)
    assert verdicts_of(bluffbox, "memory", "--size=200", "--noplot") == [verdict] * 6


@pytest.mark.parametrize("better, verdict", [("ni:power=2", "holds"), ("ni", "fails")])
def test_the_claims_about_power_follow_the_games(bluffbox, monkeypatch, better, verdict):
    def play(setup, arms, games, count):
        """Gives each game's win, the leader's losses, and those of any opponent."""
        often = {arm: np.arange(games) < (70 if arm[0] == better else 30) for arm in arms}
        return {arm: np.stack([won, 2 * won, np.full(games, 2)], 1) for arm, won in often.items()}

    monkeypatch.setattr("experiments.studies.arms.play", play)
    found = verdicts_of(bluffbox, "power", "--size=100", "--noplot")
    assert found == ["holds", "holds", verdict, verdict]


# What each quick form decides: h for holds, f for fails, and u for unclear, with too few games.
# Most use an NI of one principle, which compiles quickly and is so weak that some claims fail.
QUICK = {
    "agents": ("reader", "hfuu"),
    "power": ("reader", "hhuu"),
    "discount": ("reader", "uu"),
    "rollouts": ("reader", "fhf"),
    "order": (None, "h"),
    "learning": (None, "huhhuh"),
    "field": ("fitted", "h"),
    "strangers": ("reader", "ff"),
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
    more = ["--size=128"] * (name in ("field", "calibration"))
    more += [f"--ni_principles={principles}"] * bool(principles)
    verdicts = verdicts_of(bluffbox, name, "--quick", *more)
    assert Path("a", f"{name}.png").exists()
    assert "".join(one[0] for one in verdicts) == wanted, result("a")["verdicts"]
    for one in result("a")["verdicts"]:  # A verdict on a gain follows from the interval shown.
        if signs := re.search(r"\(([-+])\S+ to ([-+])\S+\) points", one["evidence"]):
            is_zero = bool(re.search(r"[-+]0\.0( to|\))", one["evidence"]))
            by_signs = {"++": "holds", "--": "fails", "-+": "unclear"}["".join(signs.groups())]
            assert one["verdict"] == by_signs or (is_zero and one["verdict"] == "unclear"), one
