"""Estimates the mean difference between two agents' scores in paired games, from running sums.

Each game gives a vector: 1, the score of A, the score of B, and the difference in each measure of
luck (see `ni.play.control_variates`). The running sums are the sum of the outer products of these
vectors. A regression on the measures of luck then removes the variance that the dice explain.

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
# As in Wilson's interval, this is added to the sum of squares, in case the scores seldom differ.
PSEUDO_COUNT = 1.96**2
MIXTURE_RHO = (
    30  # ρ. The sequential interval is tightest after about 300 games whose scores differ.
)
MIN_GAMES_PER_COVARIATE = 30  # The regression needs this many such games for each measure of luck.


class Estimate(NamedTuple):
    """An estimate of agent A's mean score minus agent B's.

    Attributes:
        games: The number of games that each agent played.
        difference: The difference in the mean score.
        squares: The sum of the games' squared differences, minus the part that luck explains.
        unadjusted_squares: The same sum with no correction for luck.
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
            spread = self.squares + rho
            radius = math.sqrt(spread * math.log(spread / (rho * ALPHA**2)))
        else:
            from scipy import special  # It is slow to import.

            centred = (
                max(self.squares - self.games * self.difference**2, 0) + PSEUDO_COUNT / series**2
            )
            degrees_of_freedom = self.games - 1
            radius = special.stdtrit(degrees_of_freedom, 1 - ALPHA / 2) * math.sqrt(
                centred * self.games / degrees_of_freedom
            )
        half = float(radius) / self.games
        return [max(self.difference - half, -1), min(self.difference + half, 1)]


def empty(luck_measures: int) -> np.ndarray:
    return np.zeros((3 + luck_measures, 3 + luck_measures))


def sums_of(a: ArenaResults, b: ArenaResults) -> np.ndarray:
    ones = np.ones(len(a.scores))
    terms = np.column_stack(
        [ones, a.scores[:, 0], b.scores[:, 0], 1.0 * a.control_variates - b.control_variates]
    )
    return terms.T @ terms


def estimate(sums: np.ndarray) -> Estimate:
    """Returns the difference in mean score. Luck is a control variate if that lowers the error."""
    games, with_difference = int(sums[0, 0]), sums[1] - sums[2]
    total, squares = with_difference[0], with_difference[1] - with_difference[2]
    plain, measures = Estimate(games, float(total / games), squares, squares), len(sums) - 3
    if not measures or squares < MIN_GAMES_PER_COVARIATE * measures:
        return plain
    luck = sums[0, 3:]
    covariance = with_difference[3:] - luck * total / games
    slopes = np.linalg.lstsq(sums[3:, 3:] - np.outer(luck, luck) / games, covariance)[0]
    # Each fitted slope removes one degree of freedom from the residuals, and adds as much error.
    residual = (
        (squares - total**2 / games - slopes @ covariance) * (games + measures) / (games - measures)
    )
    difference = float(total - slopes @ luck) / games
    if residual >= squares - total**2 / games:
        return plain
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
    """Returns the games per agent that were saved by pairing, and by the correction for luck.

    Each is the number of extra games that the same precision would need without that technique.
    """
    found, means = estimate(sums), sums[0, 1:3] / sums[0, 0]
    if (
        not found.unadjusted_squares
    ):  # The scores never differed, so the saving cannot be estimated.
        return {"pairing": 0, "luck": 0}
    unpaired = sums[1, 1] + sums[2, 2] - found.games * means @ means
    paired = found.unadjusted_squares - found.games * (means[0] - means[1]) ** 2
    used = found.squares - found.games * found.difference**2
    per_square = series * found.games / (max(used, 0) + 1 / series**2)
    return {
        "pairing": round(float(per_square * (unpaired - paired))),
        "luck": round(float(per_square * (paired - used))),
    }
