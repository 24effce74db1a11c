import copy
import dataclasses

import jax
import numpy as np
import pytest

import ni
from ni.play import records
from tests.rules import PERUDO

RULES = PERUDO


def started(agent="ei", seed=0):
    seat = ni.Seat(RULES, agent, seat=0, seed=seed)
    seat.start_round(dice=[2, 2, 2], hand=[3, 3], opener=2)
    return seat


@pytest.mark.slow
def test_seats_follow_a_whole_tournament_game_and_decide_alike():
    names, key = ["counter", "threshold", "ei"], jax.random.key(0)
    actions = np.asarray(ni.play_games(RULES, names, key, np.arange(4), history=256).actions)
    palificos = 0
    for game in records.records_of(RULES, key, np.arange(4), actions):
        seats = [ni.Seat(RULES, names[agent], n) for n, agent in enumerate(game["agents"])]
        for one in game["rounds"]:
            for seat, hand in zip(seats, one["hands"], strict=True):
                seat.start_round([len(h) for h in one["hands"]], hand, one["moves"][0][0])
                assert seat.palifico == one["palifico"]
            palificos += one["palifico"]
            for player, move in one["moves"]:
                if isinstance(seats[player].agent, ni.PolicyAgent):  # EI breaks ties at random.
                    policy = seats[player].agent.policy(RULES, *seats[player].decision()[:2])
                    assert policy[ni.to_action(move, RULES)] > 0
                else:
                    assert seats[player].decide() == move
                for seat in seats:
                    seat.observe(player, move)
            for seat in seats:
                seat.showdown(one["hands"])
    assert palificos


@pytest.mark.parametrize(
    "misuse, message",
    [
        (lambda s: s.observe(0, "2x3"), "seat 2's turn"),
        (lambda s: s.decide(), "seat 2's turn"),
        (lambda s: s.observe(2, "liar"), "nobody has bid"),
        (lambda s: s.observe(2, "1x1"), "may not open on the wild"),
        (lambda s: s.observe(2, "banana"), "cannot read"),
        (lambda s: s.observe(7, "2x3"), "from 0 to 2"),
        (lambda s: s.showdown([[3, 3], [1, 1], [2, 2]]), "after the call"),
        (lambda s: s.start_round([2, 2], [3, 3], 0), "3 seats"),
        (lambda s: s.start_round([2, 2, 3], [3, 3], 0), "from 0 to 2"),
        (lambda s: s.start_round([2, 2, 2], [3], 0), "shows 1"),
        (lambda s: s.start_round([2, 2, 2], [3, 7], 0), "has a 7"),
        (lambda s: s.start_round([2, 0, 2], [3, 3], 1), "cannot open"),
        (lambda s: s.start_round([2, 0, 0], [3, 3], 0), "at least two"),
    ],
)
def test_misuse_raises_and_leaves_the_seat_as_it_was(misuse, message):
    seat, untouched = started(), started()
    with pytest.raises(ValueError, match=message):
        misuse(seat)
    for one in (seat, untouched):
        one.observe(2, "2x3")
    assert seat.decide() == untouched.decide() and (seat._memory == untouched._memory).all()


def test_an_illegal_raise_says_why():
    seat = ni.Seat(RULES, "ei")
    seat.start_round([2, 1, 2], "33", opener=1)
    seat.observe(1, "2x3")
    reasons = {
        "1x3": "lowest raise is 3x3",
        "3x4": "locked on 3s",
        "6x3": "only 5",
        "calza": "no exact",
    }
    for move, why in reasons.items():
        with pytest.raises(ValueError, match=why):
            seat.observe(2, move)


@pytest.mark.slow
def test_a_new_seat_does_not_recompile(compilations):
    def play(seat):
        seat.observe(2, "2x3")
        seat.observe(0, seat.decide())

    play(started("ni:principles=soft"))
    assert compilations
    compilations.clear()
    play(started("ni:principles=soft", seed=5))
    assert not compilations


def test_the_seed_decides_and_a_copy_is_a_snapshot():
    def move(seed):
        seat = started("random", seed)
        snapshot = copy.copy(seat)
        seat.observe(2, "1x2")
        assert snapshot.to_move == 2 and seat.decide() == seat.decide()
        return seat.decide()

    assert [*map(move, range(8))] == [*map(move, range(8))] != [move(0)] * 8


def test_a_plain_bot_sees_the_table_and_its_failure_is_reported():
    turns = []
    seat = started(ni.PythonBot(lambda turn: turns.append(turn) or "one two"))
    seat.observe(2, "2x3")
    with pytest.raises(ValueError, match="played 'one two', but 1x2 is not allowed"):
        seat.decide()
    assert turns[0][1:5] == (0, (3, 3), (2, 2, 2), ((2, "2x3"),))
    assert turns[0].legal[0] == "2x4" and turns[0].legal[-2:] == ("liar", "spot-on")


def test_calza_may_come_out_of_turn_from_anyone_but_the_bidder():
    rules = ni.Rules.preset("perudo", dice=[2, 2, 2, 2], calza_after_loss=True)
    seat = ni.Seat(rules, "ei")
    seat.start_round([2, 1, 1, 2], [3, 3], 2, palifico=False)
    seat.observe(2, "2x3")
    for player, move, why in ((2, "calza", "turn"), (1, "dudo", "turn"), (0, "calza", "lost a")):
        with pytest.raises(ValueError, match=why):
            seat.observe(player, move)
    assert seat.to_move == 3
    seat.observe(1, "jonti")
    assert seat.to_move is None


@dataclasses.dataclass(frozen=True)
class RoundCounter(ni.Agent):
    def start(self, rules):
        return np.int32(0)

    def start_round(self, rules, memory, observation):
        return memory + 1

    def act(self, rules, memory, observation, key):
        return observation.legal_action_mask.argmax()


@pytest.mark.parametrize(
    "preset, dice, call, then, rounds",
    [
        ("common", [1, 1], "liar", [1, 1], 1),
        ("common", [2, 2], "liar", [2, 2], 2),
        ("perudo", [1, 1], "calza", [1, 1], 2),
        ("perudo", [2, 1], "liar", [2, 2], 1),
        ("perudo", [2, 1], "calza", [2, 2], 2),
        ("perudo", [2, 2], "liar", [2, 1], 2),
    ],
)
def test_a_new_game_is_told_from_the_next_round(preset, dice, call, then, rounds):
    seat = ni.Seat(ni.Rules.preset(preset, 2, dice[0]), RoundCounter())
    seat.start_round(dice, "2" * dice[0], opener=0)
    seat.observe(0, "1x2")
    seat.observe(1, call)
    seat.start_round(then, "2" * then[0], opener=0)
    assert seat.decision()[0] == rounds
