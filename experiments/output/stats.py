"""Computes 95% confidence intervals."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MIN_BOOTSTRAP_SAMPLES = 200
Limits = tuple[float, float]  # the range of a metric: its minimum and maximum
UNBOUNDED: Limits = -math.inf, math.inf


def wilson(successes: float, trials: int) -> list[float]:
    """Returns the Wilson score interval. It avoids SciPy, which takes a second to import."""
    z, rate = NormalDist().inv_cdf(0.975), successes / trials
    centre = (successes + z**2 / 2) / (trials + z**2)
    half_width = z * math.sqrt(successes * (1 - rate) + z**2 / 4) / (trials + z**2)
    return [centre - half_width if successes else 0.0, centre + half_width if rate < 1 else 1.0]


def series_interval(wins: int, squares: int, series: int, length: int) -> list[float]:
    """Returns the confidence interval of a win rate that was measured in series of games.

    The games of one series may be correlated, so this is a t-interval over the series. It is
    widened where necessary to contain the Wilson interval over all the games.

    Args:
        wins: The total number of wins.
        squares: The sum of the squared number of wins in each series.
        series: The number of series.
        length: The number of games in a series.
    """
    if series == 1:
        return [0.0, 1.0]
    from scipy import stats  # A lazy import, because SciPy is slow to load.

    variance = (squares - wins**2 / series) / (series - 1)
    half_width = float(stats.t.ppf(0.975, series - 1)) * (max(variance, 0) / series) ** 0.5 / length
    rate, (low, high) = wins / series / length, wilson(wins, series * length)
    return [max(min(low, rate - half_width), 0.0), min(max(high, rate + half_width), 1.0)]


def mean_interval(values: ArrayLike, limits: Limits = UNBOUNDED) -> list[float]:
    """Returns the 95% confidence interval of the mean of two or more values.

    For a paired test, pass the differences. With at least MIN_BOOTSTRAP_SAMPLES values, this is a
    percentile bootstrap interval. With fewer, the bootstrap is too narrow, so this is a t-interval,
    clipped to the metric's range `limits`.
    """
    values = np.asarray(values, float)
    if np.ptp(values) == 0:
        return [float(values[0])] * 2
    from scipy import stats  # A lazy import, because SciPy is slow to load.

    if len(values) < MIN_BOOTSTRAP_SAMPLES:
        return np.clip(stats.ttest_1samp(values, 0).confidence_interval(), *limits).tolist()
    bootstrap = stats.bootstrap(
        (values,), np.mean, method="percentile", batch=200, random_state=np.random.RandomState(0)
    )
    return np.clip(bootstrap.confidence_interval, values.min(), values.max()).tolist()


def mean_with_interval(
    values: Sequence[float], limits: Limits = UNBOUNDED, games: int = 0
) -> dict[str, Any]:
    """Returns the `mean` of one value per run, and its `ci95` if there are several runs.

    If the values are fractions of games, pass the total number of `games`. The interval is then
    widened to contain the Wilson interval over those games, because a few runs may agree by chance.
    """
    mean = float(np.mean(values))
    if len(values) < 2:
        return {"mean": mean, "ci95": None}
    low, high = mean_interval(values, limits)
    wilson_low, wilson_high = wilson(round(mean * games), games) if games else (low, high)
    return {"mean": mean, "ci95": [min(low, wilson_low), max(high, wilson_high)]}
