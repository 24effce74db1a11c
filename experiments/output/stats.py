"""95% intervals."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

LEAST_FOR_BOOTSTRAP = 200
Limits = tuple[float, float]  # the least and the most that a figure can be
ANY: Limits = -math.inf, math.inf


def wilson(successes: float, trials: int) -> list[float]:
    """Returns Wilson's score interval. It is written out, as SciPy takes a second to import."""
    z, rate = NormalDist().inv_cdf(0.975), successes / trials
    centre = (successes + z**2 / 2) / (trials + z**2)
    reach = z * math.sqrt(successes * (1 - rate) + z**2 / 4) / (trials + z**2)
    return [centre - reach if successes else 0.0, centre + reach if rate < 1 else 1.0]


def over_series(wins: int, squares: int, series: int, length: int) -> list[float]:
    """Returns the interval of a win rate, given the sum of the squares of each series' wins.

    It is Student's over the series, and never narrower than Wilson's over all their games.
    """
    if series == 1:
        return [0.0, 1.0]
    from scipy import stats  # It is slow to import.

    variance = (squares - wins**2 / series) / (series - 1)
    reach = float(stats.t.ppf(0.975, series - 1)) * (max(variance, 0) / series) ** 0.5 / length
    rate, (low, high) = wins / series / length, wilson(wins, series * length)
    return [max(min(low, rate - reach), 0.0), min(max(high, rate + reach), 1.0)]


def mean_interval(values: ArrayLike, limits: Limits = ANY) -> list[float]:
    """Returns the interval of the mean of two or more values. For a paired test, pass differences.

    It is Student's for a few values, where the percentile bootstrap is too narrow. It is cut to
    the `limits` of what is measured.
    """
    values = np.asarray(values, float)
    if np.ptp(values) == 0:
        return [float(values[0])] * 2
    from scipy import stats  # It is slow to import.

    if len(values) < LEAST_FOR_BOOTSTRAP:
        return np.clip(stats.ttest_1samp(values, 0).confidence_interval(), *limits).tolist()
    found = stats.bootstrap(
        (values,), np.mean, method="percentile", batch=200, random_state=np.random.RandomState(0)
    )
    return np.clip(found.confidence_interval, values.min(), values.max()).tolist()


def mean_of(values: Sequence[float], limits: Limits = ANY, games: int = 0) -> dict[str, Any]:
    """Returns the `mean` of some runs, and its `ci95` if there are several.

    For shares of so many `games` in all, the interval is never narrower than Wilson's over those,
    as a few runs may agree by chance.
    """
    mean = float(np.mean(values))
    if len(values) < 2:
        return {"mean": mean, "ci95": None}
    low, high = mean_interval(values, limits)
    least, most = wilson(round(mean * games), games) if games else (low, high)
    return {"mean": mean, "ci95": [min(low, least), max(high, most)]}
