"""The mean difference between two agents in paired games, from running sums.

A game's terms are 1, the two scores, and the difference in each measure of luck. The sums are
their cross-products, from which a regression takes out what the luck explains.

The games of a series are not independent. So there a whole series takes the place of a game, and
its score is the mean of theirs.
"""

import math
from typing import NamedTuple

import numpy as np

from experiments.contests.arenas import Played
from experiments.output import stats

ALPHA = 0.05
UNSEEN = 1.96**2  # squares are added, as in Wilson's interval, for when the two seldom differ
SPREAD = 30  # ρ, which makes the sequence tightest at about 300 games that the two play differently
LEAST_FOR_LUCK = 30  # such games for each measure, before the regression is trusted


class Estimate(NamedTuple):
    """A less B.

    Attributes:
        games: Those of each agent.
        difference: In the mean score.
        squares: The games' squared differences, summed, less what luck explains.
        plain_squares: The same with the luck left in.
    """

    games: int
    difference: float
    squares: float
    plain_squares: float

    def interval(self, sequential: bool, series: int = 1) -> list[float]:
        """Returns a 95% interval. The `sequential` one holds at every number of games at once.

        That is Robbins' normal mixture: |S| < √((V + ρ) · log((V + ρ) / (ρ · α²))), where S sums
        the differences less their mean and V their squares.
        """
        if sequential:
            rho = SPREAD / series**2
            spread = self.squares + rho
            reach = math.sqrt(spread * math.log(spread / (rho * ALPHA**2)))
        else:
            from scipy import special  # It is slow to import.

            centred = max(self.squares - self.games * self.difference**2, 0) + UNSEEN / series**2
            freedom = self.games - 1
            reach = special.stdtrit(freedom, 1 - ALPHA / 2) * math.sqrt(
                centred * self.games / freedom
            )
        half = float(reach) / self.games
        return [max(self.difference - half, -1), min(self.difference + half, 1)]


def empty(luck_measures: int) -> np.ndarray:
    return np.zeros((3 + luck_measures, 3 + luck_measures))


def sums_of(a: Played, b: Played) -> np.ndarray:
    ones = np.ones(len(a.scores))
    terms = np.column_stack([ones, a.scores[:, 0], b.scores[:, 0], 1.0 * a.luck - b.luck])
    return terms.T @ terms


def estimate(sums: np.ndarray) -> Estimate:
    """Uses luck as a control variate, if that leaves less error than it adds."""
    games, with_difference = int(sums[0, 0]), sums[1] - sums[2]
    total, squares = with_difference[0], with_difference[1] - with_difference[2]
    plain, measures = Estimate(games, float(total / games), squares, squares), len(sums) - 3
    if not measures or squares < LEAST_FOR_LUCK * measures:
        return plain
    luck = sums[0, 3:]
    covariance = with_difference[3:] - luck * total / games
    slopes = np.linalg.lstsq(sums[3:, 3:] - np.outer(luck, luck) / games, covariance)[0]
    # Each fitted slope takes one game's worth out of the residuals, and adds as much error.
    left = (
        (squares - total**2 / games - slopes @ covariance) * (games + measures) / (games - measures)
    )
    difference = float(total - slopes @ luck) / games
    if left >= squares - total**2 / games:
        return plain
    return Estimate(games, difference, left + games * difference**2, squares)


def score(
    sums: np.ndarray, column: int, sequential: bool, series: int = 1
) -> tuple[float, list[float]]:
    """Returns the mean score of one of the two, whose `column` is 1 or 2, and its 95% interval."""
    count, total, squares = int(sums[0, 0]), float(sums[0, column]), float(sums[column, column])
    mean = total / count
    if sequential:
        centred = max(squares - count * mean**2, 0)
        low, high = Estimate(count, mean, centred, centred).interval(True, series)
        return mean, [max(low, 0), high]
    if series > 1:
        return mean, stats.over_series(
            round(total * series), round(squares * series**2), count, series
        )
    return mean, stats.wilson(total, count)


def verdict(interval: list[float], margin: float) -> str:
    low, high = interval
    if low > 0 or high < 0:
        return "better" if low > 0 else "worse"
    return "alike" if -margin < low and high < margin else "unclear"


def games_saved(sums: np.ndarray, series: int = 1) -> dict[str, int]:
    """Returns how many more games of each the same precision would take, without each device."""
    found, means = estimate(sums), sums[0, 1:3] / sums[0, 0]
    if not found.plain_squares:  # Two who never differed give no measure of it.
        return {"pairing": 0, "luck": 0}
    apart = sums[1, 1] + sums[2, 2] - found.games * means @ means
    paired = found.plain_squares - found.games * (means[0] - means[1]) ** 2
    used = found.squares - found.games * found.difference**2
    per_square = series * found.games / (max(used, 0) + 1 / series**2)
    return {
        "pairing": round(float(per_square * (apart - paired))),
        "luck": round(float(per_square * (paired - used))),
    }
