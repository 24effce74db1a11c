"""The options and limits of the solvers. It does not import JAX, so flags can use it."""

from typing import NamedTuple

MAX_SAMPLES = 65_536
MAX_ITERATIONS = 10_000_000  # Beyond this, float32 cannot distinguish consecutive iterations.
SPARSE_TARGET, SPARSE_ITERATIONS = 0.01, 4000  # The defaults of a solve on sparse trees.


class Discounts(NamedTuple):
    """The exponents α, β and γ of discounted CFR.

    After iteration t, positive regrets are scaled by t^α / (t^α + 1), and negative regrets by t^β /
    (t^β + 1). An exponent of +∞ gives a factor of 1, and -∞ gives 0. Iteration t has weight t^γ in
    the average strategy.
    """

    alpha: float
    beta: float
    gamma: float


ALGORITHMS = {
    "discounted": Discounts(1.5, 0.0, 2.0),
    "cfr_plus": Discounts(float("inf"), -float("inf"), 1.0),
    "linear": Discounts(1.0, 1.0, 1.0),
    "cfr": Discounts(float("inf"), float("inf"), 0.0),
}
