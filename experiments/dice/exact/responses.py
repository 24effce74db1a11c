"""A lower bound on an agent's exploitability, from the better of two learned responses."""

import dataclasses
from typing import Any

import numpy as np

from bluffbox_common.errors import InputError
from bluffbox_common.packing import with_fields
from experiments import dice_fit, dice_train
from experiments.dice.tournaments.games import Tournament
from experiments.dice_exploit import Config
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags.config import about
from experiments.output import charts, stats, terminal
from experiments.runs import devices
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute, part_of
from experiments.runs.stored import Finished, Result
from ni.agents.equilibrium import Equilibrium
from ni.naive.agent import NI
from ni.selfplay import agent as selfplay

NAMES = "a trained network", "NI with fitted principles"


def run(config: Config) -> Finished:
    if config.processes > 1:
        raise InputError("--processes does not apply: dice_exploit runs in one process")
    config = devices.start(config)
    rules, copies = config.table(config.players), [config.agent] * config.players
    tournament = Tournament(rules, copies, 0, 1, config.ni_principles, "agent")
    if isinstance(agent := tournament.agents[0], Equilibrium):
        with about("agent"):  # A saved strategy is itself judged, in every round.
            with_fields(agent, fill_in=False).strategies(rules)
    tournament.batch_size()  # It checks them.
    return execute(config, lambda run: _work(run, config))


def _work(run: Run, config: Config) -> Result:
    rules, others = config.table(config.players), [config.agent] * (config.players - 1)
    game = [field.name for field in dataclasses.fields(dice_flags.RoundConfig)]
    shared: dict[str, Any] = {
        name: getattr(config, name) for name in (*game, "players", "ni_principles")
    }
    trained = dice_train.run(
        dice_train.Config(
            **shared | part_of(run, "network"),
            opponents=",".join(others),
            moves=config.moves,
            entropy_end=0,
        )
    )
    fitted = dice_fit.run(
        dice_fit.Config(
            **shared | part_of(run, "fit"),
            agent=config.agent,
            logged_games=config.logged_games,
            devices=config.devices,
        )
    )
    responses = selfplay.load(trained.folder, greedy=True), NI(principles=str(fitted.folder))
    # The better one is picked in a trial, and then measured in other games, so luck is not picked.
    trial, seed = -(-config.games // 2), (config.seed + 1) % 2**32
    tournaments = [
        Tournament(rules, [one, *others], seed, config.devices or 1, config.ni_principles, "agent")
        for one in responses
    ]
    size = min(tournament.batch_size() for tournament in tournaments)

    def advance(wins: np.ndarray, start: int, stop: int) -> np.ndarray:
        stage = min(start // trial, 2)
        tournament = tournaments[stage if stage < 2 else int(wins[:2].argmax())]
        first = start - trial * (stage > 0)  # Both play the same games in the trial.
        wins[stage] += np.sum(tournament.play(range(first, first + stop - start), size).winner == 0)
        return wins

    def payoff(win_rate: float) -> float:
        return (rules.players * win_rate - 1) / (rules.players - 1)

    plan = Plan("games", 2 * trial + config.games, size, marks=(trial, 2 * trial))
    *tried, won = run_chunks(run, plan, np.zeros(3, np.int64), advance).tolist()
    result = {
        "rules": {"preset": config.rules, **dataclasses.asdict(rules)},
        "agent": agent_flags.public_name(config.agent),
        "response": NAMES[int(np.argmax(tried))],
        "games": config.games,
        "win_rate": won / config.games,
        "ci95": stats.wilson(won, config.games),
        "par": 1 / rules.players,
        "exploitability": payoff(won / config.games),
        "exploitability_ci95": list(map(payoff, stats.wilson(won, config.games))),
        "trial": [
            {
                "name": name,
                "games": trial,
                "win_rate": wins / trial,
                "ci95": stats.wilson(wins, trial),
            }
            for name, wins in zip(NAMES, tried, strict=True)
        ],
    }
    keys = "games", "win_rate", "ci95"
    run.table(
        "responses", ({"response": name} | {k: one[k] for k in keys} for name, one in _rows(result))
    )
    run.plot("responses", _draw, result, height=2.6)
    return result


def summary(result: Result) -> terminal.Summary:
    rows = [
        (name, f"{one['games']:,}", terminal.percent(one["win_rate"], one["ci95"]))
        for name, one in _rows(result)
    ]
    interval = result.get("exploitability_ci95")
    spread = " ({:+.3f} to {:+.3f})".format(*interval) if interval else ""
    return [
        terminal.Table(title(result), ("Response", "Games", "Win rate (95% interval)"), rows),
        f"Par is {result['par']:.1%}. The better response's mean payoff, "
        f"{result['exploitability']:+.3f}{spread}, estimates a lower bound on the exploitability.",
    ]


def _rows(result: Result) -> list[tuple[str, Result]]:
    return [
        *((f"Trial: {one['name']}", one) for one in result["trial"]),
        ("The better, in fresh games", result),
    ]


def title(result: Result) -> str:
    return f"Against {result['agent']}: {dice_flags.describe_rules(result['rules'])}"


def _draw(figure: charts.Figure, result: Result) -> None:
    axes, (names, rows) = figure.subplots(), zip(*_rows(result), strict=True)
    charts.interval_bars(axes, names, [r["win_rate"] for r in rows], [r["ci95"] for r in rows])
    axes.axvline(100 * result["par"], color="gray", linestyle="--", linewidth=1)
    axes.set_xlabel("Win rate in %, with its 95% interval; the dashed line is par")
    figure.suptitle(title(result))
