"""Plays and reports the arms of a Liar's Dice study.

An arm is one variant in a comparison: an agent, and the opponents that it faces. The arms are
paired: game i has the same seats and the same rolls in every arm.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from experiments.dice.games import seating
from experiments.dice.games.batches import Tournament
from experiments.output import charts, stats, terminal
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.stored import Result
from experiments.studies.findings import Findings, Setup, Verdict
from ni.game.rules import Rules
from ni.play.records import Record


class OpponentLineup(NamedTuple):
    """The opponents of an arm: copies of one agent in all the other seats, under preset rules."""

    opponent: str
    players: int = 4
    preset: str = "classic"

    def __str__(self) -> str:
        copies = f"{self.players - 1} {self.opponent}"
        return copies if self.preset == "classic" else f"{copies}, {self.preset}"


Arm = tuple[str, OpponentLineup]  # An agent, and its opponents.
Measure = Callable[[Record], tuple[int, int]]  # Computes two counts from a game's record.


def play(
    setup: Setup, arms: Sequence[Arm], games: int, measure: Measure | None = None
) -> dict[Arm, np.ndarray]:
    """Plays every arm, and returns an array [games, 3] for each.

    The columns are whether the agent won, and the two counts of `measure`.
    """
    tournaments = {
        rules: _tournament(setup, rules, [arm for arm in arms if _rules(setup, arm[1]) == rules])
        for rules in dict.fromkeys(_rules(setup, lineup) for _, lineup in arms)
    }
    batch_size = 16 if setup.quick else min(t.batch_size() for t in tournaments.values())

    def advance(counts: np.ndarray, start: int, stop: int) -> np.ndarray:
        arm, first = divmod(start, games)
        rows = counts[arm, first : first + stop - start]
        tournament = tournaments[_rules(setup, arms[arm][1])]
        table = np.array([_table(tournament.names, arms[arm], setup)])
        numbers = range(first, first + len(rows))
        played = seating.play(tournament, numbers, batch_size, table, logged=measure is not None)
        rows[:, 0] = played.winner[:, 0] == 0
        if measure is not None:
            rows[:, 1:] = [measure(record) for record in played.records]
        return counts

    total = len(arms) * games
    plan = Plan("games", total, batch_size, marks=range(games, total, games))
    counts = run_chunks(setup.run, plan, np.zeros((len(arms), games, 3), np.int32), advance)
    return dict(zip(arms, counts, strict=True))


def _rules(setup: Setup, lineup: OpponentLineup) -> Rules:
    return Rules.preset(lineup.preset, lineup.players, setup.dice)


def _seats(arm: Arm, setup: Setup) -> list[str]:
    agent, lineup = arm
    return [
        setup.with_principles(agent),
        *[setup.with_principles(lineup.opponent)] * (lineup.players - 1),
    ]


def _table(names: Sequence[object], arm: Arm, setup: Setup) -> list[int]:
    return list(map(names.index, _seats(arm, setup)))


def _tournament(setup: Setup, rules: Rules, arms: list[Arm]) -> Tournament:
    """Returns one tournament for all the arms under these rules, so that they compile only once."""
    names = list(dict.fromkeys(name for arm in arms for name in _seats(arm, setup)))
    tables = [_table(names, arm, setup) for arm in arms]
    return Tournament(rules, names, setup.run.config.seed, setup.devices, tables=tables)


def wins(setup: Setup, arms: Sequence[Arm], games: int) -> dict[Arm, np.ndarray]:
    return {arm: counts[:, 0] for arm, counts in play(setup, arms, games).items()}


def format_win_rate(won: np.ndarray) -> str:
    return terminal.percent(float(won.mean()), _interval(won))


def _interval(won: np.ndarray) -> list[float]:
    """Returns the confidence interval of a win rate, from games [G] or series of games [S, N]."""
    if won.ndim == 1:
        return stats.wilson(int(won.sum()), len(won))
    return stats.series_interval(int(won.sum()), int(np.sum(won.sum(1) ** 2)), *won.shape)


def report(
    setup: Setup,
    name: str,
    won: Mapping[Arm, np.ndarray],
    verdicts: list[Verdict],
    *more: terminal.Table,
) -> Findings:
    """Writes and plots the win rates. Returns findings with their table, followed by `more`."""
    games = next(iter(won.values())).size
    title = f"Win rates in {games:,} games, {setup.dice} dice each, with 95% intervals"
    rates = [
        {
            "agent": agent,
            "against": str(lineup),
            "win_rate": float(outcomes.mean()),
            "ci95": _interval(outcomes),
        }
        for (agent, lineup), outcomes in won.items()
    ]
    setup.run.table("win_rates", (row | {"games": games} for row in rates))
    setup.run.plot(name, _draw, title, rates, height=1.2 + 0.27 * len(rates))
    rows = [
        (agent, str(lineup), format_win_rate(outcomes)) for (agent, lineup), outcomes in won.items()
    ]
    table = terminal.Table(title, ("Agent", "Against", "Win rate"), rows)
    return Findings([table, *more], verdicts, {"win_rates": rates})


def _draw(figure: charts.Figure, title: str, rates: list[Result]) -> None:
    axes, names = figure.subplots(), [f"{r['agent']} against {r['against']}" for r in rates]
    charts.interval_bars(axes, names, [r["win_rate"] for r in rates], [r["ci95"] for r in rates])
    agents = list(dict.fromkeys(r["agent"] for r in rates))
    for bar, row in zip(axes.patches, rates, strict=True):
        bar.set_color(f"C{agents.index(row['agent'])}")
    axes.set_xlabel("Win rate in %")
    figure.suptitle(title)
