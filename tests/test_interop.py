"""The promises of the project as a whole."""

import numpy as np
import pyspiel
import pytest
from pettingzoo.test import api_test, seed_test

import ni
import qlearn
from ni.interop import openspiel as dice_spiel
from ni.interop.pettingzoo import LiarsDice
from qlearn.interop import openspiel as boxes_spiel
from qlearn.interop.pettingzoo import DotsAndBoxes
from tests.rules import PERUDO


@pytest.mark.parametrize("make", [lambda: LiarsDice(PERUDO), DotsAndBoxes])
def test_pettingzoo_accepts_the_environments(make):
    api_test(make(), num_cycles=100)
    seed_test(make, num_cycles=50)
    environment = make()
    environment.reset()
    with pytest.raises(ValueError, match="action"):
        environment.step(999)


def test_our_players_beat_random_bots_in_openspiel():
    game = dice_spiel.load_game(ni.Rules.preset("openspiel", order="face_first"))
    cases = [
        (game, dice_spiel.Bot(game, "zi")),
        (boxes_spiel.load_game(qlearn.Board()), boxes_spiel.Bot(qlearn.make_player("perfect"))),
    ]
    for game, bot in cases:
        bots = [pyspiel.make_uniform_random_bot(0, 0), bot]
        assert (
            np.mean(
                [pyspiel.evaluate_bots(game.new_initial_state(), bots, n)[1] for n in range(30)]
            )
            > 0.4
        )


@pytest.mark.parametrize("kind", [LiarsDice, DotsAndBoxes])
def test_pettingzoo_refuses_fractions_and_unknown_modes_and_can_be_truncated(kind):
    with pytest.raises(ValueError, match="render_mode"):
        kind(render_mode="human")
    environment = kind()
    environment.reset()
    with pytest.raises(ValueError, match=r"not 1\.7"):
        environment.step(1.7)
    environment.truncations = dict.fromkeys(environment.agents, True)
    for _ in environment.agent_iter(9):
        environment.step(None)
    assert not environment.agents


def test_the_boxes_bot_plays_a_state_that_was_built_from_a_string():
    state = boxes_spiel.load_game(qlearn.Board()).new_initial_state("111111111110")
    assert boxes_spiel.Bot(qlearn.make_player("chains")).step(state) == 11


def test_pettingzoo_environments_take_names_and_have_a_state():
    for env in (DotsAndBoxes("2x2"), LiarsDice("perudo")):
        env.reset(seed=0)
        before = env.state()
        env.step(env.observe("player_0")["action_mask"].argmax())
        assert env.state() in env.state_space and (env.state() != before).any()
