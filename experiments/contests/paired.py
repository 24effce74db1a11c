"""Estimates the mean difference between two agents' scores in paired games, from running sums.

Each pair of games gives a vector: 1, the score of A, the score of B, and the difference in each
control variate. A control variate is a feature of the dice whose expectation is 0 (see
`ni.play.control_variates`). The running sums are the sum of the outer products of these vectors. A
regression on the control variates then removes the variance that the dice explain.

A series is a sequence of games between the same agents, who keep their memory. Its games are not
independent. So a whole series counts as one observation, and its score is the mean of its games'
scores.
"""

import math
from typing import NamedTuple

import numpy as np

from experiments.contests.arenas import ArenaResults
from experiments.output import stats

ALPHA = 0.05
# This is added to the sum of squares, as in the Wilson interval. It keeps the interval from being
# too narrow when the scores seldom differ.
PSEUDO_COUNT = 1.96**2
# The ρ of `Estimate.interval`. This value makes the sequential interval tightest after about 300
# games whose scores differ.
MIXTURE_RHO = 30
# For each control variate, the regression needs this many games whose scores differ.
MIN_GAMES_PER_COVARIATE = 30


class Estimate(NamedTuple):
    """An estimate of agent A's mean score minus agent B's.

    Attributes:
        games: The number of games that each agent played.
        difference: The difference in the mean score.
        squares: The sum of the games' squared differences, minus the part that the control
            variates explain.
        unadjusted_squares: The same sum without the control variates.
    """

    games: int
    difference: float
    squares: float
    unadjusted_squares: float

    def interval(self, sequential: bool, series: int = 1) -> list[float]:
        """Returns a 95% confidence interval for the difference.

        The `sequential` interval is a confidence sequence: it holds at every number of games at
        once, so it stays valid if the run stops early. It is Robbins' normal mixture:

        |S| < √((V + ρ) · log((V + ρ) / (ρ · α²)))

        Here S is the sum of the differences minus their mean, and V is the sum of their squares.
        """
        if sequential:
            rho = MIXTURE_RHO / series**2
            variance = self.squares + rho
            radius = math.sqrt(variance * math.log(variance / (rho * ALPHA**2)))
        else:
            from scipy import special  # It is slow to import.

            centred = (
                max(self.squares - self.games * self.difference**2, 0) + PSEUDO_COUNT / series**2
            )
            degrees_of_freedom = self.games - 1
            radius = special.stdtrit(degrees_of_freedom, 1 - ALPHA / 2) * math.sqrt(
                centred * self.games / degrees_of_freedom
            )
        half_width = float(radius) / self.games
        return [max(self.difference - half_width, -1), min(self.difference + half_width, 1)]


def empty(num_control_variates: int) -> np.ndarray:
    return np.zeros((3 + num_control_variates, 3 + num_control_variates))


def sums_of(a: ArenaResults, b: ArenaResults) -> np.ndarray:
    ones = np.ones(len(a.scores))
    terms = np.column_stack(
        [ones, a.scores[:, 0], b.scores[:, 0], 1.0 * a.control_variates - b.control_variates]
    )
    return terms.T @ terms


def estimate(sums: np.ndarray) -> Estimate:
    """Returns the difference in mean score, using the control variates if they lower the error."""
    games, with_difference = int(sums[0, 0]), sums[1] - sums[2]
    total, squares = with_difference[0], with_difference[1] - with_difference[2]
    unadjusted = Estimate(games, float(total / games), squares, squares)
    num_covariates = len(sums) - 3
    if not num_covariates or squares < MIN_GAMES_PER_COVARIATE * num_covariates:
        return unadjusted
    covariate_sums = sums[0, 3:]
    covariance = with_difference[3:] - covariate_sums * total / games
    slopes = np.linalg.lstsq(
        sums[3:, 3:] - np.outer(covariate_sums, covariate_sums) / games, covariance
    )[0]
    # Each fitted slope removes one degree of freedom from the residuals, and adds as much error.
    residual = (
        (squares - total**2 / games - slopes @ covariance)
        * (games + num_covariates)
        / (games - num_covariates)
    )
    difference = float(total - slopes @ covariate_sums) / games
    if residual >= squares - total**2 / games:
        return unadjusted
    return Estimate(games, difference, residual + games * difference**2, squares)


def score(
    sums: np.ndarray, column: int, sequential: bool, series: int = 1
) -> tuple[float, list[float]]:
    """Returns one agent's mean score and its 95% interval. `column` is 1 for A, and 2 for B."""
    count, total, squares = int(sums[0, 0]), float(sums[0, column]), float(sums[column, column])
    mean = total / count
    if sequential:
        centred = max(squares - count * mean**2, 0)
        low, high = Estimate(count, mean, centred, centred).interval(True, series)
        return mean, [max(low, 0), high]
    if series > 1:
        return mean, stats.series_interval(
            round(total * series), round(squares * series**2), count, series
        )
    return mean, stats.wilson(total, count)


def verdict(interval: list[float], margin: float) -> str:
    low, high = interval
    if low > 0 or high < 0:
        return "better" if low > 0 else "worse"
    return "alike" if -margin < low and high < margin else "unclear"


def games_saved(sums: np.ndarray, series: int = 1) -> dict[str, int]:
    """Returns the games per agent that were saved by pairing, and by the control variates.

    Each is the number of extra games that the same precision would need without that technique.
    The key "luck" holds the saving from the control variates.
    """
    result, means = estimate(sums), sums[0, 1:3] / sums[0, 0]
    if not result.unadjusted_squares:
        # The scores never differed, so the saving cannot be estimated.
        return {"pairing": 0, "luck": 0}
    unpaired = sums[1, 1] + sums[2, 2] - result.games * means @ means
    paired = result.unadjusted_squares - result.games * (means[0] - means[1]) ** 2
    adjusted = result.squares - result.games * result.difference**2
    per_square = series * result.games / (max(adjusted, 0) + 1 / series**2)
    return {
        "pairing": round(float(per_square * (unpaired - paired))),
        "luck": round(float(per_square * (paired - adjusted))),
    }
