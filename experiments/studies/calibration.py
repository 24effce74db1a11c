"""Tests NI's calibration: whether bids are true as often as NI predicts.

The baseline, called `fair dice`, predicts without any inference from the opponents' bids.
"""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from experiments.dice.games.batches import Tournament
from experiments.dice.games.compiled import ExtraOutputs
from experiments.output import charts, terminal, tidy
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.stored import Result
from experiments.studies.findings import Findings, Setup, paired_verdict
from ni.agents.base import Agent
from ni.agents.baselines import ZI
from ni.agents.bots import HELD_OUT
from ni.game import engine
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference.losses import select_own_hand
from ni.naive.belief import Belief, bid_chances
from ni.play.naive_intelligence import NI

BINS = 10
FORECASTERS = "NI", "fair dice"


class ForecasterMemory(NamedTuple):
    """The memory of a `Forecaster`. The axis of size 2 has an entry for each of FORECASTERS."""

    belief: Belief
    forecasts: Array  # [2, B] P(bid true) for each bid that NI faced in this round, or -1
    sums: Array  # [2, BINS, 4] Each bin's count, and sums of forecast, outcome and squared error


@dataclasses.dataclass(frozen=True)
class Forecaster(Agent):
    """Plays as NI, and records a forecast for every bid that it faces, called or not."""

    ni: NI = dataclasses.field(default_factory=NI)

    def start(self, rules: Rules) -> ForecasterMemory:
        return ForecasterMemory(
            self.ni.start(rules), -jnp.ones((2, rules.num_bids)), jnp.zeros((2, BINS, 4))
        )

    def start_round(
        self, rules: Rules, memory: ForecasterMemory, observation: Observation
    ) -> ForecasterMemory:
        belief = self.ni.start_round(rules, memory.belief, observation)
        return ForecasterMemory(belief, -jnp.ones_like(memory.forecasts), memory.sums)

    def observe(
        self, rules: Rules, memory: ForecasterMemory, observation: Observation, action: Array
    ) -> ForecasterMemory:
        fair = select_own_hand(rules, ZI().odds(rules, (), observation).true, observation)
        chances = jnp.stack([bid_chances(rules, memory.belief, observation).true, fair])
        own_turn = observation.current_player == observation.seat
        faced = own_turn & (jnp.arange(rules.num_bids) == observation.bid)
        belief = self.ni.observe(rules, memory.belief, observation, action)
        return ForecasterMemory(belief, jnp.where(faced, chances, memory.forecasts), memory.sums)

    def showdown(
        self, rules: Rules, memory: ForecasterMemory, observation: Observation, hands: Array
    ) -> ForecasterMemory:
        bids, predicted = ladder(rules), memory.forecasts
        true = (
            engine.matching_dice(rules, hands.sum(0), observation.palifico)[bids.face]
            >= bids.quantity
        )
        terms = jnp.stack(jnp.broadcast_arrays(1.0, predicted, true, (predicted - true) ** 2), -1)
        in_bin = (
            jnp.minimum(jnp.floor(predicted * BINS), BINS - 1)[:, None] == jnp.arange(BINS)[:, None]
        )
        sums = memory.sums + jnp.sum(in_bin[..., None] * terms[:, None], 2)
        return ForecasterMemory(
            self.ni.showdown(rules, memory.belief, observation, hands), predicted, sums
        )

    def act(
        self, rules: Rules, memory: ForecasterMemory, observation: Observation, key: Array
    ) -> Array:
        return self.ni.act(rules, memory.belief, observation, key)


def calibration(setup: Setup) -> Findings:
    """Compares NI's P(bid true) with what the showdowns reveal, against the held-out bots."""
    opponents, games = setup.subset_if_quick(list(HELD_OUT)), setup.sample_size(512, 16)
    rules = Rules.preset(players=1 + len(opponents), dice=setup.dice)
    tournament = Tournament(
        rules,
        [Forecaster(NI(principles=setup.ni_principles)), *opponents],
        setup.run.config.seed,
        setup.devices,
    )
    batch_size = 16 if setup.quick else tournament.batch_size()

    def advance(sums: np.ndarray, start: int, stop: int) -> np.ndarray:
        outcomes = tournament.play(range(start, stop), batch_size, kept=ExtraOutputs(memory=True))
        sums[start:stop] = outcomes.memory[0].sums[:, 0]
        return sums

    by_game = run_chunks(
        setup.run, Plan("games", games, batch_size), np.zeros((games, 2, BINS, 4)), advance
    )
    data: Result = {}
    for name, sums in zip(FORECASTERS, by_game.sum(0), strict=True):
        count, predicted, true, squares = sums[sums[:, 0] > 0].T
        data[name] = {
            "bids": count.astype(int).tolist(),
            "forecast": (predicted / count).tolist(),
            "true": (true / count).tolist(),
            "mean_gap": float(np.abs(predicted - true).sum() / count.sum()),
            "brier": float(squares.sum() / count.sum()),
        }
    title = f"{sum(data['NI']['bids']):,} bids in {games:,} games against {', '.join(opponents)}"
    setup.run.table(
        "calibration",
        (
            row
            for name, curve in data.items()
            for row in tidy.by_row(
                {k: curve[k] for k in ("bids", "forecast", "true")}, forecaster=name
            )
        ),
    )
    setup.run.plot("calibration", _draw, title, data, width=6.4, height=5)
    rows = [(name, f"{100 * d['mean_gap']:.1f}", f"{d['brier']:.4f}") for name, d in data.items()]
    ni_brier, baseline_brier = by_game[..., 3].sum(2).T / by_game[:, 0, :, 0].sum(1).mean()
    verdict = paired_verdict(
        "NI's forecasts have a lower Brier score than those that assume fair dice",
        baseline_brier,
        ni_brier,
    )
    columns = "Forecaster", "Calibration error, in percentage points", "Brier score"
    return Findings([terminal.Table(title, columns, rows)], [verdict], data)


def _draw(figure: charts.Figure, title: str, data: Result) -> None:
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "k:", label="perfect calibration")
    for name, curve in data.items():
        axes.plot(curve["forecast"], curve["true"], "o-", label=name)
    axes.set(xlabel="Forecast P(bid true)", ylabel="Fraction of the bids that were true")
    charts.legend(axes)
    figure.suptitle(title)
