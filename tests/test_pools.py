"""Pools of opponents in both environments."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
import qlearn

RULES, BOARD = ni.Rules.preset("openspiel", dice=1), qlearn.Board(2, 2)
KEYS, traces = jax.random.split(jax.random.key(0), 600), []


@dataclasses.dataclass(frozen=True)
class Opens(ni.Agent):
    bid: jax.Array

    def act(self, rules, memory, observation, key):
        traces.append(None)
        return jnp.where(observation.legal_action_mask[self.bid], self.bid, rules.num_bids)


@dataclasses.dataclass(frozen=True)
class Draws(qlearn.Player):
    line: jax.Array

    def act(self, state, key):
        traces.append(None)
        return jnp.argmax(state.legal_action_mask * (1 + (jnp.arange(12) == self.line)))


def dice(count):
    env = ni.Env(RULES, opponents=[[Opens(jnp.int32(n)) for n in range(count)]])
    return env, lambda states: states.game.bid


def boxes(count):
    env = qlearn.Env(BOARD, opponents=[[Draws(BOARD, jnp.int32(n)) for n in range(count)]])

    def line(states):
        drawn = ~states.legal_action_mask
        return jnp.where(drawn.any(1), drawn.argmax(1), -1)

    return env, line


@pytest.mark.parametrize("make", [dice, boxes])
@pytest.mark.slow
def test_each_game_draws_one_member_who_then_plays(make):
    env, opening = make(3)
    states = jax.jit(jax.vmap(env.init))(KEYS)
    drawn, opened = np.asarray(states.drawn_opponents[:, 0]), np.asarray(opening(states))
    assert np.bincount(drawn) == pytest.approx([200] * 3, abs=45)
    assert (opened >= 0).sum() > 200 and np.all((opened == drawn) | (opened == -1))

    env = dataclasses.replace(env, auto_reset=True)
    step = jax.jit(jax.vmap(env.step))
    going_on = step(states, states.legal_action_mask.argmax(1), KEYS[::-1])
    assert np.all((going_on.drawn_opponents[:, 0] == drawn) | going_on.terminated)
    dealt_again = step(states, jnp.full(600, -1), KEYS[::-1])
    assert np.mean(dealt_again.drawn_opponents[:, 0] == drawn) == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize("make", [dice, boxes])
def test_checkpoints_in_a_pool_share_their_code(make):
    def traced(count):
        env, _ = make(count)
        traces.clear()
        jax.make_jaxpr(env.init)(KEYS[0])
        return len(traces)

    assert 0 < traced(8) <= traced(2)
