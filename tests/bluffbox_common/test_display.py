from xml.etree import ElementTree

import jax
import numpy as np
import pytest

import ni
import qlearn

KEY, BOARD = jax.random.key(0), qlearn.Board(1, 2)
RULES = ni.Rules.preset("common", players=2, dice=2)


def count(picture, tag):
    return len(ElementTree.fromstring(picture).findall(f".//{{*}}{tag}"))


def after(*lines):
    state = qlearn.init(BOARD)
    for line in lines:
        state = qlearn.step(BOARD, state, line - 1)
    return state


def test_a_state_draws_its_pips_or_its_lines():
    dice = ni.init(RULES, KEY)
    assert count(dice.to_svg(), "circle") == dice.hands.sum(0) @ np.arange(1, 7)
    assert (count(after(4).to_svg(), "path"), count(after(4)._repr_svg_(), "circle")) == (1, 6)


def test_a_batch_is_a_grid_in_which_no_two_games_overlap():
    games = jax.tree.map(lambda x: np.broadcast_to(x, (7, 10)), after(4))
    picture = games.to_svg()
    cells = [cell.attrib["transform"] for cell in ElementTree.fromstring(picture).findall("{*}g")]
    assert len(set(cells)) == count(picture, "path") == 64 and "and 6 more" in picture
    assert str(games).count("B to move") == 4 and str(games).endswith("and 66 more")


def test_states_print_as_tables():
    hands = np.array([[1, 0, 0, 1, 0, 0], [0, 0, 2, 0, 0, 0]])
    dice = ni.step(RULES, ni.init(RULES, KEY).replace(hands=hands), ni.to_action("2x4", RULES))
    assert str(dice).splitlines() == [
        "Round 1: seat 0 bids 2x4",
        "  seat  dice  hand  bids",
        "  0     2     1 4   2x4",
        "> 1     2     3 3",
    ]
    assert str(after(1, 3, 5, 6)).splitlines() == [
        " +-----+  2  +",
        " |  B  |     7",
        " +-----+  4  +",
        "A 0, B 1: B to move",
    ]


def test_an_environments_state_shows_its_game_and_its_step():
    env = qlearn.Env(BOARD)
    state = env.step(env.step(env.init(KEY), 0), 0)
    assert str(state) == f"{state.game}\nStep 2; rewards 1, -1; terminated; illegal"
    assert count(jax.tree.map(lambda x: np.stack([x, x]), state).to_svg(), "path") == 2


def test_a_traced_state_prints_its_fields_and_has_no_picture():
    def look(state):
        assert str(state).startswith("State(") and state._repr_svg_() is None
        with pytest.raises(ni.InputError, match="outside jit"):
            state.to_svg()

    jax.eval_shape(look, after())
