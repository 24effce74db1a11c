"""Who meets whom in a league."""

from collections.abc import Sequence

import numpy as np

MOST_TABLES = 4000  # A longer league goes round them again.


def tables(entrants: int, seats: int, count: int, seed: int) -> np.ndarray:
    """Returns up to `count` tables [T, seats], in which all play and meet about equally often.

    Each seat goes to an entrant who has played least and met those seated least, weighed so that
    neither count drifts. An entrant takes a second seat only when all have one.
    """
    random, met = np.random.RandomState(seed), np.zeros((entrants, entrants))
    found = np.zeros((min(count, MOST_TABLES), seats), int)
    for table in found:
        seated = np.zeros(entrants)
        for place in range(seats):
            played = met.diagonal()
            cost = 2 * (met - np.diag(played)) @ seated + played / (1 + bool(place) * seats)
            cost = np.where(seated == seated.min(), cost + random.rand(entrants) / 100, np.inf)
            table[place] = cost.argmin()
            seated[table[place]] += 1
        met += np.outer(seated, seated)
    return np.sort(found, 1)


def least_tables(entrants: int, seats: int, seed: int) -> int:
    """Returns how many of those `tables` it takes for every two entrants to meet."""
    met = np.zeros((entrants, entrants), bool)
    for count, table in enumerate(tables(entrants, seats, entrants**2, seed), 1):
        met[np.ix_(table, table)] = True
        if met.all():
            return count
    raise AssertionError("the schedule leaves some pair out")


def seated(tables: np.ndarray, members: Sequence[Sequence[int]], seed: int) -> np.ndarray:
    """Puts one of its `members` in place of each entrant, dealt evenly over like tables."""
    random, found = np.random.RandomState(seed), np.zeros_like(tables)
    order = np.lexsort(tables.T)
    for entrant, own in enumerate(members):
        rows, places = np.nonzero(tables[order] == entrant)
        decks = [random.permutation(own) for _ in range(len(rows) // len(own) + 1)]
        found[order[rows], places] = np.concatenate(decks)[: len(rows)]
    return found
