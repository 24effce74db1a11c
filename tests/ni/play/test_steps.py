import functools
import json
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
from ni.game import notation
from tests.helpers import SAMPLES

KEY = jax.random.key(3)
COMMON = ni.Rules.preset("common", players=2, dice=2)


def assert_plays_through(rules, steps, same_dice=True):
    """Each move is legal and leads to the next state, and the last one to the winner."""
    step = functools.partial(ni.step, rules)
    after = jax.jit(jax.vmap(jax.vmap(step)))(steps.state, steps.action)
    valid, games = np.asarray(steps.valid), np.arange(len(steps.winner))
    assert valid[:, 0].all() and not np.any(after.illegal & valid)
    assert (after.winner[games, valid.sum(1) - 1] == steps.winner).all() and steps.winner.min() >= 0
    for field in "dice", "bidders", "palifico", "current_player", *["hands"] * same_dice:
        found, wanted = (np.asarray(getattr(one, field)) for one in (after, steps.state))
        assert (found[:, :-1] == wanted[:, 1:])[valid[:, 1:]].all(), field


@pytest.mark.parametrize(
    "name",
    [
        "perudo",
        *(pytest.param(x, marks=pytest.mark.slow) for x in ("classic", "common", "openspiel")),
    ],
)
def test_every_game_plays_through_to_its_winner(name):
    rules = ni.Rules.preset(name, dice=[2, 1, 2], faces=3)
    games = ni.play_games(rules, ["random"] * 3, KEY, np.arange(40, 70), history=96)
    steps = ni.steps_of(rules, games)
    assert_plays_through(rules, steps)
    assert (steps.valid.sum(1) == games.moves).all() and len(set(games.opener.tolist())) == 3
    seats = np.take_along_axis(np.asarray(games.seats), np.asarray(steps.agent), 1)
    assert (seats == steps.state.current_player).all() and steps.known.all()


@pytest.mark.slow
def test_a_runs_log_gives_the_states_that_were_played(bluffbox):
    flags = (
        "--rules=perudo --dice=2 --agents=random,zi,random --games=9 --seed=5 --log_games --out=a"
    )
    bluffbox("dice_tournament", *flags.split())
    rules = ni.Rules.preset("perudo", players=3, dice=2)
    steps = ni.steps_of(rules, "a")
    assert_plays_through(rules, steps)
    agents, length = ["random", "zi", "random"], steps.action.shape[1]
    played = ni.steps_of(
        rules, ni.play_games(rules, agents, jax.random.key(5), np.arange(9), length)
    )
    for found, wanted in zip(*(jax.tree.leaves(one[:4]) for one in (steps, played)), strict=True):
        assert (found == wanted)[steps.valid].all()
    with pytest.raises(ni.InputError, match=r"line 2: the game has other rules: .*exact"):
        ni.steps_of(ni.Rules.preset("classic", players=3, dice=2), "a")


@pytest.mark.slow
def test_a_log_of_an_earlier_release_plays_through():
    flags = (SAMPLES / "tournament" / "result.json").read_text()
    rules = ni.Rules(**{k: v for k, v in json.loads(flags)["rules"].items() if k != "preset"})
    assert_plays_through(rules, ni.steps_of(rules, SAMPLES / "tournament"), same_dice=False)


def test_a_written_log_may_hide_hands_start_late_and_stop_early(tmp_path):
    hidden = {"hands": ["35", None], "dice": [2, 2], "moves": [[1, "1x3"], [0, "liar"]]}
    games = [
        {"rounds": [hidden, {"hands": ["2", "66"], "moves": [[0, "1x6"]]}], "winner": None},
        {"rounds": [{"hands": ["4", "5"], "moves": [[0, "2x4"], [1, "liar"]]}]},
    ]
    (log := tmp_path / "a.json").write_text(json.dumps(games))
    steps = ni.steps_of(COMMON, log)
    assert steps.valid.sum(1).tolist() == [3, 2] and steps.winner.tolist() == [-1, 1]
    assert steps.known[0, :, 1].tolist() == [False, False, True]
    hands = [[notation.to_faces(hand) for hand in one] for one in steps.state.hands[0].tolist()]
    assert hands == [[(3, 5), ()], [(3, 5), ()], [(2,), (6, 6)]]
    assert steps.state.dice[0].tolist() == [[2, 2], [2, 2], [1, 2]]
    assert [ni.to_move(int(a), COMMON) for a in steps.action[0]] == ["1x3", "liar", "1x6"]


def test_what_cannot_be_unrolled_is_refused(tmp_path):
    shapes = jax.eval_shape(lambda: ni.play_games(COMMON, ["random"] * 2, KEY, np.arange(2)))
    games = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    huge = games._replace(actions=np.broadcast_to(0, (10**6, 10**3)))
    Path(tmp_path, "b.jsonl").write_text(
        '{"rounds": [{"hands": [[1], [2]], "moves": [[0, "9x9"]]}]}'
    )
    for given, message in [
        (games, "history=T"),
        (huge, "fewer games at a time"),
        (tmp_path, "--log_games"),
        (tmp_path / "b.jsonl", "line 1: round 1, move 1"),
    ]:
        with pytest.raises(ni.InputError, match=message):
            ni.steps_of(COMMON, given)
