"""NI's learning between games, on opponents whose habits are known."""

import copy

import jax
import numpy as np
import pytest

import ni
from bluffbox_common import pytrees
from ni.fitting import cloning, online
from ni.play import records
from ni.play.naive_intelligence import family_of
from ni.selfplay.agent import SelfPlay

RULES, KEY = ni.Rules.preset("common", players=3, dice=2), jax.random.key(0)
NEW = online.OnlineFitter.of(family_of(ni.NI()), ni.NI().floor, 2)
pytestmark = [pytest.mark.slow, pytest.mark.optimised]


def sixes(turn):
    """It bids nothing but sixes, and never calls while it can."""
    return next((move for move in turn.legal if move.face == 6), "liar")


def timid(turn):
    return "liar" if turn.bid else "2x3"


def games(bot, count, third="ei"):
    """Returns games of ZI, the bot and a third agent."""
    agents, numbers = ["zi", ni.PythonBot(bot) if callable(bot) else bot, third], np.arange(count)
    played = ni.play_games(RULES, agents, KEY, numbers, history=64)
    return records.records_of(RULES, KEY, numbers, np.asarray(played.actions))


def trusts(learner):
    return learner.models.trust + learner.models.network_trust


def after(learner, some):
    for game in some:
        rounds = records.rounds_of(RULES, game)
        learner = learner.after_game(RULES, rounds, [agent - 1 for agent in game["agents"]])
    return learner


def test_it_trusts_a_fit_only_where_that_predicts_new_games_better(compilations):
    some = games(sixes, 30, "zi")
    # This family holds ZI's own policy, so no fit can predict ZI better.
    knows_zi = online.OnlineFitter.of(
        family_of(ni.NI(principles=ni.make_agent("zi"))), NEW.floor, 2
    )
    first = after(knows_zi, some[:1])
    assert not trusts(first).any()  # It has been fitted, but not tested.
    second = after(first, some[1:2])
    compilations.clear()
    odd, known = trusts(after(second, some[2:]))
    assert odd > 0.9 and known < 0.1
    assert not compilations


def test_it_notices_a_change_of_style_and_learns_the_new_one():
    before, later = after(NEW, games(sixes, 30)), games(timid, 30)
    assert not any(one.changed for one in before.opponents)
    soon = after(before, later[:4])
    assert [one.changed for one in soon.opponents] == [True, False]
    assert trusts(after(soon, later[4:]))[0] > 0.9


def test_it_trusts_a_network_for_a_network_and_learns_it_further():
    weights = ni.make_agent("selfplay").weights
    other = SelfPlay(weights | {"raises": 8 * weights["raises"]})
    some = games(other, 160)
    early = after(NEW, some[:20])
    late = after(early, some[20:120])
    assert late.models.network_trust[0] > 0.9 and late.models.trust[0] < 0.05
    unseen = after(NEW, some[120:]).opponents[0].examples
    start, soon, later = (
        cloning.log_likelihoods(pytrees.rows(one.models.networks, 1), unseen).mean()
        for one in (NEW, early, late)
    )
    truth = cloning.log_likelihoods(other.weights, unseen).mean()
    assert start + 0.1 < soon < later - 0.1 and later < truth


def test_it_keeps_only_the_latest_moves(monkeypatch):
    monkeypatch.setattr(online, "BUFFER_SIZE", 20)
    learner = after(NEW, games(sixes, 12))
    assert [len(one.moves.choice) for one in learner.opponents] == [10, 10]


def test_a_seat_learns_from_showdowns_alone():
    def chance_of_sixes(seat):
        """Returns the chance of three sixes, after the next seat but one has opened with one."""
        seat = copy.copy(seat)
        seat.start_round([2, 2, 2], [2, 3], opener=2)
        seat.observe(2, "1x6")
        bid_true = jax.jit(lambda *position: seat.agent.evaluate(RULES, *position).bid_true)
        return float(bid_true(*seat.decision())[ni.to_action("3x6", RULES)])

    def watch(seat, shown):
        for hands in np.random.RandomState(0).randint(1, 7, size=(60, 3, 2)).tolist():
            seat.start_round([2, 2, 2], hands[0], opener=2)
            # It opens with a six just when it has none.
            seat.observe(2, "1x4" if {1, 6} & set(hands[2]) else "1x6")
            seat.observe(0, "liar")
            if shown:
                seat.showdown(hands)
        return seat

    usual = chance_of_sixes(ni.Seat(RULES, "ni"))
    assert chance_of_sixes(watch(ni.Seat(RULES, "ni", learn=True), False)) == pytest.approx(usual)
    assert chance_of_sixes(watch(ni.Seat(RULES, "ni:learn=true"), True)) < usual / 2
    with pytest.raises(ni.InputError, match="learn=True works only with NI"):
        ni.Seat(RULES, "zi", learn=True)
