"""Measures what NI gains from playing a series of games against the same opponents."""

import numpy as np

from experiments.dice.games import seating
from experiments.dice.games.batches import Tournament
from experiments.output import terminal
from experiments.runs.chunks import Plan, run_chunks
from experiments.studies import arms
from experiments.studies.findings import Findings, Setup, paired_difference, paired_verdict
from ni.game.rules import Rules

AGENTS = {"ni afresh": "ni", "ni remembering": "ni", "ni learning": "ni:learn=true"}


def memory(setup: Setup) -> Findings:
    """Compares three NIs in the same series of games.

    The first forgets everything after each game. The second keeps its belief about the opponents.
    The third also fits its model of the opponents between games.
    """
    opponents = setup.subset_if_quick(["bluffer", "gambler", "selfplay"])
    series_length = 2 if setup.quick else 20
    rules, seed = Rules.preset(dice=setup.dice), setup.run.config.seed
    num_series = max(setup.sample_size(1000, 16) // series_length, 2)
    tournaments = {
        (agent, name): Tournament(
            rules,
            [setup.with_principles(agent), *[name] * 3],
            seed,
            setup.devices,
            series=series_length,
        )
        for name in opponents
        for agent in AGENTS.values()
    }
    all_arms = [(variant, name) for name in opponents for variant in AGENTS]
    batch_size = setup.devices

    def advance(won: np.ndarray, start: int, stop: int) -> np.ndarray:
        arm, first = divmod(start, num_series)
        (variant, name), numbers = all_arms[arm], range(first, first + stop - start)
        played = seating.play_series(
            tournaments[AGENTS[variant], name], numbers, batch_size, afresh=variant == "ni afresh"
        )
        won[arm, numbers] = played.winner == 0
        return won

    total = len(all_arms) * num_series
    plan = Plan(
        "games", total, batch_size, series_length, marks=range(num_series, total, num_series)
    )
    wins_by_arm = run_chunks(
        setup.run, plan, np.zeros((len(all_arms), num_series, series_length), np.int32), advance
    )
    won = {
        (variant, arms.OpponentLineup(name)): outcomes
        for (variant, name), outcomes in zip(all_arms, wins_by_arm, strict=True)
    }
    rows, verdicts = [], []
    for name, (afresh, *others) in zip(
        opponents, wins_by_arm.mean(2).reshape(-1, 3, num_series), strict=True
    ):
        rows.append((f"3 {name}", *(paired_difference(rates, afresh)[0] for rates in others)))
        for variant, rates in zip(("Remembering", "Learning"), others, strict=True):
            verdicts.append(paired_verdict(f"{variant} helps, against 3 {name}", rates, afresh))
    title = (
        f"Gain in win rate over an NI that forgets each game, in {num_series:,} paired series of "
        f"{series_length} games, in percentage points"
    )
    gains = terminal.Table(title, ("Against", "Keeping its belief", "Learning"), rows)
    return arms.report(setup, "memory", won, verdicts, gains)
