"""The choices and limits of the exact methods. It needs no JAX, so flags can be made from it."""

from typing import NamedTuple

MAX_SAMPLES = 65_536
MAX_ITERATIONS = 10_000_000  # Past this, float32 no longer tells one iteration from the next.
SPARSE_TARGET, SPARSE_ITERATIONS = 0.01, 4000  # The defaults of a solve on sparse trees.


class Discounts(NamedTuple):
    """After iteration t, positive regrets are scaled by t^α / (t^α + 1) and negative ones by
    t^β / (t^β + 1). Iteration t has weight t^γ in the average. Infinities mean 1 and 0."""

    alpha: float
    beta: float
    gamma: float


ALGORITHMS = {
    "discounted": Discounts(1.5, 0.0, 2.0),
    "cfr_plus": Discounts(float("inf"), -float("inf"), 1.0),
    "linear": Discounts(1.0, 1.0, 1.0),
    "cfr": Discounts(float("inf"), float("inf"), 0.0),
}
