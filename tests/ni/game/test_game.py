import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from scipy import stats

import ni
from ni.game import engine, notation
from ni.interop import openspiel
from tests.oracles import dice as oracle
from tests.rules import ANY_RULES

step = jax.jit(ni.step, static_argnums=0)


def hands_of(state):
    return [notation.to_faces(hand) for hand in state.hands]


@settings(max_examples=4)
@given(ANY_RULES)
@example(ni.Rules.preset("classic"))
@example(ni.Rules.preset("perudo", dice=3))
@example(ni.Rules.preset("perudo", dice=3, palifico_switch=True, calza_after_loss=True))
@example(ni.Rules.preset(dice=2, faces=3, order="face_first", drops="winner", wild_bids=False))
@example(ni.Rules.preset("common", dice=[1, 8, 3]))
@example(ni.Rules.preset("openspiel", players=3))
@example(ni.Rules.preset("perudo", players=12, dice=2))
def test_every_move_agrees_with_the_plain_rules(rules):
    moves, random = oracle.moves(rules), np.random.default_rng(0)
    start = jax.jit(functools.partial(ni.init, rules))
    for number in range(12):
        opener = number % rules.players
        state, plain = start(jax.random.key(number), opener), oracle.Game(rules, opener)
        while plain.winner is None:
            seen = jax.device_get(state._replace(key=None))
            legal = np.flatnonzero(seen.legal_action_mask)
            assert {moves[action] for action in legal} == set(plain.legal())
            assert (seen.current_player, seen.palifico) == (plain.player, plain.palifico)
            assert seen.dice.tolist() == seen.hands.sum(1).tolist() == plain.dice
            assert not seen.terminated and not seen.rewards.any()
            # Low bids and calls, so that exact calls are often right.
            action = random.choice([*legal[:4], *legal[-2:]])
            plain.play(moves[action], hands_of(seen))
            state = step(rules, state, int(action))
        assert state.terminated and not state.illegal and not state.legal_action_mask.any()
        assert state.winner == plain.winner == state.rewards.argmax()
        assert state.rewards.sum() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "dice, faces, order", [(1, 6, "plain"), (5, 6, "plain"), (2, 3, "face_first")]
)
def test_every_move_agrees_with_openspiel(dice, faces, order):
    rules, random = (
        ni.Rules.preset("openspiel", dice=dice, faces=faces, order=order),
        np.random.default_rng(0),
    )
    for number in range(60):
        state = ni.init(rules, jax.random.key(number))
        theirs = openspiel.load_game(rules).new_initial_state()
        for face in sum(hands_of(state), ()):
            theirs.apply_action(face - 1)
        while not theirs.is_terminal():
            assert np.flatnonzero(state.legal_action_mask).tolist() == theirs.legal_actions()
            assert state.current_player == theirs.current_player()
            action = int(random.choice(theirs.legal_actions()[:5] + theirs.legal_actions()[-1:]))
            theirs.apply_action(action)
            state = step(rules, state, action)
        assert state.terminated and state.rewards.tolist() == theirs.returns()


def test_the_wild_face_ranks_as_each_preset_says():
    def ladder(name):
        rules = ni.Rules.preset(name)
        return " ".join(ni.to_move(action, rules) for action in range(rules.num_bids))

    assert "3x6 2x1 4x2" in ladder("classic")
    assert "4x6 2x1 5x2" in ladder("perudo")
    assert "1x6 2x1 2x2" in ladder("common")


@pytest.mark.parametrize("action", [-1, 120, 121, 122, 2**31 - 1])
def test_an_illegal_action_forfeits_and_the_game_then_absorbs(action):
    rules = ni.Rules.preset()
    start = ni.init(rules, jax.random.key(0), opener=2)
    ended = step(rules, start, action)
    assert ended.illegal and ended.terminated and ended.rewards[2] == -1 and ended.bid == -1
    later = step(rules, ended, 0)
    assert not later.rewards.any() and later.bid == -1 and (later.hands == start.hands).all()


def test_dice_are_fair():
    rules = ni.Rules.preset(dice=[5, 2])
    keys = jax.random.split(jax.random.key(0), 20_000)
    hands = jax.vmap(lambda key: engine.roll(rules, key, jnp.array([5, 2])))(keys)
    assert stats.chisquare(np.array(hands.sum((0, 1)))).pvalue > 0.01
    expected = stats.binom.pmf(range(3), 2, 1 / 6) * len(keys)
    assert stats.chisquare(np.bincount(hands[:, 1, 0]), expected).pvalue > 0.01


@pytest.mark.parametrize(
    "given, message",
    [
        ({"players": 13}, "2 to 12"),
        ({"dice": 9}, "1 to 8"),
        ({"faces": 1}, "2 to 8"),
        ({"players": 3, "dice": [5, 5]}, "lists 2 seats"),
        ({"wild": "twos"}, "ones, highest, none"),
        ({"colour": 1}, "no rule 'colour'"),
        ({"name": "poker"}, "classic, perudo"),
    ],
)
def test_bad_rules_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        ni.Rules.preset(**given)


@given(ANY_RULES, ANY_RULES)
def test_replace_loses_no_setting(rules, other):
    changes = {name: getattr(other, name) for name in ("wild", "wild_bids", "palifico", "exact")}
    back = {name: getattr(rules, name) for name in changes}
    assert vars(dataclasses.replace(dataclasses.replace(rules, **changes), **back)) == vars(rules)


def test_rules_that_give_one_game_are_equal():
    perudo, common = (ni.Rules.preset(name, wild="none") for name in ("perudo", "common"))
    alike = dataclasses.replace(common, exact="calza", palifico=True)
    assert len({perudo, alike}) == 1
    assert dataclasses.replace(perudo, wild="ones") == ni.Rules.preset("perudo") != alike


@pytest.mark.parametrize("other", [{"order": "plain"}, {"wild": "none"}, {"dice": (2, 3)}])
def test_a_position_from_other_rules_is_refused(other):
    rules, key = ni.Rules.preset(dice=[3, 2]), jax.random.key(0)
    position = ni.init(dataclasses.replace(rules, **other), key)
    for use in (
        lambda: jax.jit(ni.Env(rules).init)(key, position),
        lambda: ni.step(rules, position, 0),
    ):
        with pytest.raises(ni.InputError, match=f"other rules: {next(iter(other))}="):
            use()
