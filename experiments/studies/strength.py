"""Measures how strong NI is, and which of its parts contribute.

The baselines are ZI, which uses neither inference nor rollouts, and EI, which uses only inference.
"""

import numpy as np

from experiments.output import terminal
from experiments.studies import arms
from experiments.studies.arms import OpponentLineup
from experiments.studies.findings import Findings, Setup, paired_difference, paired_verdict
from ni.agents import bots, generated

# NI without inference, with a single principle, and with the hand-written principles.
NO_INFERENCE, ONE_PRINCIPLE, WIDE = "ni:floor=1", "ni:principles=soft", "ni:principles=wide"


def agents(setup: Setup) -> Findings:
    """Tests that NI > EI > ZI, and measures what inference and rollouts each contribute."""
    lineups = setup.subset_if_quick([OpponentLineup("zi"), OpponentLineup("ei")])
    names = setup.subset_if_quick(["zi", "ei", NO_INFERENCE, "ni", ONE_PRINCIPLE], 4)
    won = arms.wins(
        setup,
        [(name, lineup) for lineup in lineups for name in names],
        setup.sample_size(512, 16),
    )
    claims = {
        "EI beats ZI: inference helps without rollouts": ("ei", "zi"),
        "NI beats EI": ("ni", "ei"),
        "Rollouts help without inference": (NO_INFERENCE, "zi"),
        "Inference helps with rollouts": ("ni", NO_INFERENCE),
        "NI with one soft principle beats EI": (ONE_PRINCIPLE, "ei"),
    }
    verdicts = [
        paired_verdict(f"{claim}, against {lineup}", won[better, lineup], won[worse, lineup])
        for claim, (better, worse) in claims.items()
        for lineup in lineups
        if better in names
    ]
    return arms.report(setup, "agents", won, verdicts)


def field(setup: Setup) -> Findings:
    """Compares NI with EI, against the baselines and every bot."""
    opponents = setup.subset_if_quick(["zi", "ei", *bots.TUNING, *bots.HELD_OUT])
    return _compare_with_ei(
        setup, "field", [OpponentLineup(name) for name in opponents], setup.sample_size(2000, 16)
    )


def strangers(setup: Setup) -> Findings:
    """Compares NI, NI with hand-written principles, and EI, against held-out kinds of player."""
    kinds = setup.subset_if_quick(generated.HELD_OUT_KINDS)
    lineups = [OpponentLineup(f"generated:kind={kind}") for kind in kinds]
    won = arms.wins(
        setup,
        [(name, lineup) for lineup in lineups for name in ("ni", WIDE, "ei")],
        setup.sample_size(2000, 16),
    )
    mean = {name: np.mean([won[name, lineup] for lineup in lineups], 0) for name in ("ni", WIDE)}
    verdicts = [
        paired_verdict(f"NI beats EI, against {lineup}", won["ni", lineup], won["ei", lineup])
        for lineup in lineups
    ]
    verdicts.append(
        paired_verdict("NI beats the hand-written NI, on average", mean["ni"], mean[WIDE])
    )
    return arms.report(setup, "strangers", won, verdicts)


def rules(setup: Setup) -> Findings:
    """Compares NI with EI at two and six players, and under the rules `perudo` and `common`."""
    games = (2, "classic"), (6, "classic"), (4, "perudo"), (4, "common")
    lineups = [OpponentLineup(name, *game) for game in games for name in ("zi", "ei")]
    return _compare_with_ei(
        setup, "rules", list(setup.subset_if_quick(lineups)), setup.sample_size(512, 16)
    )


def options(setup: Setup) -> Findings:
    """Tests whether reacting opponents, backward induction and an equilibrium endgame help."""
    claims = [
        (
            "Playing the equilibrium at one die each helps",
            "ni:equilibrium=2",
            "ni",
            OpponentLineup("zi", 2),
        ),
        (
            "Simulating opponents who react to NI's bid helps",
            "ni",
            "ni:react=false",
            OpponentLineup("ei"),
        ),
        (
            "Simulating opponents who react to NI's bid helps",
            "ni",
            "ni:react=false",
            OpponentLineup("bluffer"),
        ),
        (
            "The swept estimator beats the sampled estimator",
            "ni",
            "ni:estimator=sampled",
            OpponentLineup("bluffer"),
        ),
    ]
    chosen = setup.subset_if_quick(claims)
    pairs = dict.fromkeys((name, lineup) for _, *names, lineup in chosen for name in names)
    won = arms.wins(setup, list(pairs), setup.sample_size(1000, 16))
    verdicts = [
        paired_verdict(f"{claim}, against {against}", won[better, against], won[worse, against])
        for claim, better, worse, against in chosen
    ]
    return arms.report(setup, "options", won, verdicts)


def _compare_with_ei(
    setup: Setup, name: str, lineups: list[OpponentLineup], games: int
) -> Findings:
    won = arms.wins(setup, [(agent, lineup) for lineup in lineups for agent in ("ni", "ei")], games)
    rows = [
        (
            str(lineup),
            arms.format_win_rate(won["ni", lineup]),
            arms.format_win_rate(won["ei", lineup]),
            paired_difference(won["ni", lineup], won["ei", lineup])[0],
        )
        for lineup in lineups
    ]
    verdicts = [
        paired_verdict(f"NI beats EI, against {lineup}", won["ni", lineup], won["ei", lineup])
        for lineup in lineups
    ]
    columns = "Against", "NI", "EI", "NI minus EI, in percentage points"
    findings = arms.report(setup, name, won, verdicts)
    return findings._replace(tables=[terminal.Table(findings.tables[0].title, columns, rows)])
