import dataclasses
import functools
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from scipy import stats

import ni
from ni.game import notation
from ni.interop import openspiel
from ni.play.match import start_game
from tests.oracles import dice as oracle
from tests.rules import ANY_RULES

step, _unpacked = ni.step, jax.jit(ni.State._asdict)


def fields(state):
    return {name: np.asarray(x) for name, x in _unpacked(state).items() if name != "key"}


def hands_of(state):
    return [notation.to_faces(hand) for hand in state.hands]


@settings(max_examples=4)
@given(ANY_RULES)
@example(ni.Rules.preset("classic"))
@example(ni.Rules.preset("perudo", dice=3))
@example(ni.Rules.preset("perudo", dice=3, palifico_switch=True, calza_after_loss=True))
@example(ni.Rules.preset(dice=2, faces=3, order="face_first", drops="winner", wild_bids=False))
@example(ni.Rules.preset("common", dice=[1, 8, 3], wild_ends=True))
@example(ni.Rules.preset("common", dice=[8, 7], faces=8, wild="highest"))
@example(ni.Rules.preset("openspiel", players=3))
@example(ni.Rules.preset("perudo", players=12, dice=2))
def test_every_move_agrees_with_the_plain_rules(rules):
    moves, random = oracle.moves(rules), np.random.default_rng(0)
    start = jax.jit(functools.partial(ni.init, rules))
    for number in range(12):
        opener = number % rules.players
        state, plain = start(jax.random.key(number), opener), oracle.Game(rules, opener)
        while plain.winner is None:
            seen = SimpleNamespace(**fields(state))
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


@pytest.mark.parametrize("keys", ["split", "seeds", "tournament"])
def test_dice_are_fair_within_hands_and_between_hands_rounds_and_neighbouring_games(keys):
    rules, numbers = ni.Rules.preset("common", dice=[3, 2, 2]), np.arange(60_000)

    def two_rounds(number):
        root = jax.random.key(0)
        first = {
            "split": lambda: ni.init(rules, jax.random.fold_in(root, number)),
            "seeds": lambda: ni.init(rules, jax.random.key(number)),
            "tournament": lambda: start_game(rules, root, number)[0],
        }[keys]()._replace(current_player=0)
        later = step(rules, step(rules, first, 0), rules.liar_action)
        return first.hands, later.hands[2]

    hands, later = jax.device_get(jax.jit(jax.vmap(two_rounds))(numbers))

    def p_value(*some):
        """Sets some hands against independent multinomial draws."""
        rows, counts = np.unique(np.hstack(some), axis=0, return_counts=True)
        each = np.split(rows, len(some), 1)
        chances = np.prod([stats.multinomial.pmf(x, x.sum(1), [1 / 6] * 6) for x in each], 0)
        return stats.chisquare(counts, chances * counts.sum()).pvalue

    pairs = (hands[:, 1], hands[:, 2]), (hands[:, 2], later), (hands[::2, 1], hands[1::2, 1])
    for some in ((hands[:, 0],), (hands[:, 0], hands[:, 1]), *pairs):
        assert p_value(*some) > 1e-4


@pytest.mark.slow
def test_fields_are_read_and_replaced_in_a_batch_and_derived_ones_are_refused():
    rules = ni.Rules.preset("perudo", players=9, dice=8, faces=8)
    start = jax.vmap(functools.partial(ni.init, rules))
    one, other = (start(jax.random.split(jax.random.key(n), 2), np.array([n, 8])) for n in (0, 1))
    for action in 300, rules.liar_action, 575:
        other = jax.vmap(functools.partial(step, rules))(other, np.array([action, 5]))
    assert other.illegal.tolist() == [True, True] and other.dice.sum(1).tolist() == [71, 72]
    stored = {name: x for name, x in other._asdict().items() if name not in other.DERIVED}
    copy = one._replace(**stored)
    assert all(
        np.array_equal(x, fields(copy)[n]) for n, x in fields(other).items() if n != "rewards"
    )
    assert (copy.key == other.key).all() and "hands=Array" in repr(copy)
    for name in "legal_action_mask", "colour":
        with pytest.raises(ni.InputError, match=f"{name} cannot be set"):
            one._replace(**{name: 0})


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
