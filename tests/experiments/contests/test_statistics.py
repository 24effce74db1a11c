import itertools

import numpy as np
import pytest
from scipy import optimize, stats

from experiments.contests import compare, paired, ratings, schedule
from experiments.contests.arenas import ArenaResults


def paired_games(random, games, rate, differing, lead=0.0):
    """A and B win at `rate`. Their random draws differ in a share `differing` of the games."""
    luck = random.standard_normal((2, games, 2))
    noise = random.logistic(size=(2, games))
    same = random.random(games) > differing
    luck[1, same], noise[1, same] = luck[0, same], noise[0, same]
    strength = 2 * luck[..., 0] + noise
    won = strength + np.array([[lead], [0]]) > np.quantile(strength, 1 - rate)
    return [ArenaResults(1.0 * won[arm][:, None], luck[arm]) for arm in (0, 1)]


def watched(a, b, margin):
    state = compare.init_pair(2)
    for first in range(0, len(a.scores), compare.GAMES_PER_LOOK):
        some = slice(first, first + compare.GAMES_PER_LOOK)
        sums = paired.sums_of(
            *(ArenaResults(x.scores[some], x.control_variates[some]) for x in (a, b))
        )
        if (state := compare.after_look(state, sums, margin))["stopped"]:
            break
    found = paired.estimate(state["sums"])
    return paired.verdict(found.interval(True), margin), found.games


@pytest.mark.parametrize(("rate", "differing"), [(0.5, 1), (0.25, 0.3), (0.05, 1)])
@pytest.mark.slow
def test_equals_are_seldom_told_apart_however_often_one_looks(rate, differing):
    random = np.random.default_rng(0)
    runs = [paired_games(random, 3200, rate, differing) for _ in range(200)]
    assert sum(watched(a, b, 0)[0] != "unclear" for a, b in runs) <= 10


def test_a_fixed_number_of_games_errs_one_time_in_twenty():
    random = np.random.default_rng(1)
    runs = (paired.sums_of(*paired_games(random, 400, 0.4, 0.8)) for _ in range(3000))
    wrong = [paired.verdict(paired.estimate(s).interval(False), 0) != "unclear" for s in runs]
    assert 0.035 < np.mean(wrong) < 0.06


@pytest.mark.parametrize(("lead", "verdict"), [(1, "better"), (-1, "worse"), (0, "alike")])
def test_it_stops_early_with_the_true_verdict(lead, verdict):
    found, games = watched(*paired_games(np.random.default_rng(2), 20_000, 0.5, 1, lead), 0.05)
    assert found == verdict and games < 4000


def test_control_variates_narrow_the_estimate_by_as_much_as_is_claimed():
    random = np.random.default_rng(3)
    runs = [paired.sums_of(*paired_games(random, 500, 0.5, 1)) for _ in range(1500)]
    plain = np.var([(sums[0, 1] - sums[0, 2]) / 500 for sums in runs])
    gain = plain / np.var([paired.estimate(sums).difference for sums in runs])
    claimed = 1 + np.mean([paired.games_saved(sums)["luck"] for sums in runs]) / 500
    assert gain > 1.4 and claimed == pytest.approx(gain, rel=0.1)


@pytest.mark.parametrize("rate", [0.005, 0.01, 0.02, 0.03, 0.05, 0.1])
def test_the_interval_covers_a_small_lead_over_one_who_never_wins(rate):
    games, covered = np.arange(200), 0.0
    for wins in range(60):
        a, b = (ArenaResults(1.0 * (games < n)[:, None], np.zeros((200, 0))) for n in (wins, 0))
        low, high = paired.estimate(paired.sums_of(a, b)).interval(False)
        covered += stats.binom.pmf(wins, 200, rate) * (low <= rate <= high)
    assert covered >= 0.945


def test_draws_narrow_a_ratings_interval_as_much_as_they_narrow_its_spread():
    random, found = np.random.default_rng(0), []
    for wins, draws, losses in random.multinomial(400, [0.15, 0.8, 0.05], 300):
        won = np.array([[wins, losses]]) + draws / 2
        spread = ratings.design_effect(won, np.array([draws]), np.array([False]))
        found.append(ratings.fit(ratings.TableResults(np.ones((1, 2)), won, spread)))
    strengths, errors = np.array(found)[:, :, 0].T
    assert errors.mean() == pytest.approx(strengths.std(), rel=0.15)


@pytest.mark.parametrize(("entrants", "seats"), [(5, 3), (6, 4), (8, 2), (30, 6), (3, 4)])
def test_the_least_tables_are_just_enough_for_all_to_meet(entrants, seats):
    def pairs(count):
        tables = schedule.tables(entrants, seats, count, 3).tolist()
        return {pair for table in tables for pair in itertools.combinations(sorted(set(table)), 2)}

    least = schedule.min_tables(entrants, seats, 3)
    assert len(pairs(least)) == entrants * (entrants - 1) // 2 > len(pairs(least - 1))


def league(random, strengths, seats, games):
    tables = schedule.tables(len(strengths), seats, 60, 0)
    taken = np.sum(tables[..., None] == np.arange(len(strengths)), 1)
    weights = taken * np.exp(strengths)
    won = random.multinomial(games, weights / weights.sum(1, keepdims=True))
    return ratings.TableResults(taken, 1.0 * won)


@pytest.mark.parametrize("seats", [2, 4, 7])
@pytest.mark.slow
def test_ratings_recover_known_strengths_within_their_intervals(seats):
    random, truth = np.random.default_rng(seats), np.array([1.2, 0.5, 0, -0.3, -1.4])
    inside, upsets = [], 0
    for _ in range(100):
        found, errors = ratings.fit(record := league(random, truth, seats, 40))
        known = errors**-2 / np.sum(errors**-2)
        inside += list(abs(found - truth - known @ (found - truth)) < 1.96 * errors)
        upsets += bool(ratings.upsets(ratings.head_to_head(record, found)))
        assert np.ptp(found - truth) < 0.6
    assert 0.92 < np.mean(inside) < 0.98 and upsets <= 5


def test_two_entrants_get_the_gap_of_elos_formula():
    found, _ = ratings.fit(ratings.TableResults(np.ones((1, 2)), np.array([[7600.0, 2400.0]])))
    gap = optimize.brentq(lambda lead: 1 / (1 + 10 ** (-lead / 400)) - 0.76, 0, 1000)
    assert ratings.ELO_SCALE * (found[0] - found[1]) == pytest.approx(gap, abs=0.1)


def test_one_who_never_wins_has_a_finite_rating_and_blurs_no_other():
    record = league(np.random.default_rng(0), np.array([0.5, 0, -30]), 2, 50)
    found, errors = ratings.fit(record)
    assert np.isfinite(errors[2]) and found[2] < -4 and errors[:2].max() < 0.05


def test_a_circle_of_exploiters_is_reported():
    seats = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
    record = ratings.TableResults(seats, np.array([[70.0, 30, 0], [0, 70, 30], [30, 0, 70]]))
    found, _ = ratings.fit(record)
    assert np.ptp(found) < 1e-6
    assert set(ratings.upsets(ratings.head_to_head(record, found))) == {(0, 1), (1, 2), (2, 0)}


@pytest.mark.parametrize(("entrants", "seats"), [(2, 2), (8, 2), (30, 2), (8, 4), (30, 6), (3, 4)])
def test_all_play_and_meet_about_equally_often(entrants, seats):
    tables = schedule.tables(entrants, seats, 1000, 5).tolist()
    played = np.bincount(np.ravel(tables))
    pairs = itertools.combinations(range(entrants), 2)
    met = [sum(table.count(a) * table.count(b) for table in tables) for a, b in pairs]
    assert np.ptp(played) <= 4 and np.ptp(met) <= 5 and min(met) > 0
    assert all(len(set(table)) == min(seats, entrants) for table in tables)
