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
from experiments.boxes.defaults import resolved
from experiments.boxes_train import Config
from ni.selfplay.learner import ActorCritic
from qlearn.network.model import QNetwork
from qlearn.table import episodes
from qlearn.table.update import learn

BOARD, KEY = qlearn.Board(1, 2), jax.random.key(0)


@pytest.fixture
def on(monkeypatch):
    return lambda backend: monkeypatch.setattr(jax, "default_backend", lambda: backend)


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
    env = ni.Env(ni.Rules.preset("perudo", 3, 2), "round", True)
    numbers = dict.fromkeys(("learning_rate", "entropy", "entropy_end"), 0.1)
    learner = ActorCritic(envs=(env,), rota=(0,), batch_size=37, width=3, updates=1, **numbers)
    return learner.train(learner.init(KEY), KEY, 0, 1)


def tournament():
    agents = "ni:principles=reader", "zi", "ei"
    return ni.play_games(ni.Rules.preset("perudo", 3, 2), agents, KEY, np.arange(37), history=5)


@pytest.mark.parametrize("work", [train_table, train_network, train_graph, tournament, train_policy])
def test_no_loop_makes_a_repeatable_gpu_write_one_number_at_a_time(on, work):
    assert serial_scatters(jax.make_jaxpr(lambda x, at: x.at[at].add(1))(np.ones(3), np.arange(2)))
    on("gpu")
    assert not serial_scatters(jax.make_jaxpr(work)().jaxpr)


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
