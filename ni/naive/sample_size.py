"""The bound on how many rollouts give a relative error of β% at confidence level α."""

import math
import statistics
from typing import TYPE_CHECKING

from bluffbox_common.errors import InputError

if TYPE_CHECKING:
    from jax import Array

BOUNDS = ("normal", "literal")


def quantile(confidence: float, bound: str = "normal") -> float:
    """Returns the factor `a` of the bound, for the confidence level α.

    `normal` gives a = √2·erfinv(α), whose interval has coverage α. `literal` solves erf(a) = α, as
    the original method does. Its coverage is only 83.4% when α is 0.95.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie strictly between 0 and 1, not {confidence!r}")
    if bound not in BOUNDS:
        raise InputError(f"bound must be one of {', '.join(BOUNDS)}, not {bound!r}")
    a = statistics.NormalDist().inv_cdf((1 + confidence) / 2)
    return a if bound == "normal" else a / math.sqrt(2)


def sample_size(p: float, error: float, confidence: float = 0.95, bound: str = "normal") -> int:
    """Returns the number of rollouts needed to estimate a mean reward within a relative error.

    This is the smallest N ≥ 10000·a²(1 - p) / (β²p), where β is `error`. The bound holds for any
    reward in [0, 1] with mean `p`, because the variance of such a reward is at most p(1 - p).

    Args:
        p: The mean reward.
        error: The relative error to allow, in percent.
        confidence: The probability that the estimate is within that error.
        bound: `normal`, for a = √2 · erfinv(confidence), or `literal`, which leaves out the √2.
    """
    if not 0 < p <= 1:
        raise InputError(f"p must be above 0 and at most 1, not {p!r}")
    if not error > 0:
        raise InputError(f"error must be a percentage above 0, not {error!r}")
    return max(1, math.ceil(10000 * quantile(confidence, bound) ** 2 * (1 - p) / (error**2 * p)))


def error_reached(p: "Array", samples: "Array", a: float) -> "Array":
    """Returns the relative error β, in percent, that the bound gives for N = `samples`."""
    return 100 * a * ((1 - p) / (samples * p)) ** 0.5
