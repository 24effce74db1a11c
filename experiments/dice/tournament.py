"""The `dice_tournament` command: plays the games, counts the wins, and shows the win rates."""

import dataclasses

import numpy as np

from experiments.dice import tournament_series
from experiments.dice.games import seating
from experiments.dice.games.batches import Tournament
from experiments.dice_tournament import Config
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.output import charts, stats, terminal
from experiments.runs import devices, game_log
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result


def tournament_of(config: Config) -> Tournament:
    names = agent_flags.agent_list(config.agents)
    rules, num_devices = config.rules_for_seats(len(names)), config.devices or 1
    return Tournament(
        rules, names, config.seed, num_devices, series=config.series, fixed_seats=config.fixed_seats
    )


def run(config: Config) -> FinishedRun:
    dice_flags.check_series(config.games, config.series)
    tournament = tournament_of(config := devices.start(config))
    num_series = config.games // config.series
    size = seating.batch_size(tournament, config.batch_size, num_series, config.log_games)
    return execute(
        dataclasses.replace(config, batch_size=size),
        lambda run: _work(run, config, tournament, size),
    )


def _work(run: Run, config: Config, tournament: Tournament, size: int) -> Result:
    rules = {"preset": config.rules, **dataclasses.asdict(tournament.rules)}
    names = agent_flags.display_names([str(name) for name in tournament.names])
    in_series, num_series = config.series > 1, config.games // config.series

    def advance(tally: tournament_series.Tally, start: int, stop: int) -> tournament_series.Tally:
        played = seating.play(tournament, range(start, stop), size, logged=config.log_games)
        winners, log_size = played.winner[played.winner >= 0], tally["log_size"]
        if config.log_games:
            log_size = game_log.append(run, log_size, played.records, rules=rules, names=names)
        return {
            "wins": tally["wins"] + np.bincount(winners, minlength=len(names)),
            "moves": tally["moves"] + played.moves.sum(),
            "log_size": log_size,
            "by_seat": tally["by_seat"]
            + np.bincount(played.winning_seat.ravel() + 1, minlength=len(names) + 1),
            **(tournament_series.update_tally(tally, played.winner) if in_series else {}),
        }

    tournament.warn_if_slow(config.games)
    zero = np.zeros((), np.int64)
    tally = {"wins": np.zeros(len(names), np.int64), "moves": zero, "log_size": zero}
    tally["by_seat"] = np.zeros(len(names) + 1, np.int64)  # Index 0 counts games with no winner.
    tally |= tournament_series.empty(config.series, len(names)) if in_series else {}
    with game_log.writing(run):
        plan = Plan(
            "games", num_series, size, config.series, adaptive_multiple=2 * tournament.runs_python
        )
        tally = run_chunks(run, plan, tally, advance)
    by_game = tournament_series.result(tally, num_series) if in_series else {}
    result: Result = {
        "games": config.games,
        "rules": rules,
        "moves": int(tally["moves"]),
        **(
            {"truncated": truncated_games}
            if (truncated_games := config.games - int(tally["wins"].sum()))
            else {}
        ),
        "agents": [
            {
                "name": names[n],
                "wins": wins,
                "win_rate": wins / config.games,
                "ci95": by_game["spans"][0]["ci95"][n]
                if in_series
                else stats.wilson(wins, num_series),
            }
            for n, wins in enumerate(tally["wins"].tolist())
        ],
        **({"fixed_seats": True} if config.fixed_seats else {}),
        **by_game,
    }
    if len(set(tournament.rules.dice)) > 1 and tally["by_seat"].any():
        result["by_seat"] = _by_seat(tournament.rules.dice, tally["by_seat"], config.series)
        run.table("by_seat", result["by_seat"], _seat_table(result))
    rows = (agent | {"games": config.games} for agent in result["agents"])
    run.table("win_rates", rows, _table(result))
    run.plot("win_rates", _draw, result, height=1.9 + 0.45 * tournament.rules.players)
    if in_series:
        run.table("by_game", tournament_series.rows(result), tournament_series.table(result))
        run.plot("by_game", tournament_series.draw, result, height=3.8 + 0.2 * len(names))
    return result


def _by_seat(dice: tuple[int, ...], counts: np.ndarray, series: int) -> list[Result]:
    """Returns each seat's win rate.

    In the intervals, a series counts as one game, because its games are not independent.
    """
    games = int(counts.sum())
    return [
        {"seat": seat, "dice": seat_dice, "wins": wins, "games": games, "win_rate": wins / games}
        | {"ci95": stats.wilson(wins / series, games // series)}
        for seat, (seat_dice, wins) in enumerate(zip(dice, counts[1:].tolist(), strict=True))
    ]


def _seat_table(result: Result) -> terminal.Table:
    rows = [
        (
            seat["seat"],
            seat["dice"],
            f"{seat['wins']:,}",
            terminal.percent(seat["win_rate"], seat["ci95"]),
        )
        for seat in result["by_seat"]
    ]
    return terminal.Table("Wins by seat", ("Seat", "Dice", "Wins", "Win rate (95% interval)"), rows)


def _table(result: Result) -> terminal.Table:
    rows = [
        (a["name"], f"{a['wins']:,}", terminal.percent(a["win_rate"], a["ci95"]))
        for a in result["agents"]
    ]
    return terminal.Table(_title(result), ("Agent", "Wins", "Win rate (95% interval)"), rows)


def summary(result: Result) -> terminal.Summary:
    baseline, moves = 1 / len(result["agents"]), result["moves"] / result["games"]
    seats = (
        "The seats were fixed, and the first agent opened each game."
        if "fixed_seats" in result
        else f"Equally strong agents would each win {baseline:.1%}."
    )
    parts: terminal.Summary = [
        _table(result),
        f"{seats} A game took {moves:.0f} moves on average.",
        *([_seat_table(result)] if "by_seat" in result else []),
        *([tournament_series.table(result)] if "series" in result else []),
    ]
    if truncated_games := result.get("truncated"):
        games = terminal.pluralise(truncated_games, "game")
        parts.append(f"{games} reached the limit on moves, with no winner.")
    return parts


def _title(result: Result) -> str:
    rules = result["rules"]
    games = terminal.pluralise(result["games"], "game")
    return f"{games} of {rules['preset']}: {dice_flags.describe_rules(rules)}"


def _draw(figure: charts.Figure, result: Result) -> None:
    axes, agents = figure.subplots(), result["agents"]
    charts.interval_bars(axes, *([a[key] for a in agents] for key in ("name", "win_rate", "ci95")))
    axes.set_xlabel("Win rate (%), with 95% intervals")
    if "fixed_seats" not in result:
        axes.axvline(
            100 / len(agents), color="gray", linestyle="--", linewidth=1, label="Equal strength"
        )
        charts.legend(axes)
    figure.suptitle(_title(result))
