"""Agents, players and learners of both games are ordinary JAX values, a user's classes too."""

import dataclasses
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
import qlearn
from bluffbox_common.pytrees import stack
from tests.rules import ONE_DIE as RULES

KEY, BOARD = jax.random.key(0), qlearn.Board(1, 2)


@dataclasses.dataclass(frozen=True)
class Layer:
    """A plain dataclass, which JAX knows nothing of."""

    weights: jax.Array
    activation: Callable = jnp.tanh


@dataclasses.dataclass(frozen=True)
class Net(ni.PolicyAgent):
    layers: tuple
    bias: dict
    temperature: float = 1.0
    name: str = "net"

    def policy(self, rules, memory, observation):
        logits = sum(one.activation(one.weights) for one in self.layers) + self.bias["last"]
        return jax.nn.softmax(logits / self.temperature, where=observation.legal_action_mask)


@dataclasses.dataclass(frozen=True)
class Scores(qlearn.Learned):
    scores: jax.Array
    scale: int = 2

    def values(self, drawn):
        return self.scores.repeat(self.scale)[:: self.scale] * self.scale


def net(seed):
    weights, bias = np.random.default_rng(seed).normal(size=(2, RULES.num_actions))
    return Net((Layer(jnp.float32(weights)),), {"last": jnp.float32(bias)})


def player(seed):
    return Scores(BOARD, jnp.float32(np.random.default_rng(seed).normal(size=BOARD.lines)))


def seen():
    return ni.observe(ni.step(RULES, ni.init(RULES, KEY), 0), 1)


def calls_liar(agent):
    return agent.policy(RULES, (), seen())[RULES.liar_action]


def first_value(one):
    return one.values(qlearn.init(BOARD).drawn)[0] ** 2


@pytest.mark.parametrize("make, function", [(net, calls_liar), (player, first_value)])
def test_jit_vmap_and_grad_work_on_a_users_class(make, function):
    both = make(0), make(1)
    wanted = [float(function(one)) for one in both]
    assert float(jax.jit(function)(both[0])) == pytest.approx(wanted[0], rel=1e-5)
    assert jax.vmap(function)(stack(both)).tolist() == pytest.approx(wanted, rel=1e-5)

    gradient = jax.grad(function)(both[0])
    assert type(gradient) is type(both[0])
    moved = jax.tree.map(lambda x, dx: x + 1e-2 * dx, both[0], gradient)
    rise = 1e-2 * sum(jnp.sum(dx**2) for dx in jax.tree.leaves(gradient))
    assert float(function(moved)) - wanted[0] == pytest.approx(float(rise), rel=0.1) and rise > 0


def test_arrays_are_the_leaves_and_keep_their_places_whatever_replaces_them():
    agent = net(0)
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(agent)]
    assert paths == [".layers.0.weights", ".bias['last']"]
    for change in (np.size, lambda x: 0.5, str):
        assert jax.tree.structure(jax.tree.map(change, agent)) == jax.tree.structure(agent)
    assert jax.tree.structure(jax.eval_shape(lambda x: x, agent)) == jax.tree.structure(agent)

    axes = jax.tree.map(lambda x: 0, agent)
    assert jax.vmap(calls_liar, (axes,))(stack([agent, agent])).shape == (2,)
    assert eqx.combine(*eqx.partition(agent, eqx.is_array)).bias["last"] is agent.bias["last"]
    assert eqx.tree_at(lambda one: one.bias, agent, {"last": jnp.ones(1)}).bias["last"] == 1


@pytest.mark.slow
def test_ni_with_a_users_network_is_an_argument_of_jit_and_vmap():
    def values(agent):
        return agent.evaluate(RULES, ni.memory_at(RULES, agent, seen()), seen(), KEY).value

    agents = [ni.NI(principles=(net(seed),)).for_rules(RULES) for seed in (0, 1)]
    each = np.stack([jax.jit(values)(agent) for agent in agents])
    assert not np.allclose(*each)
    np.testing.assert_allclose(jax.jit(jax.vmap(values))(stack(agents)), each, atol=1e-5)


@pytest.mark.slow
def test_a_subclass_of_the_table_learner_trains_by_its_own_step():
    @dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
    class Shifted(qlearn.TableLearner):
        shift: jax.Array

        def step(self, env, state, key):
            state, metrics = super().step(env, state, key)
            return state._replace(q=state.q + self.shift), metrics

    def trained(learner):
        return learner.train(learner.init(), KEY).q

    options = {"board": BOARD, "games": 64, "batch_size": 64}
    plain = trained(qlearn.TableLearner(**options))
    both = jax.vmap(lambda shift: trained(Shifted(shift=shift, **options)))(jnp.float32([0, 3]))
    assert plain.any() and np.allclose(both, [plain, plain + 3])
    assert np.allclose(jax.jit(trained)(Shifted(shift=jnp.float32(3), **options)), plain + 3)


def test_the_paths_of_an_agents_leaves_stay_the_same_when_shapes_take_their_place():
    """A learner's file names its arrays by them, and its state may hold an agent."""
    agent = ni.make_agent("selfplay")
    paths = (
        [path for path, _ in jax.tree.leaves_with_path(one)]
        for one in (agent, jax.eval_shape(lambda: agent))
    )
    assert next(paths) == next(paths)
