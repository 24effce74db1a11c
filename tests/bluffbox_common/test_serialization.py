"""States through `flax.serialization`."""

import dataclasses
import subprocess
import sys

import jax
import numpy as np
import pytest

import ni
import qlearn
from bluffbox_common import pytrees
from tests.helpers import ROOT

flax = pytest.importorskip("flax.serialization")
RULES, BOARD = ni.Rules.preset("perudo", players=2, dice=2), qlearn.Board(1, 2)
KEY = jax.random.key(0)


def assert_same(found, wanted):
    assert jax.tree.structure(found) == jax.tree.structure(wanted)
    for pair in zip(
        *(jax.tree.leaves(pytrees.unwrap_keys(x)) for x in (found, wanted)), strict=True
    ):
        np.testing.assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize("game, settings", [(ni, RULES), (qlearn, BOARD)])
@pytest.mark.slow
def test_every_kind_of_state_comes_back_single_or_batched(game, settings):
    env = game.Env(settings, auto_reset=True, opponents=[["random", "random"]])
    keys = jax.random.split(KEY, 16)
    fresh = states = jax.vmap(env.init)(keys)
    for turn in range(8):
        keys = jax.vmap(jax.random.fold_in, (0, None))(keys, turn)
        actions = jax.random.categorical(keys[0], np.where(states.legal_action_mask, 0, -np.inf))
        states = jax.vmap(env.step)(states, actions, keys)
    assert states.ending.game.terminated.any()
    for saved, target in ((states, fresh), (states.ending.game, fresh.game)):
        one, other = pytrees.rows(saved, 3), pytrees.rows(target, 0)
        for state, like in ((saved, target), (one, other), (saved, other)):
            assert_same(flax.from_bytes(like, flax.to_bytes(state)), state)
            assert_same(flax.from_state_dict(like, flax.to_state_dict(state)), state)


def test_a_memory_may_be_any_pytree_and_hold_a_key():
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass(frozen=True)
    class Memory:
        key: jax.Array

    state = jax.tree.map(
        lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(ni.Env(RULES).init, KEY)
    )
    saved, target = (state.replace(memories=(Memory(jax.random.key(n)),)) for n in (7, 0))
    assert_same(flax.from_bytes({"games": target}, flax.to_bytes({"games": saved}))["games"], saved)
    with pytest.raises(ni.InputError, match="have different settings"):
        flax.from_bytes(state, flax.to_bytes(saved))


def test_the_named_tuple_that_the_first_release_saved_still_opens():
    saved = {
        "current_player": np.int32(1),
        "legal_action_mask": np.zeros(4, bool),
        "rewards": np.float32([-1, 1]),
        "terminated": np.True_,
        "illegal": np.False_,
        "drawn": np.uint32([15]),
        "scores": np.int32([0, 1]),
        "owner": np.int8([[1]]),
    }
    data = flax.msgpack_serialize(saved)
    assert_same(flax.from_bytes(qlearn.init(qlearn.Board(1, 1)), data)._asdict(), saved)
    with pytest.raises(qlearn.InputError, match="have different settings"):
        flax.from_bytes(qlearn.init(BOARD), data)


@pytest.mark.slow
def test_flax_may_be_imported_last_and_is_not_imported_for_it():
    code = """
import sys, ni, qlearn
kinds = ni.State, ni.EnvState, qlearn.State, qlearn.EnvState
assert "flax" not in sys.modules
from flax import serialization
assert all(map(serialization.is_serializable, kinds))
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
