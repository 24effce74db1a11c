"""What NI gains by remembering its opponents from one game to the next."""

import functools

import numpy as np

from experiments.dice.tournaments.compiled import Kept
from experiments.dice.tournaments.games import Tournament
from experiments.output import terminal
from experiments.runs.chunks import Plan, run_chunks
from experiments.studies import arms
from experiments.studies.findings import Findings, Setup, beats, gain
from ni.core.rules import Rules


def memory(setup: Setup) -> Findings:
    """NI plays a first game, and then the same second game with and without its memory of it."""
    opponents, size = setup.some(["bluffer", "gambler", "selfplay"]), 16 if setup.quick else 250
    rules, games = Rules.preset(dice=2 if setup.quick else 5), setup.sized(1000, 16)
    batches = -(-games // size)
    tournaments = [
        Tournament(
            rules, ["ni", *[name] * 3], setup.run.config.seed, setup.devices, setup.ni_principles
        )
        for name in opponents
    ]

    def advance(won: np.ndarray, step: int, _: int) -> np.ndarray:
        arm, batch = divmod(step, batches)
        play = functools.partial(tournaments[arm].play, size=size, kept=Kept(memory=True))
        first, second = (range(n * size, (n + 1) * size) for n in (2 * batch, 2 * batch + 1))
        for remembers, earlier in enumerate((None, play(first).memory)):
            won[arm, remembers, batch] = play(second, earlier=earlier).winner == 0
        return won

    empty = np.zeros((len(opponents), 2, batches, size), np.int32)
    found = run_chunks(setup.run, Plan("batches", len(opponents) * batches, 1), empty, advance)
    won = dict(zip(opponents, found.reshape(len(opponents), 2, -1)[..., :games], strict=True))
    rows = [
        (f"3 {name}", arms.rate(fresh), arms.rate(kept), gain(kept, fresh)[0])
        for name, (fresh, kept) in won.items()
    ]
    table = terminal.Table(
        f"NI's wins in {games:,} second games",
        ("Against", "Afresh", "Remembering one game", "Paired gain"),
        rows,
    )
    verdicts = [
        beats(f"Remembering helps, against 3 {name}", kept, fresh)
        for name, (fresh, kept) in won.items()
    ]
    named = {
        (how, arms.Field(name)): some
        for name, pair in won.items()
        for how, some in zip(("ni afresh", "ni remembering"), pair, strict=True)
    }
    return Findings([table], verdicts, arms.report(setup, "memory", named)[1])
