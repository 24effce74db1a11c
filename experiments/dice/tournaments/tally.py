"""A tournament: its tally, its table and its plot."""

import dataclasses

import numpy as np

from experiments.dice.tournaments.games import Tournament
from experiments.dice_tournament import Config
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.output import charts, stats, terminal
from experiments.runs import devices, game_log
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result


def tournament_of(config: Config) -> Tournament:
    names = agent_flags.agent_list(config.agents)
    return Tournament(
        config.table(len(names)), names, config.seed, config.devices or 1, config.ni_principles
    )


def run(config: Config) -> Finished:
    tournament = tournament_of(config := devices.start(config))
    size = tournament.batch_size(config.batch_size, config.games, config.log_games)
    return execute(
        dataclasses.replace(config, batch_size=size),
        lambda run: _work(run, config, tournament, size),
    )


def _work(run: Run, config: Config, tournament: Tournament, size: int) -> Result:
    rules = {"preset": config.rules, **dataclasses.asdict(tournament.rules)}
    names = [agent_flags.public_name(str(name)) for name in tournament.names]

    def advance(tally: dict[str, np.ndarray], start: int, stop: int) -> dict[str, np.ndarray]:
        log_size = tally["log_size"]
        if config.log_games:
            batch, games = tournament.record(range(start, stop), size)
            log_size = game_log.append(run, log_size, games, rules=rules, names=names)
        else:
            batch = tournament.play(range(start, stop), size)
        wins = tally["wins"] + np.bincount(
            batch.winner[batch.winner >= 0], minlength=tournament.rules.players
        )
        return {"wins": wins, "moves": tally["moves"] + batch.moves.sum(), "log_size": log_size}

    tournament.warn_if_slow(config.games)
    zero = np.zeros((), np.int64)
    tally = {"wins": np.zeros(tournament.rules.players, np.int64), "moves": zero, "log_size": zero}
    with game_log.writing(run):
        tally = run_chunks(run, Plan("games", config.games, size), tally, advance)
    result: Result = {
        "games": config.games,
        "rules": rules,
        "moves": int(tally["moves"]),
        **({"truncated": cut} if (cut := config.games - int(tally["wins"].sum())) else {}),
        "agents": [
            {
                "name": name,
                "wins": wins,
                "win_rate": wins / config.games,
                "ci95": stats.wilson(wins, config.games),
            }
            for name, wins in zip(names, tally["wins"].tolist(), strict=True)
        ],
    }
    rows = (agent | {"games": config.games} for agent in result["agents"])
    run.table("win_rates", rows, _table(result))
    run.plot("win_rates", _draw, result, height=1.6 + 0.45 * tournament.rules.players)
    return result


def _table(result: Result) -> terminal.Table:
    rows = [
        (a["name"], f"{a['wins']:,}", terminal.percent(a["win_rate"], a["ci95"]))
        for a in result["agents"]
    ]
    return terminal.Table(_title(result), ("Agent", "Wins", "Win rate (95% interval)"), rows)


def summary(result: Result) -> terminal.Summary:
    par, moves = 1 / len(result["agents"]), result["moves"] / result["games"]
    parts: terminal.Summary = [
        _table(result),
        f"Par is {par:.1%}. A game took {moves:.0f} moves.",
    ]
    if cut := result.get("truncated"):
        parts.append(f"{cut:,} games reached the limit on moves, and nobody won them.")
    return parts


def _title(result: Result) -> str:
    rules = result["rules"]
    return f"{result['games']:,} games of {rules['preset']}: {dice_flags.describe_rules(rules)}"


def _draw(figure: charts.Figure, result: Result) -> None:
    axes, agents = figure.subplots(), result["agents"]
    charts.interval_bars(axes, *([a[key] for a in agents] for key in ("name", "win_rate", "ci95")))
    axes.axvline(100 / len(agents), color="gray", linestyle="--", linewidth=1)
    axes.set_xlabel("Win rate in %, with its 95% interval; the dashed line is par")
    figure.suptitle(_title(result))
