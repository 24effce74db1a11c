"""The `league` command: plays the games, and computes the ratings and the cross-table.

An entrant is what gets a rating. It is one player, or a pool of players that share a label. The
players of a pool are its members.
"""

import dataclasses
import itertools
import math
from pathlib import Path

import numpy as np

from bluffbox_common.errors import InputError
from experiments.contests import arenas, nash, ratings, schedule, standings
from experiments.flags.config import split_commas
from experiments.flags.dice import check_series
from experiments.league import MAX_ENTRANTS, MAX_MEMBERS, Config
from experiments.output import stats
from experiments.runs import devices
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result

summary = standings.summary


def run(config: Config) -> FinishedRun:
    specs = split_commas(config.players)
    members = arenas.members_by_entrant(specs)
    if not 2 <= (count := len(members)) <= MAX_ENTRANTS:
        raise InputError(
            f"--players must list 2 to {MAX_ENTRANTS} entrants, separated by commas, not {count}"
        )
    if len(specs) > MAX_MEMBERS:
        raise InputError(
            f"--players may list at most {MAX_MEMBERS} players, counting every member of a pool, "
            f"not {len(specs)}"
        )
    seats = 2 if config.game == "boxes" else config.rules_for_seats(config.seats).players
    if config.seats is None and len(config.dice_counts()) == 1:
        seats = min(seats, count)
    check_series(config.games, config.series)
    # Each table plays one game or series for each seat, so that everyone takes every seat.
    each = seats * config.series
    if config.games < (least := each * schedule.min_tables(count, seats, config.seed)):
        raise InputError(
            f"--games must be at least {least}, so that every pair of the {count} entrants meets"
        )
    tables = schedule.tables(count, seats, -(-config.games // each), config.seed)
    seated = schedule.assign_members(tables, members, config.seed)
    if idle := sorted(set(range(len(specs))) - set(seated.ravel().tolist())):
        raise InputError(f"--games={config.games} is too few for {specs[idle[0]]} to play")
    config = devices.start(config)
    arena = arenas.make_arena(config, specs, seated.tolist(), config.games)
    settled = dataclasses.replace(
        config, players=arenas.with_absolute_paths(config, specs), **arena.resolved_settings
    )
    _anchor(settled)
    return execute(settled, lambda run: _work(run, settled, arena, tables, seated))


def _names(config: Config) -> list[str]:
    specs = split_commas(config.players)
    return arenas.names([specs[first] for first, *_ in arenas.members_by_entrant(specs)])


def _anchor(config: Config) -> int | None:
    """Returns the index of the anchor, which is the entrant whose rating is fixed at 0.

    --anchor may give the entrant's name in the result, or the end of its path.
    """
    if not config.anchor:
        return None
    names, specs = _names(config), split_commas(config.players)
    for name in (config.anchor, config.anchor.lower()):
        if name in names:
            return names.index(name)
    paths = [Path(specs[first]).parts for first, *_ in arenas.members_by_entrant(specs)]
    typed = Path(config.anchor).parts
    for count in range(len(typed), 0, -1):
        found = [n for n, path in enumerate(paths) if path[-count:] == typed[-count:]]
        if len(found) == 1:
            return found[0]
    raise InputError(f"--anchor must be one of {', '.join(names)}, not {config.anchor!r}")


def _work(
    run: Run, config: Config, arena: arenas.Arena, tables: np.ndarray, seated: np.ndarray
) -> Result:
    """Plays the league. `tables` [T, P] has the entrants, and `seated` [T, P] their members."""
    names, seats = _names(config), tables.shape[1]
    distinct, number_of = np.unique(tables, axis=0, return_inverse=True)
    # The games are played in the order of their tables, so that a batch holds few tables.
    table_of = np.repeat(number_of.ravel(), seats)  # for each game in one pass of the schedule
    players = np.repeat(seated, seats, 0)
    length, total = config.series, config.games // config.series
    whole_laps, rest = divmod(total, len(table_of))
    order, last_order = (np.lexsort(x.T[::-1]) for x in (players, players[:rest]))
    # The games are numbered in that order too, because seats are balanced over consecutive numbers.
    numbers = np.argsort(order)

    def advance(tally: np.ndarray, start: int, stop: int) -> np.ndarray:
        laps, steps = np.divmod(np.arange(start, stop), len(table_of))
        games = np.concatenate(
            [order[steps[laps < whole_laps]], last_order[steps[laps == whole_laps]]]
        )
        met = table_of[games]
        scores = arena.play(players[games], laps * len(table_of) + numbers[games]).scores
        won = np.zeros((len(games), len(names)))
        np.add.at(won, (np.arange(len(games))[:, None], distinct[met]), scores)
        won = np.round(2 * length * won) / 2
        np.add.at(tally[:, : len(names)], met, won)
        if arena.can_draw or length > 1:
            np.add.at(tally[:, -1], met, np.sum(won**2, 1) if length > 1 else scores[:, 0] == 0.5)
        return tally

    # The tally has a row for each table and a column for each entrant's score. One more column
    # counts the draws, if the game has draws. With series, it sums their squared scores.
    tally = np.zeros((len(distinct), len(names) + (arena.can_draw or length > 1)))
    plan = Plan("games", total, arena.batch_size, length, adaptive_multiple=2 * arena.runs_python)
    tally = run_chunks(run, plan, tally, advance)
    won, draws = tally[:, : len(names)], tally[:, -1] * arena.can_draw
    repeating = np.ones(len(distinct), bool)
    np.logical_and.at(
        repeating,
        number_of.ravel(),
        [tuple(t) in arena.deterministic_tables for t in seated.tolist()],
    )
    taken = np.sum(distinct[..., None] == np.arange(len(names)), 1)
    record = ratings.TableResults(taken, won, ratings.design_effect(won, draws, repeating))
    if length > 1:
        record = record._replace(
            design_effect=ratings.design_effect_in_series(won, tally[:, -1], length)
        )
    result = {"game": config.game, **arena.result_entries, "seats": seats, "games": config.games}
    result |= {"repeats": True} if repeating.any() else {}
    result |= {"anchor": names[anchor]} if (anchor := _anchor(config)) is not None else {}
    result |= _standings(record, draws, names, anchor)
    run.table("ratings", result["ratings"], standings.ratings_table(result))
    run.table("cross_table", result["cross_table"], standings.cross_table(result))
    run.table("nash", result["nash"], standings.nash_table(result))
    run.plot("league", standings.draw, result, **standings.size(result))
    return result


def _standings(
    record: ratings.TableResults, draws: np.ndarray, names: list[str], anchor: int | None
) -> Result:
    strengths, errors = ratings.fit(record, anchor)
    met, order = (
        ratings.head_to_head(record, strengths),
        np.argsort(-strengths, stable=True).tolist(),
    )
    upsets, games, present = ratings.upsets(met), record.won.sum(1), record.seats > 0

    def rating(n: int) -> Result:
        value, radius = (
            float(ratings.ELO_SCALE * strengths[n]),
            float(1.96 * ratings.ELO_SCALE * errors[n]),
        )
        return {
            "name": names[n],
            "rating": value,
            "ci95": [value - radius, value + radius],
            "games": round(games @ present[:, n]),
            **_counts(record.won[:, n].sum(), draws @ present[:, n]),
            "seats": round(games @ record.seats[:, n]),
        }

    def cell(row: int, column: int) -> Result:
        wins, either = met.wins[row, column], round(met.wins[row, column] + met.wins[column, row])
        return {
            "name": names[row],
            "opponent": names[column],
            "games": round(met.games[row, column]),
            **_counts(wins, draws @ (present[:, row] & present[:, column])),
            "share": float(wins / either) if either else None,
            "ci95": _interval(wins, either, met.ess_per_game[row, column]) if either else None,
            "expected": float(met.expected[row, column] / either) if either else None,
            "unexplained": (row, column) in upsets or (column, row) in upsets,
        }

    payoff = nash.payoffs(met.wins)
    weights = nash.weights(payoff)
    # Entrants in the mixture get exactly 0, with no rounding error and no negative zero.
    against_mix = np.round(payoff @ weights, 9) + 0.0
    return {
        "ratings": [rating(n) for n in order],
        "cross_table": [cell(*pair) for pair in itertools.permutations(order, 2)],
        "upsets": [cell(*pair) for pair in upsets],
        "nash": [
            {"name": names[n], "weight": float(weights[n]), "payoff": float(against_mix[n])}
            for n in sorted(order, key=lambda n: (-against_mix[n], -weights[n].round(6)))
        ],
    }


def _counts(score: float, draws: float) -> Result:
    return {"wins": round(score - draws / 2), "draws": round(draws), "score": float(score)}


def _interval(wins: float, games: int, worth: float) -> list[float]:
    """Returns Wilson's interval for the effective sample size, which is `games * worth`.

    A fractional number of wins is rounded down for the lower end, and up for the upper end.
    """
    count = max(round(games * worth), 1)
    won = round(wins * count / games, 6)
    return [stats.wilson(math.floor(won), count)[0], stats.wilson(math.ceil(won), count)[1]]
