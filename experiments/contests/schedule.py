"""Schedules a league: chooses the entrants who sit at each table."""

from collections.abc import Sequence

import numpy as np

MAX_TABLES = 4000  # A longer league repeats the schedule.


def tables(entrants: int, seats: int, count: int, seed: int) -> np.ndarray:
    """Returns up to `count` tables [T, seats] of entrants.

    All entrants play about equally often, and so do all pairs. Each seat goes to the entrant who
    has played least and has least often met those already seated. The two counts are weighted so
    that both stay balanced. An entrant takes a second seat at a table only when every entrant
    already has a seat there.
    """
    rng, met = np.random.RandomState(seed), np.zeros((entrants, entrants))
    schedule = np.zeros((min(count, MAX_TABLES), seats), int)
    for table in schedule:
        seated = np.zeros(entrants)
        for place in range(seats):
            played = met.diagonal()
            cost = 2 * (met - np.diag(played)) @ seated + played / (1 + bool(place) * seats)
            cost = np.where(seated == seated.min(), cost + rng.rand(entrants) / 100, np.inf)
            table[place] = cost.argmin()
            seated[table[place]] += 1
        met += np.outer(seated, seated)
    return np.sort(schedule, 1)


def min_tables(entrants: int, seats: int, seed: int) -> int:
    """Returns how many tables the schedule needs before every pair of entrants has met."""
    met = np.zeros((entrants, entrants), bool)
    for count, table in enumerate(tables(entrants, seats, entrants**2, seed), 1):
        met[np.ix_(table, table)] = True
        if met.all():
            return count
    raise AssertionError("the schedule leaves some pair out")


def assign_members(tables: np.ndarray, members: Sequence[Sequence[int]], seed: int) -> np.ndarray:
    """Returns `tables` with each entrant replaced by one of its `members`.

    An entrant may be a pool of players, which are its members. They are spread evenly over the
    tables that have the same entrants.
    """
    rng, seated = np.random.RandomState(seed), np.zeros_like(tables)
    order = np.lexsort(tables.T)
    for entrant, pool in enumerate(members):
        rows, places = np.nonzero(tables[order] == entrant)
        permutations = [rng.permutation(pool) for _ in range(len(rows) // len(pool) + 1)]
        seated[order[rows], places] = np.concatenate(permutations)[: len(rows)]
    return seated
