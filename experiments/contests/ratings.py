"""Ratings from the winners of tables of any size, and where they fail.

The model is Luce's: a seat wins in proportion to exp(its entrant's strength). At two seats that is
Bradley and Terry's, and Elo's. Shapes use T for tables and N for entrants.
"""

from typing import NamedTuple

import numpy as np

ELO = 400 / np.log(10)  # 400 points are odds of ten to one.
PRIOR_SPREAD = 6.0  # of a strength, which keeps it finite for one who wins or loses every game
ALPHA = 0.05


class Record(NamedTuple):
    """The games at each table.

    Attributes:
        seats: [T, N] Those that each entrant had.
        won: [T, N] The games that it won, and half of those that it drew.
        spread: [T] The variance of `won`, over that of as many independent games with no draws.
    """

    seats: np.ndarray
    won: np.ndarray
    spread: np.ndarray | float = 1.0


def spread_of(won: np.ndarray, draws: np.ndarray, repeating: np.ndarray) -> np.ndarray:
    """Returns `Record.spread`, given each table's `draws` [T] and whether it is `repeating` [T].

    A draw lies a half from both a win and a loss, so it takes a quarter off the squares. One square
    is added for the decisive games that may be unseen. Copies of two games count as just those two.
    """
    games = won.sum(1)
    squares = won.max(1) * (games - won.max(1)) / np.maximum(games, 1) + 1
    return np.where(repeating, np.maximum(games / 2, 1), 1 - draws / 4 / squares)


def spread_in_series(won: np.ndarray, squares: np.ndarray, length: int) -> float:
    """Returns `Record.spread` for games in series, which is their design effect, over all tables.

    `squares` [T] sums the square of each entrant's wins in each series. The worst case, in which a
    series is worth one game, counts as one more observation, which matters when there are few.
    """
    count = np.maximum(won.sum(1) / length, 1)
    shares = won / (count * length)[:, None]
    observed = np.sum(squares - np.sum(won**2, 1) / count)
    expected = (count - 1) @ np.sum(length * shares * (1 - shares), 1)
    effect, freedom = observed / expected if expected else 1.0, np.sum(count - 1)
    return max((freedom * effect + length) / (freedom + 1), 1.0)


class Meetings(NamedTuple):
    """Of each pair [N, N], at the tables where both sat.

    Attributes:
        games: All those games.
        wins: Those that the row won.
        expected: Of those that either won, as many as the ratings would give the row.
        worth: How many independent, decisive games each of those is worth.
    """

    games: np.ndarray
    wins: np.ndarray
    expected: np.ndarray
    worth: np.ndarray


def fit(record: Record, anchor: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Returns the likeliest strengths [N] and their standard errors.

    They count from the `anchor`'s strength, or else from the mean, weighted by how well each is
    known. So an entrant who loses every game, and might be anywhere below the rest, does not blur
    their ratings.
    """
    from scipy import optimize, special  # It is slow to import.

    games, won, count = record.won.sum(1), record.won.sum(0), record.won.shape[1]

    def chances(strengths: np.ndarray) -> np.ndarray:
        weights = record.seats * np.exp(strengths - strengths.max())
        return weights / weights.sum(1, keepdims=True)

    def loss(strengths: np.ndarray) -> tuple[float, np.ndarray]:
        totals = special.logsumexp(strengths[None], 1, record.seats)
        pull = strengths / PRIOR_SPREAD**2
        value = games @ totals - won @ strengths + strengths @ pull / 2
        return value, games @ chances(strengths) - won + pull

    def information(strengths: np.ndarray, games: np.ndarray = games) -> np.ndarray:
        p = chances(strengths)
        return np.diag(games @ p) - (p.T * games) @ p + np.eye(count) / PRIOR_SPREAD**2

    found = optimize.minimize(
        loss, np.zeros(count), jac=True, hess=information, method="trust-exact"
    )
    known = information(found.x)
    origin = known.diagonal() / known.trace() if anchor is None else np.eye(count)[anchor]
    centre = np.eye(count) - origin
    # The sandwich estimator: how the strengths follow the results, round how the results vary.
    response = centre @ np.linalg.inv(known)
    covariance = response @ information(found.x, games * record.spread) @ response.T
    return centre @ found.x, np.sqrt(covariance.diagonal())


def meetings(record: Record, strengths: np.ndarray) -> Meetings:
    present, weights = record.seats > 0, record.seats * np.exp(strengths)
    both = present[:, :, None] & present[:, None] & ~np.eye(len(strengths), dtype=bool)
    either = both * (record.won[:, :, None] + record.won[:, None])
    share = weights[:, :, None] / np.where(both, weights[:, :, None] + weights[:, None], 1)
    varied = np.sum(either * np.reshape(record.spread, (-1, 1, 1)), 0)
    return Meetings(
        games=np.sum(both * record.won.sum(1)[:, None, None], 0),
        wins=np.sum(both * record.won[:, :, None], 0),
        expected=np.sum(either * share, 0),
        worth=np.divide(either.sum(0), varied, out=np.ones_like(varied), where=varied > 0),
    )


def upsets(met: Meetings) -> list[tuple[int, int]]:
    """Returns the pairs in which the first does better than the ratings allow, the clearest first.

    If the model holds, there is any such pair in at most 5% of leagues: each binomial tail is
    held to its share of that.
    """
    from scipy import special  # It is slow to import.

    rows, columns = np.nonzero(met.wins > met.expected)
    wins, losses = met.wins[rows, columns], met.wins[columns, rows]
    worth, expected = met.worth[rows, columns], met.expected[rows, columns] / (wins + losses)
    tails = special.betainc(worth * wins, worth * losses + 1, expected)
    share = ALPHA / max(int(np.count_nonzero(met.games)), 1)
    clear = np.argsort(tails, stable=True)[: np.sum(tails < share)]
    return list(zip(rows[clear].tolist(), columns[clear].tolist(), strict=True))
