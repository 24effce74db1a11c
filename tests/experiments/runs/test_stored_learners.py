"""A learner's folder opens as the agent that was trained, whatever happens to its code."""

import importlib
import re
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
from tests.helpers import ROOT, break_off, result

SMALL = "--rules=openspiel --dice=1 --faces=3 --noplot"
RULES = ni.Rules.preset("openspiel", dice=1, faces=3)
MINE = """
import dataclasses
import jax
import jax.numpy as jnp
import ni
from tests.experiments.runs.learners import Bandit

SHARPNESS = 1.0

def scaled(likes, heat):
    return SHARPNESS * likes / heat

@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    likes: jax.Array

    def __call__(self, heat):
        return scaled(self.likes, heat)

@dataclasses.dataclass(frozen=True)
class Holding(ni.PolicyAgent):
    scores: object
    heat: float

    def policy(self, rules, memory, observation):
        return jax.nn.softmax(self.scores(self.heat), where=observation.legal_action_mask)

@dataclasses.dataclass(frozen=True)
class Mine(Bandit):
    holder: str = "partial"
    heat: float = 0.25
    layers: tuple = (1, (2, 3))

    def step(self, env, state, key):
        from helpers import rate

        return Bandit.step(dataclasses.replace(self, rate=rate.RATE), env, state, key)

    def agent(self, env, state):
        likes = state["likes"] * self.layers[0]
        if self.holder == "games":
            likes = 3.0 * state["games"].legal_action_mask.sum(0)
        if self.holder == "slots":
            return Holding(Slotted(likes), self.heat)
        return Holding(jax.tree_util.Partial(scaled, likes), self.heat)
"""


def forget():
    for name in ("mine", "helpers", "helpers.rate"):
        sys.modules.pop(name, None)
    importlib.invalidate_caches()


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))
    forget()


def train(learner="mine.Mine"):
    return f"dice_train --learner={learner} {SMALL} --moves=640"


@pytest.fixture(autouse=True)
def own_code(bluffbox, monkeypatch):
    Path("mine.py").write_text(MINE)
    Path("helpers").mkdir()
    Path("helpers/rate.py").write_text("RATE = 0.1")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    forget()


def exploitability(run):
    return pytest.approx(ni.tabulate(RULES, str(run)).exploitability, abs=1e-6)


@pytest.mark.parametrize("holder", ["partial", "slots"])
@pytest.mark.slow
def test_an_agent_opens_with_its_weights_however_it_holds_them(bluffbox, holder):
    bluffbox(*train(f"mine.Mine:holder={holder}").split(), "--out=a")
    assert result("a")["exploitability"] == exploitability("a")


@pytest.mark.slow
def test_an_agent_that_would_open_as_another_ends_its_run_at_once(bluffbox):
    error = bluffbox(*train("mine.Mine:holder=games").split(), "--out=a", fails=True)
    assert "plays differently when it is opened" in error and not Path("a/learner.npz").exists()


@pytest.mark.slow
def test_a_finished_run_keeps_its_options_and_notices_other_edits_that_matter(bluffbox):
    bluffbox(*train().split(), "--out=a")
    edit("mine.py", "heat: float = 0.25", "heat: float = 50.0")
    edit("mine.py", "(1, (2, 3))", "(-1,)")
    assert result("a")["exploitability"] == exploitability("a")
    assert result("a")["options"] == {"rate": 0.1, "heat": 0.25}
    edit("mine.py", "SHARPNESS = 1.0", "SHARPNESS = -1.0")
    with pytest.raises(ni.InputError, match="no longer plays as it did"):
        ni.make_agent("a")


@pytest.mark.slow
def test_a_resume_refuses_an_edit_to_a_module_that_the_learner_imports(bluffbox, monkeypatch):
    break_off(bluffbox, monkeypatch, train(), "a")
    edit("helpers/rate.py", "0.1", "0.7")
    assert "rate.py has changed" in bluffbox("dice_train", "--resume", "--out=a", fails=True)
    edit("helpers/rate.py", "0.7", "0.1")
    assert "640 moves" in bluffbox("dice_train", "--resume", "--out=a")


@pytest.mark.parametrize("holder", ["partial", "slots"])
def test_weights_count_among_the_inputs_however_they_are_held(holder):
    from bluffbox_common import digests

    mine = importlib.import_module("mine")
    hold = mine.Slotted if holder == "slots" else lambda x: jax.tree_util.Partial(mine.scaled, x)
    first, same, other = (digests.of(hold(np.full(3, x))) for x in (1.0, 1.0, 2.0))
    assert first == same != other


def test_a_closure_over_an_unassigned_variable_has_a_digest():
    from bluffbox_common import digests

    def make(weights, with_bias):
        if with_bias:
            bias = 1.0
        return lambda x: weights * x + bias if with_bias else weights * x

    assert digests.of(make(2.0, False)) == digests.of(make(2.0, False))
    assert digests.of(make(2.0, False)) != digests.of(make(3.0, False))


@pytest.mark.slow
def test_the_tutorials_learner_trains_against_opponents(bluffbox):
    page = (ROOT / "docs" / "your-own-method.md").read_text("utf-8")
    Path("mine.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    flags = "--opponents=zi,ei", "--dice=1", "--faces=3", "--moves=2e5", "--noplot", "--out=a"
    bluffbox("dice_train", "--learner=mine.Reinforce:rate=0.03", *flags)
    first, *_, last = result("a")["curve"]["win_rate"]
    assert last > first + 0.1


@pytest.mark.slow
def test_mmd_says_when_it_is_not_the_published_method(bluffbox):
    small = "mmd:width=4:games=8:minibatches=2"
    assert "variant of MMD" in bluffbox(*train(small).split())
    assert "variant" not in bluffbox(*train(f"{small}:trailing=0").split())
