"""Measures how strong NI is, and which of its parts contribute.

The baselines are ZI, which uses neither inference nor rollouts, and EI, which uses only inference.
"""

import numpy as np

from experiments.output import terminal
from experiments.studies import arms
from experiments.studies.arms import Field
from experiments.studies.findings import Findings, Setup, beats, gain
from ni.agents import bots, generated

# NI without inference, with a single principle, and with the hand-written principles.
BLIND, SINGLE, WIDE = "ni:floor=1", "ni:principles=soft", "ni:principles=wide"


def agents(setup: Setup) -> Findings:
    """Tests that NI > EI > ZI, and measures what inference and rollouts each contribute."""
    fields = setup.some([Field("zi"), Field("ei")])
    names = setup.some(["zi", "ei", BLIND, "ni", SINGLE], 4)
    won = arms.wins(setup, [(name, f) for f in fields for name in names], setup.sized(512, 16))
    claims = {
        "EI beats ZI: inference helps without rollouts": ("ei", "zi"),
        "NI beats EI": ("ni", "ei"),
        "Rollouts help without inference": (BLIND, "zi"),
        "Inference helps with rollouts": ("ni", BLIND),
        "NI with one soft principle beats EI": (SINGLE, "ei"),
    }
    verdicts = [
        beats(f"{claim}, against {field}", won[better, field], won[worse, field])
        for claim, (better, worse) in claims.items()
        for field in fields
        if better in names
    ]
    return arms.report(setup, "agents", won, verdicts)


def field(setup: Setup) -> Findings:
    """Compares NI with EI, against the baselines and every bot."""
    opponents = setup.some(["zi", "ei", *bots.TUNING, *bots.HELD_OUT])
    return _compare_with_ei(
        setup, "field", [Field(name) for name in opponents], setup.sized(2000, 16)
    )


def strangers(setup: Setup) -> Findings:
    """Compares NI, the hand-written NI and EI, against kinds of player held out of NI's fit."""
    kinds = setup.some(generated.KEPT_OUT)
    fields = [Field(f"generated:kind={kind}") for kind in kinds]
    won = arms.wins(
        setup, [(name, f) for f in fields for name in ("ni", WIDE, "ei")], setup.sized(2000, 16)
    )
    mean = {name: np.mean([won[name, f] for f in fields], 0) for name in ("ni", WIDE)}
    verdicts = [beats(f"NI beats EI, against {f}", won["ni", f], won["ei", f]) for f in fields]
    verdicts.append(beats("NI beats the hand-written NI, on average", mean["ni"], mean[WIDE]))
    return arms.report(setup, "strangers", won, verdicts)


def rules(setup: Setup) -> Findings:
    """Compares NI with EI at two and six players, and under the rules `perudo` and `common`."""
    games = (2, "classic"), (6, "classic"), (4, "perudo"), (4, "common")
    fields = [Field(name, *game) for game in games for name in ("zi", "ei")]
    return _compare_with_ei(setup, "rules", list(setup.some(fields)), setup.sized(512, 16))


def options(setup: Setup) -> Findings:
    """Tests whether reacting opponents, the swept estimator and an equilibrium endgame help."""
    claims = [
        ("Playing the equilibrium at one die each helps", "ni:equilibrium=2", "ni", Field("zi", 2)),
        ("Simulating opponents who react to NI's bid helps", "ni", "ni:react=false", Field("ei")),
        (
            "Simulating opponents who react to NI's bid helps",
            "ni",
            "ni:react=false",
            Field("bluffer"),
        ),
        (
            "The swept estimator beats the sampled estimator",
            "ni",
            "ni:estimator=sampled",
            Field("bluffer"),
        ),
    ]
    chosen = setup.some(claims)
    pairs = dict.fromkeys((name, field) for _, *names, field in chosen for name in names)
    won = arms.wins(setup, list(pairs), setup.sized(1000, 16))
    verdicts = [beats(f"{claim}, against {f}", won[a, f], won[b, f]) for claim, a, b, f in chosen]
    return arms.report(setup, "options", won, verdicts)


def _compare_with_ei(setup: Setup, name: str, fields: list[Field], games: int) -> Findings:
    won = arms.wins(setup, [(agent, f) for f in fields for agent in ("ni", "ei")], games)
    rows = [
        (
            str(f),
            arms.rate(won["ni", f]),
            arms.rate(won["ei", f]),
            gain(won["ni", f], won["ei", f])[0],
        )
        for f in fields
    ]
    verdicts = [beats(f"NI beats EI, against {f}", won["ni", f], won["ei", f]) for f in fields]
    columns = "Against", "NI", "EI", "NI minus EI, in percentage points"
    found = arms.report(setup, name, won, verdicts)
    return found._replace(tables=[terminal.Table(found.tables[0].title, columns, rows)])
