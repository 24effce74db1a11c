"""The code that runs only off the CPU, traced here as if for a GPU.

JAX remembers what it traced, so these tests use sizes that no other test does. `make gpu-check`
runs them on a card, so here too the default backend is a GPU unless a test says `on("cpu")`.
That chooses only the forms and the sizes. The compiler's options follow the real device.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.extend.core import subjaxprs

import ni
import qlearn
from bluffbox_common import compiling
from bluffbox_common.backend import as_if_on_gpu, on_cpu
from bluffbox_common.muon import muon
from experiments import dice_train
from experiments.boxes import evaluate
from experiments.boxes.train_defaults import with_defaults
from experiments.boxes_train import Config
from experiments.dice.train import scaled_for_gpu
from ni.equilibrium.full_tree import cfr
from ni.learners.actor_critic import ActorCritic
from ni.naive.principles.family import READER
from ni.play.batched import BLOCK_BYTES, block_size, memory_bytes
from qlearn.network.perceptron import PerceptronNetwork
from qlearn.table import q_learning
from tests.rules import PERUDO

BOARD, KEY = qlearn.Board(1, 2), jax.random.key(0)


@pytest.fixture(autouse=True)
def default_is_a_gpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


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
    return learner.train(learner.init(None, KEY), KEY)


def train_graph():
    return train_network("graph")


def train_policy():
    env, learner = ni.Env(PERUDO, auto_reset=True), ActorCritic(batch_size=37, width=3)
    return learner.step(env, learner.init(env, KEY), KEY)


def tournament():
    agents = ni.NI(principles=("selfplay", "zi", READER)), "zi", "ei"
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


def test_the_form_follows_the_device_and_not_the_default_backend():
    def update():
        learner = qlearn.TableLearner(board=BOARD, batch_size=39)
        return learner.train(learner.init(), KEY)

    traced = jax.jit(update).trace()
    cpu, cuda = (traced.lower(lowering_platforms=(one,)).as_text() for one in ("cpu", "cuda"))
    assert "stablehlo.sort" in cuda and "stablehlo.sort" not in cpu
    with jax.default_device(jax.devices("cpu")[0]):
        assert on_cpu()
    assert not on_cpu()


@pytest.mark.parametrize("games", [1, 300])
def test_the_sorted_update_gives_the_same_table(on, games):
    def update(uniform):
        learner = qlearn.TableLearner(board=BOARD, exploration="random")
        found = learner.init()._replace(q=jax.random.normal(KEY, (128, 7)))
        positions = q_learning.play(learner, found, uniform)
        memory, _ = q_learning.remember(learner, positions)
        return q_learning.update(learner, found, memory, jnp.arange(games) < 290, KEY)

    tables = []
    for backend in ("cpu", "gpu"):
        on(backend)
        tables.append(jax.jit(lambda: update(jax.random.uniform(KEY, (BOARD.lines, games))))())
    np.testing.assert_allclose(tables[0].q, tables[1].q, atol=1e-4)
    assert (tables[0].visits == tables[1].visits).all()


def test_the_dense_network_gives_the_same_values(on):
    model, values = PerceptronNetwork(qlearn.Board(), 5, 2, KEY), []
    for backend in ("cpu", "gpu"):
        on(backend)
        values.append(jax.jit(lambda: jax.vmap(model)(jax.random.bernoulli(KEY, 0.4, (37, 12))))())
    np.testing.assert_allclose(*values, atol=1e-5)


def test_a_gpu_gets_wider_batches_unless_one_is_given(on):
    def size(backend, **flags):
        on(backend)
        return with_defaults(Config(**flags), None).batch_size

    assert (size("cpu"), size("gpu"), size("gpu", games=5000)) == (256, 8192, 256)
    assert size("gpu", batch_size=4) == 4


def test_a_gpu_widens_a_networks_batch_only_as_far_as_its_run_lengthens(on):
    def boxes(**flags):
        config = with_defaults(Config(**{"learner": "network", "board": "5x5"} | flags), None)
        return config.batch_size, config.games

    def dice(**flags):
        config = scaled_for_gpu(dice_train.Config(**flags), flags)
        return config.batch_size, config.moves

    on("cpu")
    assert (boxes(), dice()) == ((256, 30_000), (256, 5_000_000))
    with as_if_on_gpu():
        assert (boxes(), dice()) == ((4096, 480_000), (4096, 80_000_000))
        assert (boxes(games=100), boxes(games=150_000)) == ((256, 100), (1024, 150_000))
        assert (boxes(batch_size=8), boxes(board="10x10")) == ((8, 30_000), (1024, 120_000))
        assert (dice(moves=10**7), dice(batch_size=256)) == ((512, 10**7), (256, 5_000_000))


def test_a_gpus_block_of_ni_is_sized_by_its_memory():
    largest, agent = ni.Rules.preset(players=12, dice=8, faces=8), ni.NI()
    with as_if_on_gpu():
        assert block_size(ni.Rules.preset(), agent) == 4096
        assert block_size(ni.Rules.preset(), ni.NI(principles="selfplay")) == 512
        assert (
            BLOCK_BYTES / 2
            < block_size(largest, agent) * memory_bytes(largest, agent)
            <= BLOCK_BYTES
        )


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.slow
def test_muon_takes_the_steps_of_optax_at_full_precision(on, backend):
    def two_steps(optimiser):
        state = optimiser.init(weights)
        for turn in (jnp.sin, jnp.cos):
            changes, state = optimiser.update(jax.tree.map(turn, weights), state, weights)
        return changes, state

    on(backend)
    shapes = {"tall": (7, 3), "wide": (2, 9), "square": (4, 4), "vector": (5,)}
    weights = {name: jax.random.normal(KEY, shape) for name, shape in shapes.items()}
    settings = {"weight_decay": 0.1, "beta": 0.8}
    ours = jax.jit(lambda: two_steps(muon(lambda step: 1 / (step + 1), **settings)))
    with jax.default_matmul_precision("highest"):
        wanted = jax.jit(
            lambda: two_steps(optax.contrib.muon(lambda step: 1 / (step + 1), **settings))
        )()
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, atol=1e-4), ours(), wanted)
    products = [line for line in ours.lower().as_text().splitlines() if "dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)
    assert backend == "cpu" or len(products) <= 2 * 3  # One loop a step, whatever the matrices.


@pytest.mark.slow
def test_the_expert_asks_the_solver_only_on_its_own_turns(on, monkeypatch):
    def first_liked(board, liked, *limits):
        asked.append(len(liked))
        return liked[0]

    monkeypatch.setattr("qlearn.solver.endgame.best_line", first_liked)
    players = qlearn.make_player("expert", BOARD, 0), qlearn.make_player("greedy", BOARD)
    found = []
    for backend in ("cpu", "gpu"):
        on(backend)
        jax.clear_caches()
        asked, games = [], np.arange(10)
        ends, lines = jax.device_get(qlearn.play_games(*players, KEY, games))
        assert not ends.illegal.any()
        own_turns = [
            qlearn.players.base.replay(BOARD, list(lines[game, :ply] + 1)).current_player
            == game % 2
            for game in games
            for ply in range(BOARD.lines)
        ]
        assert len(asked) == sum(own_turns)
        found.append(lines)
    assert (found[0] == found[1]).all()


def test_a_match_asks_python_nothing_about_its_padding():
    def lowest(turn):
        asked.append(turn.drawn)
        return turn.legal[0]

    asked, player = [], qlearn.PythonPlayer(BOARD, lowest)
    sides, config = (
        [evaluate.MatchPlayer("player", "lowest", player, player)] * 2,
        Config(devices=1),
    )
    evaluate.play_games(config, sides, np.arange(3), 41, opening=0, log=False)
    assert len(asked) == 3 * BOARD.lines


@pytest.mark.slow
def test_a_batched_environment_asks_plain_bots_only_for_moves_that_are_played(on):
    def lowest(turn):
        asked.append(("lowest", turn.hand, turn.bids))
        return turn.legal[0]

    def highest(turn):
        asked.append(("highest", turn.hand, turn.bids))
        return turn.legal[-1]

    rules, found = ni.Rules.preset(players=3, dice=1, faces=3), []
    for backend in ("cpu", "gpu"):
        on(backend)
        jax.clear_caches()
        asked, keys = [], jax.random.split(KEY, (5, 6))
        env = ni.Env(
            rules, auto_reset=True, opponents=[ni.PythonBot(lowest), ni.PythonBot(highest)]
        )
        states = jax.vmap(env.init)(keys[0])
        for step_keys in keys[1:]:
            states = jax.vmap(env.step)(states, states.legal_action_mask.argmax(1), step_keys)
        found.append((states.observation.tolist(), sorted(asked)))
    assert found[0] == found[1] and len(asked) > 20


def test_a_callback_without_the_cpu_platform_gets_one_message(monkeypatch):
    def only_cuda(backend):
        raise RuntimeError(f"Unknown backend {backend}")

    monkeypatch.setattr(jax, "local_devices", only_cuda)
    with pytest.raises(ni.InputError, match="cuda,cpu"):
        qlearn.PythonPlayer(BOARD, lambda turn: turn.legal[0]).choose()


@pytest.fixture
def options(monkeypatch):
    """Lists the compiler's options of each program that is made."""

    def noting(function, compiler_options=None, **details):
        if compiler_options is not None:  # A probe of an option has none.
            found.append(compiler_options)
        return jit(function, compiler_options=compiler_options, **details)

    jit, found = jax.jit, []
    monkeypatch.setattr(jax, "jit", noting)
    return found


def test_a_gpus_programs_are_asked_to_repeat_whatever_has_run_before(options):
    inner = compiling.jit(jnp.sin)
    with as_if_on_gpu():
        assert compiling.jit(lambda x: inner(x) + 1)(0.0) == 1
    assert (
        options == [dict(compiling.DETERMINISTIC_GPU), {}]
        and options[0]["xla_gpu_deterministic_ops"]
    )


class Card:
    platform = "gpu"


def test_the_options_follow_the_device_that_compiles(on, options, monkeypatch):
    def chosen(argument):
        compiling.jit(lambda x: x + 1, tuning=compiling.SMALL_OPERATIONS)(argument)
        return tuple(options.pop().items())

    cpu = jax.devices("cpu")[0]
    committed = jax.device_put(np.ones(2), cpu)
    on("cpu")
    monkeypatch.setattr(jax, "devices", lambda: [Card()])
    assert chosen(np.ones(2)) == compiling.DETERMINISTIC_GPU
    on("gpu")
    assert chosen(committed) == compiling.SMALL_OPERATIONS
    with jax.default_device(cpu):
        assert chosen(np.ones(2)) == compiling.SMALL_OPERATIONS
        monkeypatch.setattr(type(committed), "devices", lambda self: {Card()})
        assert chosen(committed) == compiling.DETERMINISTIC_GPU


def test_a_missing_option_for_repeatable_results_is_reported(monkeypatch):
    monkeypatch.setattr(compiling, "DETERMINISTIC_GPU", (("xla_gpu_no_such_option", True),))
    with as_if_on_gpu():
        with pytest.warns(UserWarning, match="xla_gpu_no_such_option.*may not repeat"):
            assert compiling.jit(lambda x: x + 1)(1) == 2
        assert compiling.missing_options() == ["xla_gpu_no_such_option"]
