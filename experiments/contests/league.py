"""The `league` command: plays the games, and computes the ratings and the cross-table.

An entrant is what gets a rating. It is one player, or a pool of players that share a label. The
players of a pool are its members. A table lists the entrants of one game.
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
    games_per_table = seats * config.series
    min_games = games_per_table * schedule.min_tables(count, seats, config.seed)
    if config.games < min_games:
        raise InputError(
            f"--games must be at least {min_games}, "
            f"so that every pair of the {count} entrants meets"
        )
    tables = schedule.tables(count, seats, -(-config.games // games_per_table), config.seed)
    seated = schedule.assign_members(tables, members, config.seed)
    if unseated := sorted(set(range(len(specs))) - set(seated.ravel().tolist())):
        raise InputError(
            f"--games={config.games} is too few for {specs[unseated[0]]} to play a game; "
            "raise --games"
        )
    config = devices.start(config)
    arena = arenas.make_arena(config, specs, seated.tolist(), config.games)
    resolved = dataclasses.replace(
        config, players=arenas.with_absolute_paths(config, specs), **arena.resolved_settings
    )
    _anchor(resolved)
    return execute(resolved, lambda run: _work(run, resolved, arena, tables, seated))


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
        matches = [n for n, path in enumerate(paths) if path[-count:] == typed[-count:]]
        if len(matches) == 1:
            return matches[0]
    raise InputError(f"--anchor must be one of {', '.join(names)}, not {config.anchor!r}")


def _work(
    run: Run, config: Config, arena: arenas.Arena, tables: np.ndarray, seated: np.ndarray
) -> Result:
    """Plays the league. `tables` [T, P] has the entrants, and `seated` [T, P] their members."""
    names, seats = _names(config), tables.shape[1]
    distinct, table_index = np.unique(tables, axis=0, return_inverse=True)
    # The games are played in the order of their tables, so that a batch holds few tables.
    table_of = np.repeat(table_index.ravel(), seats)  # for each game in one pass of the schedule
    players = np.repeat(seated, seats, 0)
    length, total = config.series, config.games // config.series
    full_passes, rest = divmod(total, len(table_of))
    order, last_order = (np.lexsort(x.T[::-1]) for x in (players, players[:rest]))
    # The games are numbered in that order too, because seats are balanced over consecutive numbers.
    numbers = np.argsort(order)

    def advance(tally: np.ndarray, start: int, stop: int) -> np.ndarray:
        passes, steps = np.divmod(np.arange(start, stop), len(table_of))
        games = np.concatenate(
            [order[steps[passes < full_passes]], last_order[steps[passes == full_passes]]]
        )
        game_tables = table_of[games]
        scores = arena.play(players[games], passes * len(table_of) + numbers[games]).scores
        won = np.zeros((len(games), len(names)))
        np.add.at(won, (np.arange(len(games))[:, None], distinct[game_tables]), scores)
        won = np.round(2 * length * won) / 2
        np.add.at(tally[:, : len(names)], game_tables, won)
        if arena.can_draw or length > 1:
            np.add.at(
                tally[:, -1], game_tables, np.sum(won**2, 1) if length > 1 else scores[:, 0] == 0.5
            )
        return tally

    # The tally has a row for each table and a column for each entrant's score. One more column
    # counts the draws, if the game has draws. With series, that column instead sums the squares of
    # the entrants' wins in each series.
    tally = np.zeros((len(distinct), len(names) + (arena.can_draw or length > 1)))
    plan = Plan("games", total, arena.batch_size, length, adaptive_multiple=2 * arena.runs_python)
    tally = run_chunks(run, plan, tally, advance)
    won, draws = tally[:, : len(names)], tally[:, -1] * arena.can_draw
    is_deterministic = np.ones(len(distinct), bool)
    np.logical_and.at(
        is_deterministic,
        table_index.ravel(),
        [tuple(t) in arena.deterministic_tables for t in seated.tolist()],
    )
    seat_counts = np.sum(distinct[..., None] == np.arange(len(names)), 1)
    table_results = ratings.TableResults(
        seat_counts, won, ratings.design_effect(won, draws, is_deterministic)
    )
    if length > 1:
        table_results = table_results._replace(
            design_effect=ratings.design_effect_in_series(won, tally[:, -1], length)
        )
    result = {"game": config.game, **arena.result_entries, "seats": seats, "games": config.games}
    result |= {"repeats": True} if is_deterministic.any() else {}
    result |= {"anchor": names[anchor]} if (anchor := _anchor(config)) is not None else {}
    result |= _standings(table_results, draws, names, anchor)
    run.table("ratings", result["ratings"], standings.ratings_table(result))
    run.table("cross_table", result["cross_table"], standings.cross_table(result))
    run.table("nash", result["nash"], standings.nash_table(result))
    run.plot("league", standings.draw, result, **standings.size(result))
    return result


def _standings(
    table_results: ratings.TableResults, draws: np.ndarray, names: list[str], anchor: int | None
) -> Result:
    strengths, errors = ratings.fit(table_results, anchor)
    pairs = ratings.head_to_head(table_results, strengths)
    order = np.argsort(-strengths, stable=True).tolist()
    upsets = ratings.upsets(pairs)
    games = table_results.won.sum(1)
    present = table_results.seats > 0

    def rating(n: int) -> Result:
        value = float(ratings.ELO_SCALE * strengths[n])
        radius = float(1.96 * ratings.ELO_SCALE * errors[n])
        return {
            "name": names[n],
            "rating": value,
            "ci95": [value - radius, value + radius],
            "games": round(games @ present[:, n]),
            **_counts(table_results.won[:, n].sum(), draws @ present[:, n]),
            "seats": round(games @ table_results.seats[:, n]),
        }

    def cell(row: int, column: int) -> Result:
        wins = pairs.wins[row, column]
        pair_wins = round(pairs.wins[row, column] + pairs.wins[column, row])
        return {
            "name": names[row],
            "opponent": names[column],
            "games": round(pairs.games[row, column]),
            **_counts(wins, draws @ (present[:, row] & present[:, column])),
            "share": float(wins / pair_wins) if pair_wins else None,
            "ci95": _interval(wins, pair_wins, pairs.ess_per_game[row, column])
            if pair_wins
            else None,
            "expected": float(pairs.expected[row, column] / pair_wins) if pair_wins else None,
            "unexplained": (row, column) in upsets or (column, row) in upsets,
        }

    payoff = nash.payoffs(pairs.wins)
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


def _interval(wins: float, games: int, ess_per_game: float) -> list[float]:
    """Returns the Wilson interval, for an effective sample size of `games * ess_per_game`.

    A fractional number of wins is rounded down for the lower end, and up for the upper end.
    """
    count = max(round(games * ess_per_game), 1)
    won = round(wins * count / games, 6)
    return [stats.wilson(math.floor(won), count)[0], stats.wilson(math.ceil(won), count)[1]]
