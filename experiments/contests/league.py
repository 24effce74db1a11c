"""A league's games, and its ratings and cross-table."""

import dataclasses
import itertools
import math

import numpy as np

from bluffbox_common.errors import InputError
from experiments.contests import arenas, ratings, schedule, standings
from experiments.flags.config import listed
from experiments.league import MAX_ENTRANTS, Config
from experiments.output import stats
from experiments.runs import devices
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result

summary = standings.summary


def run(config: Config) -> Finished:
    config.check_game()
    if not 2 <= len(specs := listed(config.players)) <= MAX_ENTRANTS:
        raise InputError(f"--players must list 2 to {MAX_ENTRANTS} with commas, not {len(specs)}")
    seats = 2 if config.game == "boxes" else config.table(config.seats).players
    if config.seats is None and len(config.dice_counts()) == 1:
        seats = min(seats, len(specs))
    # Each table plays one game for each seat, so that everyone takes every seat.
    pairs = len(specs) * (len(specs) - 1) // 2
    if config.games < (least := seats * -(-pairs // (seats * (seats - 1) // 2))):
        raise InputError(f"--games must be at least {least}, for {len(specs)} entrants to meet")
    tables = schedule.tables(len(specs), seats, -(-config.games // seats), config.seed)
    config = devices.start(config)
    arena = arenas.of(config, specs, tables.tolist(), config.games)
    settled = dataclasses.replace(config, players=arenas.anchored(config, specs), **arena.settled)
    return execute(settled, lambda run: _work(run, settled, arena, tables))


def _work(run: Run, config: Config, arena: arenas.Arena, tables: np.ndarray) -> Result:
    names, seats = arenas.names(listed(config.players)), tables.shape[1]
    distinct, number_of = np.unique(tables, axis=0, return_inverse=True)
    # The games are played in the order of their tables, so that a batch holds few tables.
    table_of = np.repeat(number_of.ravel(), seats)  # for each game of one lap of the schedule
    whole_laps, rest = divmod(config.games, len(table_of))
    order, last_order = (np.argsort(x, stable=True) for x in (table_of, table_of[:rest]))

    def advance(won: np.ndarray, start: int, stop: int) -> np.ndarray:
        laps, steps = np.divmod(np.arange(start, stop), len(table_of))
        games = np.concatenate(
            [order[steps[laps < whole_laps]], last_order[steps[laps == whole_laps]]]
        )
        met = table_of[games]
        scores = arena.play(distinct[met], laps * len(table_of) + games).scores
        np.add.at(won, (met[:, None], distinct[met]), scores)
        return won

    plan = Plan("games", config.games, arena.size)
    won = run_chunks(run, plan, np.zeros((len(distinct), len(names))), advance)
    record = ratings.Record(np.sum(distinct[..., None] == np.arange(len(names)), 1), won)
    result = {"game": config.game, **arena.facts, "seats": seats, "games": config.games}
    result |= _standings(record, names)
    for name in ("ratings", "cross_table"):
        run.table(name, result[name])
    run.plot("league", standings.draw, result, **standings.size(result))
    return result


def _standings(record: ratings.Record, names: list[str]) -> Result:
    strengths, errors = ratings.fit(record)
    met, order = ratings.meetings(record, strengths), np.argsort(-strengths, stable=True).tolist()
    upsets, played = ratings.upsets(met), record.won.sum(1) @ record.seats

    def rating(n: int) -> Result:
        value, reach = float(ratings.ELO * strengths[n]), float(1.96 * ratings.ELO * errors[n])
        return {
            "name": names[n],
            "rating": value,
            "ci95": [value - reach, value + reach],
            "games": round(played[n]),
            "wins": float(record.won[:, n].sum()),
        }

    def cell(row: int, column: int) -> Result:
        wins, either = met.wins[row, column], round(met.wins[row, column] + met.wins[column, row])
        return {
            "name": names[row],
            "opponent": names[column],
            "games": round(met.games[row, column]),
            "wins": float(wins),
            "share": float(wins / either) if either else None,
            "ci95": _interval(wins, either) if either else None,
            "expected": float(met.expected[row, column] / either) if either else None,
            "unexplained": (row, column) in upsets or (column, row) in upsets,
        }

    return {
        "ratings": [rating(n) for n in order],
        "cross_table": [cell(*pair) for pair in itertools.permutations(order, 2)],
        "upsets": [cell(*pair) for pair in upsets],
    }


def _interval(wins: float, games: int) -> list[float]:
    """Half a win, from a draw, widens it each way."""
    return [stats.wilson(math.floor(wins), games)[0], stats.wilson(math.ceil(wins), games)[1]]
