"""The `compare` command: compares the first player with each other player, in paired games.

Games are paired when every player gets the same dice or opening, seats and opponents. The run
checks the differences at regular intervals, and each check is called a look. Unless --games is
given, the run stops once every difference has a verdict: better, worse or alike.
"""

import dataclasses
from typing import Any

import numpy as np

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from experiments.compare import Config
from experiments.contests import arenas, comparison, paired
from experiments.flags.config import split_commas
from experiments.flags.dice import check_series
from experiments.runs import devices
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from ni.game.rules import MAX_PLAYERS

summary = comparison.summary

# The number of games between two looks, whatever the batch size. With series, it is rounded down
# to a whole number of series, and at least two series are played between looks.
GAMES_PER_LOOK = 32
MIN_GAMES = 256  # An earlier verdict would say little about the size of the difference.
MIN_SERIES = 20  # With fewer series, the estimate of their variance is too noisy to stop on.
POINTS_PER_DOUBLING = 8  # Points on the curve for each doubling of the number of games.
MAX_COMPARED = 32
# The state of one comparison: its running sums, whether it has a verdict, and its curve.
PairState = dict[str, np.ndarray]
# The loop's state: the first `PairState`, with the other pairs under "more".
LoopState = dict[str, Any]


def run(config: Config) -> FinishedRun:
    if not 2 <= len(players := split_commas(config.players)) <= MAX_COMPARED:
        raise InputError(
            f"--players must list 2 to {MAX_COMPARED} players, as in ni,ei, not {config.players!r}"
        )
    check_series(config.games or 0, config.series)
    if (config.games or config.max_games) < 2 * config.series:
        raise InputError(
            f"a confidence interval needs at least two series, which is {2 * config.series:,} "
            f"games; raise --{'games' if config.games else 'max_games'}"
        )
    against = split_commas(config.against) or _default_opponents(config)
    if not 0 < len(against) < MAX_PLAYERS:
        raise InputError(
            f"--against must list 1 to {MAX_PLAYERS - 1} opponents, not {config.against!r}"
        )
    specs = [*players, *dict.fromkeys(against)]
    opponents = [specs.index(spec, len(players)) for spec in against]
    fields = [[n] for n in opponents] if config.game == "boxes" else [opponents]
    tables = np.array([[[player, *field] for field in fields] for player in range(len(players))])
    config, max_games = devices.start(config), config.games or config.max_games
    arena = arenas.make_arena(
        config, specs, np.concatenate(tables).tolist(), min(len(players) * max_games, 50_000)
    )
    resolved = dataclasses.replace(
        config,
        players=arenas.with_absolute_paths(config, players),
        against=arenas.with_absolute_paths(config, against),
        **arena.resolved_settings,
    )
    return execute(resolved, lambda run: _work(run, resolved, arena, tables))


def _default_opponents(config: Config) -> list[str]:
    return (
        ["chains"]
        if config.game == "boxes"
        else ["ei"] * (config.rules_for_seats(None).players - 1)
    )


def after_look(
    state: PairState, sums: np.ndarray, margin: float | None, series: int = 1
) -> PairState:
    """Returns `state` after one more look, given the `sums` of the games since the last look.

    With a `margin`, the interval is the sequential one, and "stopped" says whether the pair has a
    verdict after enough games. The curve is updated in place.
    """
    total = state["sums"] + sums
    estimate, sequential = paired.estimate(total), margin is not None
    interval, games = estimate.interval(sequential, series), estimate.games * series
    state["curve"][_curve_index(games)] = games, estimate.difference, *interval
    has_verdict = margin is not None and paired.verdict(interval, margin) != "unclear"
    has_enough = games >= MIN_GAMES and estimate.games >= MIN_SERIES
    return state | {"sums": total, "stopped": np.array(has_verdict and has_enough)}


def init_pair(num_control_variates: int) -> PairState:
    curve = np.zeros((_curve_index(2**31), 4))
    return {"sums": paired.empty(num_control_variates), "stopped": np.array(False), "curve": curve}


def _curve_index(games: int) -> int:
    return int(POINTS_PER_DOUBLING * np.log2(games))


def _work(run: Run, config: Config, arena: arenas.Arena, tables: np.ndarray) -> Result:
    """Plays the games, writes the tables and plots, and returns the result.

    `tables` [players, fields, P] lists who sits at each player's tables. A field is one set of
    opponents. The players meet the fields in turn, for two consecutive games or series each.
    """
    margin = None if config.games else config.margin

    def advance(state: LoopState, first: int, stop: int) -> LoopState:
        games, pairs = np.arange(first, stop), _pairs(state)
        by_player = [arena.play(fields[games // 2 % len(fields)], games) for fields in tables]
        for offset in range(0, len(games), series_per_look):
            first_player, *others = pytrees.rows(by_player, slice(offset, offset + series_per_look))
            pairs = [
                after_look(pair, paired.sums_of(first_player, other), margin, config.series)
                for pair, other in zip(pairs, others, strict=True)
            ]
            if _all_have_verdicts(pairs):
                break
        return _loop_state(pairs)

    series_per_look = max(GAMES_PER_LOOK // config.series, 2)
    chunk = series_per_look * max(arena.batch_size * tables.shape[1] // series_per_look, 1)
    max_series = (config.games or config.max_games) // config.series
    units = len(tables) * config.series
    plan = Plan(
        "games",
        max_series,
        chunk,
        units_per_step=units,
        adaptive_multiple=series_per_look * arena.runs_python,
    )
    initial_state = _loop_state([init_pair(arena.num_control_variates) for _ in tables[1:]])
    pairs = _pairs(
        run_chunks(
            run, plan, initial_state, advance, enough=lambda s: _all_have_verdicts(_pairs(s))
        )
    )
    repeats = [
        all(tuple(table) in arena.deterministic_tables for table in fields)
        for fields in tables.tolist()
    ]
    result = {"game": config.game, **arena.result_entries, **_findings(config, pairs, repeats)}
    result["par"] = 1 / tables.shape[2]
    comparison.write(run, result)
    return result


def _pairs(state: LoopState) -> list[PairState]:
    return [{name: part for name, part in state.items() if name != "more"}, *state["more"]]


def _loop_state(pairs: list[PairState]) -> LoopState:
    return pairs[0] | {"more": pairs[1:]}


def _all_have_verdicts(pairs: list[PairState]) -> bool:
    return all(pair["stopped"] for pair in pairs)


def _findings(config: Config, pairs: list[PairState], repeats: list[bool]) -> Result:
    """Returns the players' scores and their differences, for the result.

    `repeats` says, for each player, whether all its games from the same seat are identical. Such a
    player has in effect played only one game from each seat, so its interval is [0, 1].
    """
    players, against = split_commas(config.players), split_commas(config.against)
    names, sequential = arenas.names(players, against), not config.games
    columns = [(pairs[0]["sums"], 1), *((pair["sums"], 2) for pair in pairs)]
    scores = [paired.score(*column, sequential, config.series) for column in columns]
    compared = [
        {"name": name, **_difference(config, pair, repeats[0] and is_repeated)}
        for name, pair, is_repeated in zip(names[1:], pairs, repeats[1:], strict=True)
    ]
    return {
        "players": [
            {"name": name, "score": score, "ci95": [0, 1] if is_repeated else interval}
            for name, (score, interval), is_repeated in zip(names, scores, repeats, strict=True)
        ],
        "against": arenas.names(against, players, distinct=False),
        "games": compared[0]["curve"]["games"][-1],
        "sequential": sequential,
        "margin": config.margin,
        **{key: value for key, value in compared[0].items() if key != "name"},
        "pairs": compared,
    }


def _difference(config: Config, pair: PairState, repeats: bool) -> Result:
    """Returns the first player's score minus another player's, with its interval and verdict."""
    curve = pair["curve"][pair["curve"][:, 0] > 0]
    if repeats:
        curve[:, 2:] = -1, 1
    _, difference, *interval = curve[-1].tolist()
    return {
        **({"repeats": True} if repeats else {}),
        "difference": difference,
        "ci95": interval,
        "verdict": paired.verdict(interval, config.margin),
        "games_saved": paired.games_saved(pair["sums"], config.series),
        "curve": {"games": curve[:, 0].astype(int).tolist()}
        | dict(zip(("difference", "low", "high"), curve[:, 1:].T.tolist(), strict=True)),
    }
