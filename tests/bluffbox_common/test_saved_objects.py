"""`save_agent` and `save_player`: what comes back, what is refused, and what a file may call."""

import dataclasses
import enum
import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
import qlearn
from bluffbox_common import formats, pytrees, storage, trust
from ni.learners import parts
from ni.play.names import BUILT_IN
from tests.helpers import ROOT, SAMPLES, result

KEY, RULES = jax.random.key(0), ni.Rules.preset("common", players=2, dice=1, faces=2)
SIZES = ni.Env(RULES).observation_shape[0], RULES.num_actions
SCRIPT = """
import dataclasses, jax, jax.numpy as jnp, ni, qlearn

@dataclasses.dataclass(frozen=True)
class Lowest(ni.PolicyAgent):
    slope: jax.Array

    def policy(self, rules, memory, observation):
        logits = self.slope * jnp.arange(rules.num_actions)
        return jax.nn.softmax(logits, where=observation.legal_action_mask)

@dataclasses.dataclass(frozen=True)
class Ranked(qlearn.Player):
    ranks: jax.Array

    def act(self, state, key):
        return jnp.argmax(state.legal_action_mask * self.ranks)

def main():
    ni.save_agent(Lowest(jnp.float32(-50)), "runs/agent")
    qlearn.save_player(Ranked(qlearn.Board(1, 2), jnp.arange(1, 8)), "runs/player")
"""


class Mood(enum.Enum):
    CALM, WILD = 1, 2


class Pair(NamedTuple):
    left: Any
    right: Any


class Dense(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.width)(x)


@dataclasses.dataclass(frozen=True)
class Holder(ni.Agent):
    held: Any

    def act(self, rules, memory, observation, key):
        return observation.legal_action_mask.argmax()


@dataclasses.dataclass(frozen=True)
class Doubling(Holder):
    def __post_init__(self):
        vars(self).update(held=2 * self.held, derived=self.held + 1)


@dataclasses.dataclass(frozen=True)
class Growing:
    size: int

    def __post_init__(self):
        vars(self).update(size=self.size + 1)


def reopened(agent, folder):
    ni.save_agent(agent, folder)
    with trust.allowing(f"{__name__}.{name}" for name in globals()):
        return ni.make_agent(folder)


def assert_same(found, wanted):
    assert jax.tree.structure(found) == jax.tree.structure(wanted)
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        assert one.dtype == other.dtype
        assert np.array_equal(pytrees.storable(one), pytrees.storable(other))


def test_every_kind_of_field_comes_back(tmp_path):
    held = {
        "arrays": [jnp.ones(2, jnp.bfloat16), np.arange(3), jax.random.split(KEY), np.int64(4)],
        "pair": Pair(Mood.WILD, {(1, 2): (None, True, "text", float("inf"))}),
        "named": [jax.nn.relu, jnp.tanh, jnp.float32, np.dtype("int8"), RULES],
    }
    found = reopened(Holder(held), tmp_path)
    assert_same(found, Holder(held))
    assert type(found.held["arrays"][1]) is np.ndarray and found.held["named"] == held["named"]


def test_an_agents_own_init_does_not_run_again(tmp_path):
    found = reopened(Doubling(np.array(3)), tmp_path)
    assert (found.held, found.derived) == (6, 4)


def test_networks_of_equinox_and_flax_give_the_same_outputs(tmp_path):
    x, module = jnp.arange(3.0), Dense(2)
    held = eqx.nn.MLP(3, 2, 4, 1, key=KEY), module, module.init(KEY, x), nn.Dense(2)
    mlp, dense, params, layer = reopened(Holder(held), tmp_path).held
    assert (mlp(x) == held[0](x)).all() and layer == held[3]
    assert (dense.apply(params, x) == module.apply(held[2], x)).all()


@pytest.mark.parametrize(
    "name",
    [*BUILT_IN, "selfplay:greedy=true", "ni:principles=selfplay:power=2", "ni:principles=wide"],
)
def test_a_built_in_agent_comes_back_with_no_leave_to_import(tmp_path, name):
    ni.save_agent(agent := ni.make_agent(name), tmp_path)
    assert_same(ni.make_agent(tmp_path), agent.self_contained())


def test_an_ni_takes_the_fit_that_it_named_along(tmp_path):
    fit = tmp_path / "principles.npz"
    fit.write_bytes((SAMPLES.with_name("version2") / "principles" / fit.name).read_bytes())
    ni.save_agent(agent := ni.NI(principles=fit), tmp_path / "agent")
    fit.unlink()
    assert_same(ni.make_agent(tmp_path / "agent").for_rules(RULES), agent.for_rules(RULES))


def test_a_table_is_saved_as_its_training_would_save_it(tmp_path):
    qlearn.save_player(table := qlearn.load_player(SAMPLES / "table"), tmp_path / "a")
    assert qlearn.load_player(tmp_path / "a").move_values([1]) == table.move_values([1])
    qlearn.save_player(qlearn.make_player("chains", "1x2"), tmp_path / "b")
    assert_same(qlearn.make_player(tmp_path / "b"), qlearn.make_player("chains", "1x2"))
    with pytest.raises(ni.InputError, match="ChainsPlayer, which is not for this game"):
        ni.make_agent(tmp_path / "b")


@pytest.mark.parametrize("name", ["expert", "expert:solver=false", "perceptron"])
def test_a_player_that_holds_a_q_network_comes_back(tmp_path, name):
    if name == "perceptron":
        learner = qlearn.NetworkLearner(board="1x2", model=name, width=4, depth=1)
        inner = learner.player(jax.jit(learner.init)(None, KEY))
    else:
        inner = qlearn.make_player(name, "1x2")
    player = inner if name == "expert" else Delegate(inner.board, inner)
    qlearn.save_player(player, tmp_path)
    with trust.allowing([f"{__name__}.Delegate"]):
        assert_same(qlearn.make_player(tmp_path), player)


@dataclasses.dataclass(frozen=True)
class Delegate(qlearn.Player):
    inner: qlearn.Player

    def act(self, state, key):
        return self.inner.act(state, key)


def itself():
    found = []
    found.append(found)
    return found


@pytest.mark.parametrize(
    "held, message",
    [
        ({"f": lambda x: x}, r"Holder\.held\.f cannot be saved.*no import path"),
        (np.array(["text"]), "an array of"),
        (itself(), "nested too deeply"),
        (Growing(1), "changes its fields"),
    ],
)
def test_what_cannot_be_saved_is_named_and_nothing_is_written(tmp_path, held, message):
    with pytest.raises(ni.InputError, match=message):
        ni.save_agent(Holder(held), tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_a_runs_folder_is_not_written_to(tmp_path):
    (tmp_path / formats.CONFIG_FILE).touch()
    with pytest.raises(ni.InputError, match="already holds config"):
        ni.save_agent(ni.make_agent("zi"), tmp_path)


@pytest.mark.parametrize(
    "described, message",
    [
        ({"class": "ni.PythonBot", "fields": {"function": {"import": "os.system"}}}, "--allow=os"),
        ({"class": "subprocess.Popen", "fields": {"args": "true"}}, "--allow=subprocess"),
        ({"import": "jax.numpy.save"}, "--allow=jax.numpy.save"),
        ({"class": "ni.Seat", "fields": {}}, "--allow=ni.Seat"),
        ({"class": "jax.nn.relu", "fields": {"x": 1}}, "as a class"),
        ({"class": "ni.NI", "fields": {"rollouts": 10**12}}, "rollouts must be"),
        ({"array": "0", "dtype": "float32", "kind": "jax"}, "damaged"),
        ({"class": "equinox.nn.Identity", "fields": {"__class__": 1}}, "cannot replace __class__"),
        ([1], "describes no value"),
    ],
)
def test_a_strangers_file_calls_nothing_and_meets_every_limit(tmp_path, described, message):
    storage.save(tmp_path / formats.PYTREE.file, formats.PYTREE, {"object": described}, {})
    with pytest.raises(ni.InputError, match=message):
        ni.make_agent(tmp_path)


def test_the_file_names_public_classes_by_their_public_paths(tmp_path):
    ni.save_agent(ni.NI(principles=(parts.Network(parts.perceptron(KEY, SIZES), RULES),)), tmp_path)
    header = json.dumps(storage.Archive(tmp_path / formats.PYTREE.file, formats.PYTREE).header)
    assert all(f'"ni.{name}"' in header for name in ("NI", "Rules", "learners.parts.Network"))


@pytest.mark.slow
def test_what_a_script_saves_is_named_by_its_folder_in_the_commands(bluffbox, monkeypatch):
    def run(ending):
        Path("my_loop.py").write_text(SCRIPT + ending)
        return subprocess.run([sys.executable, "my_loop.py"], capture_output=True, text=True)

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.syspath_prepend(Path.cwd())
    assert "does its work under" in run("main()").stderr  # Opening it would run the loop again.
    assert run('if __name__ == "__main__":\n    main()').returncode == 0
    game = "--rules=openspiel", "--faces=2", "--noplot"
    bluffbox("dice_exploit", "--agent=runs/agent", *game, "--out=a")
    lowest = sys.modules["my_loop"].Lowest(jnp.float32(-50))
    exact = ni.tabulate(ni.Rules.preset("openspiel", dice=1, faces=2), lowest).exploitability
    assert result("a")["exploitability"] == pytest.approx(exact)
    assert "player (Ranked)" in bluffbox("boxes_evaluate", "--player=runs/player", "--games=4")
