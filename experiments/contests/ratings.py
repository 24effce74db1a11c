"""Fits ratings to games with any number of seats, and finds the results that they fail to predict.

The model is Luce's choice model: a seat wins with probability proportional to exp(strength of its
entrant). With two seats, this is the Bradley-Terry model, which Elo ratings use. An entrant is a
player or a pool of players, and a table lists the entrants of one game. In shapes, T is the number
of tables and N the number of entrants.
"""

from typing import NamedTuple

import numpy as np

ELO_SCALE = 400 / np.log(10)  # 400 points are odds of ten to one.
# The standard deviation of the Gaussian prior on a strength. The prior keeps the strength finite
# for an entrant who wins or loses every game.
PRIOR_STD = 6.0
ALPHA = 0.05


class TableResults(NamedTuple):
    """The results at each table of a league, to which the ratings are fitted.

    Attributes:
        seats: [T, N] The number of seats that each entrant had.
        won: [T, N] The number of games that each entrant won. A draw counts as half a win.
        design_effect: [T] The design effect: the variance of `won`, divided by its variance in the
            same number of independent games with no draws.
    """

    seats: np.ndarray
    won: np.ndarray
    design_effect: np.ndarray | float = 1.0


def design_effect(won: np.ndarray, draws: np.ndarray, is_deterministic: np.ndarray) -> np.ndarray:
    """Returns each table's design effect [T], given its wins [T, N] and its `draws` [T].

    A draw is 0.5 away from both a win and a loss, so each draw lowers the sum of squares by 0.25.
    The sum is raised by 1, in case decisive games are possible but none was seen. A table that
    `is_deterministic` [T] only replays the same two games, so it counts as two games.
    """
    games = won.sum(1)
    squares = won.max(1) * (games - won.max(1)) / np.maximum(games, 1) + 1
    return np.where(is_deterministic, np.maximum(games / 2, 1), 1 - draws / 4 / squares)


def design_effect_in_series(won: np.ndarray, squares: np.ndarray, length: int) -> float:
    """Returns the design effect of games played in series, as one value for all tables.

    `squares` [T] is the sum, over series and entrants, of the squared number of wins. In the worst
    case, a series carries only as much information as one game. That case is added as one extra
    observation, which matters when there are few series.
    """
    count = np.maximum(won.sum(1) / length, 1)
    shares = won / (count * length)[:, None]
    observed = np.sum(squares - np.sum(won**2, 1) / count)
    expected = (count - 1) @ np.sum(length * shares * (1 - shares), 1)
    effect, degrees_of_freedom = observed / expected if expected else 1.0, np.sum(count - 1)
    return max((degrees_of_freedom * effect + length) / (degrees_of_freedom + 1), 1.0)


class HeadToHead(NamedTuple):
    """Head-to-head counts [N, N] for each pair of entrants, over the tables where both sat.

    Attributes:
        games: The number of games at those tables.
        wins: The number of those games that the row's entrant won.
        expected: The wins that the ratings predict for the row's entrant, out of the games that one
            of the two won.
        ess_per_game: The effective sample size of one such game. It is 1 if the games are
            independent and have no draws.
    """

    games: np.ndarray
    wins: np.ndarray
    expected: np.ndarray
    ess_per_game: np.ndarray


def fit(results: TableResults, anchor: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Returns the maximum a posteriori strengths [N] and their standard errors [N].

    Strengths are relative to the strength of the `anchor`. With no anchor, they are relative to the
    mean strength, weighted by precision. An entrant who loses every game could be anywhere below
    the others, and this weighting stops it from widening their intervals.
    """
    from scipy import optimize, special  # It is slow to import.

    games, won, count = results.won.sum(1), results.won.sum(0), results.won.shape[1]

    def chances(strengths: np.ndarray) -> np.ndarray:
        weights = results.seats * np.exp(strengths - strengths.max())
        return weights / weights.sum(1, keepdims=True)

    def loss(strengths: np.ndarray) -> tuple[float, np.ndarray]:
        totals = special.logsumexp(strengths[None], 1, results.seats)
        prior_gradient = strengths / PRIOR_STD**2
        value = games @ totals - won @ strengths + strengths @ prior_gradient / 2
        return value, games @ chances(strengths) - won + prior_gradient

    def information(strengths: np.ndarray, games: np.ndarray = games) -> np.ndarray:
        p = chances(strengths)
        return np.diag(games @ p) - (p.T * games) @ p + np.eye(count) / PRIOR_STD**2

    solution = optimize.minimize(
        loss, np.zeros(count), jac=True, hess=information, method="trust-exact"
    )
    precision = information(solution.x)
    origin = precision.diagonal() / precision.trace() if anchor is None else np.eye(count)[anchor]
    centre = np.eye(count) - origin
    # The sandwich estimator: the covariance of the results, multiplied on both sides by the
    # sensitivity of the strengths to the results.
    sensitivity = centre @ np.linalg.inv(precision)
    covariance = (
        sensitivity @ information(solution.x, games * results.design_effect) @ sensitivity.T
    )
    return centre @ solution.x, np.sqrt(covariance.diagonal())


def head_to_head(results: TableResults, strengths: np.ndarray) -> HeadToHead:
    present, weights = results.seats > 0, results.seats * np.exp(strengths)
    both = present[:, :, None] & present[:, None] & ~np.eye(len(strengths), dtype=bool)
    pair_wins = both * (results.won[:, :, None] + results.won[:, None])
    share = weights[:, :, None] / np.where(both, weights[:, :, None] + weights[:, None], 1)
    inflated_wins = np.sum(pair_wins * np.reshape(results.design_effect, (-1, 1, 1)), 0)
    return HeadToHead(
        games=np.sum(both * results.won.sum(1)[:, None, None], 0),
        wins=np.sum(both * results.won[:, :, None], 0),
        expected=np.sum(pair_wins * share, 0),
        ess_per_game=np.divide(
            pair_wins.sum(0),
            inflated_wins,
            out=np.ones_like(inflated_wins),
            where=inflated_wins > 0,
        ),
    )


def upsets(pairs: HeadToHead) -> list[tuple[int, int]]:
    """Returns the pairs (a, b) in which a beats b significantly more than the ratings predict.

    The most significant pair comes first. Each binomial tail is tested with a Bonferroni
    correction. So if the model holds, at most 5% of leagues report any pair.
    """
    from scipy import special  # It is slow to import.

    rows, columns = np.nonzero(pairs.wins > pairs.expected)
    wins, losses = pairs.wins[rows, columns], pairs.wins[columns, rows]
    ess_per_game = pairs.ess_per_game[rows, columns]
    expected = pairs.expected[rows, columns] / (wins + losses)
    tails = special.betainc(ess_per_game * wins, ess_per_game * losses + 1, expected)
    level = ALPHA / max(int(np.count_nonzero(pairs.games)), 1)
    significant = np.argsort(tails, stable=True)[: np.sum(tails < level)]
    return list(zip(rows[significant].tolist(), columns[significant].tolist(), strict=True))
