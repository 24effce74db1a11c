import numpy as np
import pytest
from scipy.stats import binom, binomtest

from experiments.output import stats


def test_the_bootstrap_interval_has_its_width():
    values = np.random.default_rng(0).normal(size=400)
    assert stats.mean_interval(values) == pytest.approx(
        values.mean() + np.array([-1.96, 1.96]) * values.std() / 20, abs=0.005
    )


@pytest.mark.parametrize("size", [2, 5, 10])
@pytest.mark.slow
def test_the_interval_of_a_few_seeds_covers_95_percent(size):
    samples = np.random.default_rng(0).normal(size=(1000, size))
    covered = [low <= 0 <= high for low, high in map(stats.mean_interval, samples)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("games", [100, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_the_interval_of_paired_games_covers_95_percent(games):
    chances = [0.1, 0.7, 0.2]
    samples = np.random.default_rng(0).choice([-1, 0, 1], (400, games), p=chances)
    covered = [low <= 0.1 <= high for low, high in map(stats.mean_interval, samples)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("games", [20, 200])
def test_wilsons_interval_covers_95_percent_on_average(games):
    low, high = np.array([stats.wilson(wins, games) for wins in range(games + 1)]).T
    rates = np.linspace(0.02, 0.98, 97)[:, None]
    coverage = np.sum(
        binom.pmf(range(games + 1), games, rates) * ((low <= rates) & (rates <= high)), 1
    )
    assert coverage.mean() == pytest.approx(0.95, abs=0.005) and coverage.min() > 0.9


@pytest.mark.parametrize("wins, games", [(0, 1), (0, 7), (3, 7), (7, 7), (889, 1000)])
def test_wilsons_interval_is_scipys(wins, games):
    wanted = binomtest(wins, games).proportion_ci(method="wilson")
    assert stats.wilson(wins, games) == pytest.approx(list(wanted), abs=1e-15)
