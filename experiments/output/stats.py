"""95% intervals."""

import numpy as np
from numpy.typing import ArrayLike


def wilson(successes: int, trials: int) -> list[float]:
    from scipy import stats  # It is slow to import.

    return list(map(float, stats.binomtest(successes, trials).proportion_ci(method="wilson")))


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
