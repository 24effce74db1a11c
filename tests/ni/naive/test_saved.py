"""What NI takes from a `dice_fit` run."""

import dataclasses

import jax
import numpy as np
import pytest

import ni
from ni.fitting import saved
from ni.naive.principles import family
from ni.play.naive_intelligence import family_of
from tests.rules import HEADS_UP


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Saves the shipped fit, cut down and with some changes, and returns the agent that has it."""
    monkeypatch.chdir(tmp_path)
    shipped = saved.shipped()
    small = {
        "model": shipped.model.select(np.arange(2)),
        "prior": np.ones(2),
        "traits": shipped.traits[:1],
    }

    def agent(**changes):
        (tmp_path / "fit.v2").mkdir(exist_ok=True)
        settings = small | {"own": 0, "wide_prior": np.zeros(40)} | changes
        dataclasses.replace(shipped, **settings).save(tmp_path / "fit.v2" / "principles.npz")
        return ni.make_agent("ni:principles=fit.v2:reward=win")

    return agent


def test_its_hand_written_principles_join_the_family(run):
    agent = run(wide_prior=2 * np.eye(40)[7])
    assert agent.family[2] == family.WIDE[7] and len(agent.family) == 3 + len(ni.NI().family)
    np.testing.assert_allclose(family_of(agent).prior[:3], [0.2, 0.2, 0.4], rtol=1e-6)


@pytest.mark.slow
def test_its_own_principle_and_its_powers_change_the_values(run):
    def values(agent):
        observation = ni.observe(ni.init(HEADS_UP, key := jax.random.key(0)), 0)
        memory = agent.start_round(HEADS_UP, agent.start(HEADS_UP), observation)
        return jax.jit(lambda: agent.evaluate(HEADS_UP, memory, observation, key).value[:6])()

    usual = values(run())
    assert not np.allclose(values(run(own=1)), usual, atol=1e-4)
    assert not np.allclose(values(run(powers=saved.shipped().powers * 2)), usual, atol=1e-4)


def test_replace_chooses_the_own_principle_again_unless_it_was_given():
    assert dataclasses.replace(ni.NI(), principles="wide").own_moves() == family.READER
    given = ni.NI(principles="wide", own_principle=family.READER)
    assert dataclasses.replace(given, principles="fitted").own_moves() == family.READER
