import copy
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
from experiments.dice.fit_data import Split
from ni.agents import bots, generated
from ni.fitting import likelihood, move_data, population, saved
from ni.fitting.fitted import Fitted
from ni.game.engine import after_bid, opening_observation
from ni.inference import view
from ni.naive.principles import family
from ni.play import logged as game
from ni.play import records
from ni.play.advice import advise
from tests.oracles import dice as oracle
from tests.oracles import naive
from tests.rules import HEADS_UP, PERUDO

KEY, RULES = jax.random.key(0), PERUDO


@pytest.fixture(scope="module")
def games():
    played = ni.play_games(RULES, ["random", "bluffer", "gambler"], KEY, np.arange(30), 128)
    found = records.records_of(RULES, KEY, np.arange(30), np.asarray(played.actions))
    return [game.game_of(record, lambda seats, preset: RULES) for record in found]


@pytest.mark.slow
def test_logged_moves_get_the_chances_that_the_plain_principles_give(games):
    principles = tuple(family.WIDE[n] for n in (5, 8, 38))
    rounds = [one._replace(subjects=[0, 1, 2]) for game in games[:14] for one in game.rounds]
    rounds = [one for one in rounds if not one.palifico and one.hands.sum(1).all()]
    subjects, said = move_data.chances(RULES, rounds, principles)
    moves, wanted = oracle.moves(RULES), []
    for one in rounds:
        for turn, (seat, action) in enumerate(one.moves):
            then = naive.Round(
                RULES, one.hands.sum(1).tolist(), [(s, moves[a]) for s, a in one.moves[:turn]]
            )
            roll = tuple(np.repeat(np.arange(1, 5), one.hands[seat]).tolist())
            wanted.append(
                [
                    then.policy(p, seat, then.public)(roll, then.standing)[moves[action]]
                    for p in principles
                ]
            )
    assert (
        subjects.tolist() == [seat for one in rounds for seat, _ in one.moves] and len(wanted) > 30
    )
    np.testing.assert_allclose(said.made, wanted, rtol=2e-2, atol=1e-5)


@pytest.mark.slow
def test_the_likelihood_that_is_fitted_is_the_one_that_ni_uses(games):
    model = likelihood.random_model(KEY, 2)
    model = model._replace(heads=10 * model.heads)
    rounds = [one._replace(subjects=[0, 1, 2]) for game in games for one in game.rounds]
    assert any(one.palifico for one in rounds)
    _, said = move_data.chances(RULES, rounds, tuple(Fitted(model, n) for n in range(3)))
    fitted = likelihood.log_likelihoods(model, move_data.examples(RULES, rounds)[1])
    np.testing.assert_allclose(
        fitted.T, np.log(move_data.with_floor(said.made, said.legal)), atol=1e-3
    )


@pytest.mark.slow
def test_a_few_far_raises_stand_for_all_of_them():
    rules = ni.Rules.preset()
    opening = move_data.Round(np.eye(6, dtype=np.int32)[:4] * 5, False, [(0, 100)], [0] * 4)
    _, moves = move_data.examples(rules, [opening] * 300)
    assert (moves.multiplicity.sum(1) == 120).all()
    quantities = moves.inputs[:, 18, :-1] * 3  # The input that has an opening's quantity, up to 12.
    wanted = np.minimum(ni.bid_ladder(rules).quantity, 12).sum()
    assert np.mean(np.sum(quantities * moves.multiplicity, 1)) == pytest.approx(wanted, rel=0.015)


@pytest.mark.optimised
@pytest.mark.slow
def test_a_fit_tells_two_players_apart_and_beats_the_stranger(games):
    subjects, fitter = (
        Split(games, "").train_subjects,
        likelihood.init(likelihood.random_model(KEY, 2)),
    )
    for step in range(150):
        fitter = likelihood.step(
            fitter, *subjects.sample_batch(np.random.RandomState(step)), 0.01, step / 150
        )
    found = subjects.log_likelihoods(fitter.model)
    is_random = np.array([games[n // 12].players[n % 12].number == 0 for n in subjects.names])
    agrees = np.mean(found[:, :2].argmax(1) == is_random)
    assert max(agrees, 1 - agrees) > 0.75 and found[:, :2].max(1).sum() > found[:, 2].sum()


def test_the_chance_of_winning_is_recovered_from_games():
    random, true = np.random.default_rng(0), np.array([[2.0, 0.0], [1.0, 0.3], [0.5, 0.1]])
    dice = random.integers(1, 6, (9000, 4)) * (np.arange(4) < random.integers(2, 5, (9000, 1)))
    a, b = true[np.count_nonzero(dice, 1) - 2].T[..., None]
    chances = dice**a * np.exp(b * dice)
    chances /= chances.sum(1, keepdims=True)
    powers = likelihood.fit_powers(dice, np.argmax(chances.cumsum(1) > random.random((9000, 1)), 1))
    assert (
        np.abs(
            jax.vmap(saved.win_chance, (None, 0, None))(ni.Rules(), dice, powers) - chances
        ).mean()
        < 0.01
    )


def one_round(seat, opening):
    seat.start_round([2, 2], [3, 4], 1)
    seat.observe(1, opening)
    seat.observe(0, "liar")
    seat.showdown([[3, 4], [5, 5]])


def belief(seat):
    seat = copy.copy(seat)
    seat.start_round([2, 2], [3, 4], 0)
    return np.asarray(seat.decision()[0].joint.sum(1))[0]


@pytest.mark.slow
def test_a_run_gives_way_to_the_default_family_when_it_stops_fitting(tmp_path):
    shipped = saved.shipped()
    honest = np.array([shipped.traits[:, 0].argmax()] * 2)
    narrow = dataclasses.replace(
        shipped,
        model=shipped.model.select(honest),
        prior=np.ones(2) / 2,
        traits=shipped.traits[honest[:1]],
        wide_prior=0 * shipped.wide_prior,
        own=0,
    )
    narrow.save(tmp_path / "principles.npz")
    seat = ni.Seat(HEADS_UP, f"ni:principles={tmp_path}")
    assert belief(seat)[:2].sum() == pytest.approx(0.8, abs=1e-4)
    for opening in ("2x2", "3x6", "1x4", "2x3", "3x2"):
        one_round(seat, opening)
    assert belief(seat)[:2].sum() < 0.1
    seat.start_round([2, 2], [3, 4], 0)
    (opponent,) = advise(seat).opponents
    assert sum(opponent.styles.values()) == pytest.approx(1, abs=1e-4) and not next(
        iter(opponent.styles)
    ).startswith("honest")


def test_a_seat_keeps_what_it_has_learned_only_if_asked():
    for remember in (False, True):
        seat = ni.Seat(ni.Rules.preset(players=2, dice=2, one_round=True), remember=remember)
        prior = belief(seat)
        one_round(seat, "2x5")
        assert (np.abs(belief(seat) - prior).sum() > 0.2) == remember


@pytest.mark.slow
def test_a_fitted_principle_alone_weighs_as_it_does_in_its_family():
    fitted = ni.NI().family[3]
    values = []
    for principle in (fitted, lambda view: fitted(view)):
        seat = ni.Seat(RULES, agent := ni.NI(principles=(principle,), rollouts=8))
        seat.start_round([2, 2, 2], [3, 4], 2)
        seat.observe(2, "2x3")
        values.append(
            jax.jit(lambda *position, a=agent: a.evaluate(RULES, *position).value)(*seat.decision())
        )
    np.testing.assert_allclose(*values, atol=1e-5)


@pytest.mark.slow
def test_the_population_leaves_out_the_reporting_bots_and_kinds(monkeypatch):
    for bot in bots.HELD_OUT.values():
        monkeypatch.setattr(bot, "bid_scores", None)
    monkeypatch.setattr(generated, "_move", lambda rules, style, *rest: jnp.where(rest[3], -1, 0))
    agent, observation = population.Population.of(), ni.observe(ni.init(RULES, KEY), 0)
    minds = jax.vmap(lambda n: agent.start(RULES)._replace(key=jnp.uint32([0, 1]) * n))(
        jnp.arange(300, dtype=jnp.uint32)
    )
    assert (
        jax.jit(jax.vmap(lambda mind: agent.act(RULES, mind, observation, KEY)))(minds).min() == 0
    )


@pytest.mark.slow
def test_the_history_counts_the_bids_on_each_face():
    rules = ni.Rules.preset("common", 4, 3, faces=3)
    # Seat 1 is out, so seat 0 sits between 3 and 2. The bids are 1x2, 1x3, 2x2 and 3x3.
    seen = opening_observation(rules, *map(jnp.array, (0, [1, 1, 1], [3, 0, 3, 3], 2, False)))
    for bid in (1, 2, 4, 8):
        seen = after_bid(rules, seen, jnp.int32(bid))
    found = view._history(rules, seen, jnp.int32(0))
    wanted = view.History([0, 1, 0], [0, 0, 1], [0, 1, 1], [0, 1, 0], [4] * 3, [3] * 3, [3] * 3)
    np.testing.assert_array_equal(found, np.tile(wanted, 12))
