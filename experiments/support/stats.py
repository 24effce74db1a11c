"""95% intervals."""

import math
import statistics

import numpy as np
from numpy.typing import ArrayLike

Z = statistics.NormalDist().inv_cdf(0.975)


def wilson(successes: int, trials: int) -> list[float]:
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return [centre - half if successes else 0.0, centre + half if successes < trials else 1.0]


def bootstrap(values: ArrayLike) -> list[float]:
    """Returns the percentile interval of the mean. For a paired test, pass the differences."""
    values = np.asarray(values, float)
    if np.ptp(values) == 0:
        return [float(values[0])] * 2
    from scipy import stats  # It is slow to import.

    found = stats.bootstrap(
        (values,), np.mean, method="percentile", batch=200, random_state=np.random.RandomState(0)
    )
    return np.clip(found.confidence_interval, values.min(), values.max()).tolist()
