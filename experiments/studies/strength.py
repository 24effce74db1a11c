"""How strong NI is, and what makes it so."""

import numpy as np

from experiments.output import terminal
from experiments.studies import arms
from experiments.studies.arms import Field
from experiments.studies.findings import Findings, Setup, beats, gain
from ni.agents import bots, generated

BLIND, SINGLE, WIDE = "ni:floor=1", "ni:principles=soft", "ni:principles=wide"


def agents(setup: Setup) -> Findings:
    """NI > EI > ZI, and how much comes from inference and how much from rollouts."""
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
    """NI, and EI in its place, against the baselines and every bot."""
    opponents = setup.some(["zi", "ei", *bots.TUNING, *bots.HELD_OUT])
    return _beside_ei(setup, "field", [Field(name) for name in opponents], setup.sized(2000, 16))


def strangers(setup: Setup) -> Findings:
    """NI, the hand-written NI and EI against the kinds of player that were kept out of the fit."""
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
    """NI, and EI in its place, heads-up, at six seats, and under perudo and common."""
    games = (2, "classic"), (6, "classic"), (4, "perudo"), (4, "common")
    fields = [Field(name, *game) for game in games for name in ("zi", "ei")]
    return _beside_ei(setup, "rules", list(setup.some(fields)), setup.sized(512, 16))


def options(setup: Setup) -> Findings:
    """Whether reacting opponents, the swept estimator and an equilibrium endgame pay."""
    claims = [
        ("Equilibrium at one die each helps", "ni:equilibrium=2", "ni", Field("zi", 2)),
        ("Reacting opponents help", "ni", "ni:react=false", Field("ei")),
        ("Reacting opponents help", "ni", "ni:react=false", Field("bluffer")),
        ("Swept beats sampled", "ni", "ni:estimator=sampled", Field("bluffer")),
    ]
    chosen = setup.some(claims)
    pairs = dict.fromkeys((name, field) for _, *names, field in chosen for name in names)
    won = arms.wins(setup, list(pairs), setup.sized(1000, 16))
    verdicts = [beats(f"{claim}, against {f}", won[a, f], won[b, f]) for claim, a, b, f in chosen]
    return arms.report(setup, "options", won, verdicts)


def _beside_ei(setup: Setup, name: str, fields: list[Field], games: int) -> Findings:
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
    columns = "Against", "NI", "EI in its place", "Paired gain"
    found = arms.report(setup, name, won, verdicts)
    return found._replace(tables=[terminal.Table(found.tables[0].title, columns, rows)])
