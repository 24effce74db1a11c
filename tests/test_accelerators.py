"""The code that runs only off the CPU, traced here as if for a GPU.

JAX remembers what it traced, so these tests use sizes that no other test does.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import subjaxprs

import ni
import qlearn
from bluffbox_common.backend import on_cpu
from experiments.boxes.settling import resolved
from experiments.boxes_train import Config
from ni.exact import cfr
from ni.learners.actor_critic import ActorCritic
from qlearn.network.model import QNetwork
from qlearn.table import episodes
from qlearn.table.update import learn
from tests.rules import PERUDO

BOARD, KEY = qlearn.Board(1, 2), jax.random.key(0)


@pytest.fixture
def on(monkeypatch):
    def pretend(backend):
        def choose(*arguments, **forms):
            return forms.get(backend, forms["default"])(*arguments)

        monkeypatch.setattr(jax, "default_backend", lambda: backend)
        monkeypatch.setattr(jax.lax, "platform_dependent", choose)

    return pretend


def serial_scatters(jaxpr):
    """Lists the scatters that a GPU can repeat only by making their writes one at a time."""
    found = [
        step
        for step in jaxpr.eqns
        if step.primitive.name.startswith("scatter")
        and not step.params["unique_indices"]
        and not (step.primitive.name == "scatter-add" and step.outvars[0].aval.dtype.kind in "iu")
    ]
    return found + [step for inner in subjaxprs(jaxpr) for step in serial_scatters(inner)]


def train_table():
    learner = qlearn.TableLearner(board=BOARD, batch_size=37, update="double")
    return learner.train(learner.init(), KEY)


def train_network(model="perceptron"):
    learner = qlearn.NetworkLearner(
        board=BOARD, model=model, games=999, batch_size=37, width=3, depth=2, backups=3
    )
    return learner.train(learner.init(KEY), KEY)


def train_graph():
    return train_network("graph")


def train_policy():
    env, learner = ni.Env(PERUDO, auto_reset=True), ActorCritic(batch_size=37, width=3)
    return learner.step(env, learner.init(env, KEY), KEY)


def tournament():
    agents = "ni:principles=reader", "zi", "ei"
    return ni.play_games(PERUDO, agents, KEY, np.arange(37), history=5)


def equilibrium():
    rules = ni.Rules.preset("openspiel", dice=1, faces=3)
    return cfr.iterate(rules, cfr.ALGORITHMS["cfr_plus"], cfr.init(rules), 0, 2)


def shipped_equilibrium():
    return ni.play_games(ni.Rules.preset(players=2), ["equilibrium", "zi"], KEY, np.arange(37))


def boxes_match():
    player = qlearn.make_player("expert:solver=false", BOARD, 3)
    return qlearn.play_games(player, qlearn.make_player("chains", BOARD), KEY, np.arange(37))[1]


def boxes_environment():
    env = qlearn.Env(BOARD, auto_reset=True, opponents=["greedy"])
    return jax.vmap(lambda key: env.step(env.init(key), 0, key))(jax.random.split(KEY, 37))


@pytest.mark.parametrize(
    "work",
    [
        train_table,
        train_network,
        train_graph,
        tournament,
        train_policy,
        equilibrium,
        shipped_equilibrium,
        boxes_match,
        boxes_environment,
    ],
)
@pytest.mark.slow
def test_each_hot_program_lowers_for_cuda_and_writes_no_number_at_a_time(on, work):
    assert serial_scatters(jax.make_jaxpr(lambda x, at: x.at[at].add(1))(np.ones(3), np.arange(2)))
    on("gpu")
    traced = jax.jit(work).trace()
    assert "stablehlo" in traced.lower(lowering_platforms=("cuda",)).as_text()
    assert work in (equilibrium, boxes_match) or not serial_scatters(traced.jaxpr.jaxpr)


def test_the_form_follows_the_device_and_not_the_default_backend(monkeypatch):
    def update():
        learner = qlearn.TableLearner(board=BOARD, batch_size=39)
        return learner.train(learner.init(), KEY)

    traced = jax.jit(update).trace()
    cpu, cuda = (traced.lower(lowering_platforms=(one,)).as_text() for one in ("cpu", "cuda"))
    assert "stablehlo.sort" in cuda and "stablehlo.sort" not in cpu
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with jax.default_device(jax.devices("cpu")[0]):
        assert on_cpu()
    assert not on_cpu()


@pytest.mark.parametrize("games", [1, 300])
def test_the_sorted_update_gives_the_same_table(on, games):
    def update(uniform):
        learner = qlearn.TableLearner(board=BOARD)
        found = learner.init()._replace(q=jax.random.normal(KEY, (128, 7)))
        positions, _ = episodes.play(learner, "random", found, 0, episodes.Luck(uniform))
        memory = episodes.remember(learner, positions)
        return learn(BOARD, found, memory, jnp.arange(games) < 290, 0.2, 0.8)

    tables = []
    for backend in ("cpu", "gpu"):
        on(backend)
        tables.append(jax.jit(lambda: update(jax.random.uniform(KEY, (BOARD.lines, games))))())
    np.testing.assert_allclose(tables[0].q, tables[1].q, atol=1e-4)
    assert (tables[0].visits == tables[1].visits).all()


def test_the_dense_network_gives_the_same_values(on):
    model, values = QNetwork(qlearn.Board(), 5, 2, KEY), []
    for backend in ("cpu", "gpu"):
        on(backend)
        values.append(jax.jit(lambda: jax.vmap(model)(jax.random.bernoulli(KEY, 0.4, (37, 12))))())
    np.testing.assert_allclose(*values, atol=1e-5)


def test_a_gpu_gets_wider_batches_unless_one_is_given(on):
    def size(backend, **flags):
        on(backend)
        return resolved(Config(**flags)).batch_size

    assert (size("cpu"), size("gpu"), size("gpu", games=5000)) == (256, 8192, 256)
    assert size("gpu", batch_size=4) == 4
