"""The examples that hold a whole method give the library's figures, on its public names alone."""

import dataclasses
import re
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
import qlearn
from examples import naive_intelligence
from tests.helpers import ROOT, result, wilson

KEY = jax.random.key(0)


@dataclasses.dataclass(frozen=True)
class AsPolicy(ni.PolicyAgent):
    agent: naive_intelligence.Naive

    def policy(self, rules, memory, observation):
        return self.agent.principle(rules, observation)


@pytest.mark.optimised
@pytest.mark.slow
def test_the_ni_in_one_file_has_the_librarys_belief_and_values():
    options = {"floor": 0.1, "power": 2.0, "discount": 0.7}
    own, rules = (
        naive_intelligence.Naive(error=3, **options),
        ni.Rules.preset("classic", 3, 2, faces=3),
    )
    library = ni.NI(principles=(AsPolicy(own),), candidates=99, rollouts=8000, **options)
    state = ni.init(rules, KEY)
    for move in ("1x2", "2x3"):
        state = ni.step(rules, state, ni.to_action(move, rules))
    seen = ni.observe(state, 2)
    belief, memory = (ni.memory_at(rules, agent, seen) for agent in (own, library))
    np.testing.assert_allclose(
        belief[:2], library.hand_chances(rules, memory, seen)[1][:2], atol=1e-6
    )
    found = jax.jit(lambda: own.values(rules, belief, seen, KEY))()
    wanted = jax.jit(lambda: library.evaluate(rules, memory, seen, KEY).value)()
    assert np.ptp(wanted[seen.legal_action_mask]) > 0.1
    np.testing.assert_allclose(found, wanted, atol=0.008)


@pytest.mark.optimised
@pytest.mark.slow
def test_the_ni_in_one_file_beats_zi(example):
    pattern = r"It wins (\d+) of 16 games against two ZI, at two dice each\."
    assert wilson(*example("naive_intelligence", pattern, 16), 16)[0] > 100 / 3


@pytest.mark.optimised
@pytest.mark.slow
def test_the_q_learning_in_one_file_plays_perfectly(example):
    pattern = r".* its worst margin is (\S+) moving first and (\S+) moving second\. .*"
    assert example("q_learning", pattern, 400_000) == [2, -2]


@pytest.mark.optimised
@pytest.mark.slow
def test_the_q_learning_in_one_file_learns_the_librarys_table(bluffbox):
    options = {"board": "1x2", "games": 80_000, "discount": 0.9, "win_reward": 0.0}
    learner = "--learner=examples.q_learning.QLearning:discount=0.9:win_reward=0"
    bluffbox("boxes_train", learner, "--board=1x2", "--games=80000", "--judged=0", "--out=a")
    library = qlearn.TableLearner(**options, batch_size=64)
    wanted = library.train(library.init(), KEY).q
    assert result("a")["games"] == pytest.approx(80_000, abs=64)
    np.testing.assert_allclose(qlearn.make_player("a").q, wanted, atol=0.01)


@pytest.mark.parametrize("name", ["naive_intelligence", "q_learning", "expert_iteration"])
def test_a_method_in_one_file_uses_only_public_names(name):
    text = (ROOT / "examples" / f"{name}.py").read_text("utf-8")
    used = set(re.findall(r"\b(ni|qlearn)\.(\w+)", text))
    assert used and all(name in sys.modules[package].__all__ for package, name in used)
    assert not re.search(r"^(from|import) (experiments|bluffbox_common|ni\.|qlearn\.)", text, re.M)


@pytest.mark.optimised
@pytest.mark.slow
def test_expert_iteration_is_a_learner_whose_run_opens_and_is_drawn(bluffbox, example, monkeypatch):
    monkeypatch.setattr("experiments.dice.train.CURVE_POINTS", 2)
    settings = "learner=examples.expert_iteration.ExIt; rules=openspiel; dice=1; faces=3; moves=2e4"
    bluffbox("sweep", "dice_train", f"--set={settings}", "--seeds=1", "--noplot", "--out=a")
    rules = ni.Rules.preset("openspiel", dice=1, faces=3)
    found = ni.tabulate(rules, "a/point0-seed0").exploitability
    assert found == pytest.approx(result("a/point0-seed0")["exploitability"], abs=1e-5)
    assert found < ni.tabulate(rules, "random").exploitability / 4
    example("plot_sweeps", "", "both.png", "a")
    assert Path("both.png").read_bytes().startswith(b"\x89PNG")
