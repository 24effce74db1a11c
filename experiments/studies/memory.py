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
    opponents, length = (
        setup.subset_if_quick(["bluffer", "gambler", "selfplay"]),
        2 if setup.quick else 20,
    )
    rules, seed = Rules.preset(dice=setup.dice), setup.run.config.seed
    count = max(setup.sample_size(1000, 16) // length, 2)
    tournaments = {
        (agent, name): Tournament(
            rules, [setup.with_principles(agent), *[name] * 3], seed, setup.devices, series=length
        )
        for name in opponents
        for agent in AGENTS.values()
    }
    every_arm, size = [(variant, name) for name in opponents for variant in AGENTS], setup.devices

    def advance(won: np.ndarray, start: int, stop: int) -> np.ndarray:
        arm, first = divmod(start, count)
        (variant, name), numbers = every_arm[arm], range(first, first + stop - start)
        found = seating.play_series(
            tournaments[AGENTS[variant], name], numbers, size, afresh=variant == "ni afresh"
        )
        won[arm, numbers] = found.winner == 0
        return won

    total = len(every_arm) * count
    plan = Plan("games", total, size, length, marks=range(count, total, count))
    found = run_chunks(
        setup.run, plan, np.zeros((len(every_arm), count, length), np.int32), advance
    )
    won = {
        (variant, arms.OpponentLineup(name)): outcomes
        for (variant, name), outcomes in zip(every_arm, found, strict=True)
    }
    rows, verdicts = [], []
    for name, (afresh, *others) in zip(opponents, found.mean(2).reshape(-1, 3, count), strict=True):
        rows.append((f"3 {name}", *(paired_difference(rates, afresh)[0] for rates in others)))
        for variant, rates in zip(("Remembering", "Learning"), others, strict=True):
            verdicts.append(paired_verdict(f"{variant} helps, against 3 {name}", rates, afresh))
    title = (
        f"Gain in win rate over an NI that forgets each game, in {count:,} paired series of "
        f"{length} games, in percentage points"
    )
    gains = terminal.Table(title, ("Against", "Keeping its belief", "Learning"), rows)
    return arms.report(setup, "memory", won, verdicts, gains)
