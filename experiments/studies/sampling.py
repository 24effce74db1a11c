"""Tests how NI's rollout error falls with more rollouts, and checks the sample-size bound."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.compiling import jit
from experiments.output import charts, stats, terminal, tidy
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.stored import Result
from experiments.studies.findings import Findings, Setup, bool_verdict
from ni.game import notation
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.naive import decision
from ni.naive.agent import Naive
from ni.naive.belief import Belief
from ni.naive.evaluation import MAX_BATCH_SIZE
from ni.naive.sample_size import BOUNDS, sample_size
from ni.play.naive_intelligence import ESTIMATORS, NI, build_inner
from ni.play.seat import Seat

CHUNK = 2**14
ERROR_PERCENT, CONFIDENCE = 5, 0.95
CANDIDATE = "8x4"


def example_seat(agent: str = "ni") -> Seat:
    """Returns a `Seat` whose turn it is, in the middle of a game's first round."""
    seat = Seat(Rules.preset(), agent)
    seat.start_round([5, 5, 5, 5], "13356", opener=1)
    for player, bid in enumerate(["4x3", "5x4", "6x4"], 1):
        seat.observe(player, bid)
    return seat


def rollouts(setup: Setup) -> Findings:
    """Measures the error against the number of rollouts, and both sample-size bounds' coverage."""
    seat = example_seat(f"ni:principles={setup.ni_principles}")
    key = jax.random.key(setup.run.config.seed)
    belief, observation, _ = seat.decision()
    bid = notation.to_action(CANDIDATE, seat.rules)

    def advance(pool: np.ndarray, start: int, stop: int) -> np.ndarray:
        rewards = _rewards(
            seat.rules, seat.agent, belief, observation, bid, jax.random.fold_in(key, start)
        )
        pool[:, start * CHUNK : stop * CHUNK] = rewards
        return pool

    chunks = setup.sample_size(64, 1)
    empty = np.zeros((len(ESTIMATORS), chunks * CHUNK), np.float32)
    pool = run_chunks(setup.run, Plan("draws", chunks, 1, CHUNK), empty, advance).astype(float)
    true_value = float(pool[0].mean())

    def errors(rewards: np.ndarray, n: int) -> np.ndarray:
        return rewards[: len(rewards) // n * n].reshape(-1, n).mean(1) - true_value

    sizes = [4**n for n in range(1, 7)]
    rms = {
        name: [float(np.sqrt(np.mean(errors(rewards, n) ** 2))) for n in sizes]
        for name, rewards in zip(ESTIMATORS, pool, strict=True)
    }
    slope = np.polyfit(np.log(sizes), np.log(rms["sampled"]), 1)[0]
    verdicts = [
        bool_verdict("Error falls as 1 / sqrt(N)", abs(slope + 0.5) < 0.05, f"slope {slope:.3f}")
    ]
    for bound in BOUNDS:
        n = sample_size(true_value, ERROR_PERCENT, CONFIDENCE, bound)
        within = np.abs(errors(pool[1], n)) <= true_value * ERROR_PERCENT / 100
        interval = stats.wilson(int(within.sum()), len(within))
        coverage = terminal.percent(within.mean(), interval)
        evidence = f"{coverage} of {len(within):,} runs, each of {n:,} rollouts"
        claim = (
            f"The {bound} bound keeps the error within {ERROR_PERCENT}% in {CONFIDENCE:.0%} of runs"
        )
        verdicts.append(bool_verdict(claim, interval[1] >= CONFIDENCE, evidence))
    title = (
        f"RMS error in estimating P(NI loses no die after bidding {CANDIDATE}) = {true_value:.3f}"
    )
    data = {"value": true_value, "rollouts": sizes, "rms_error": rms}
    setup.run.table(
        "rollouts",
        (
            row
            for name, errors in rms.items()
            for row in tidy.by_row({"rollouts": sizes, "rms_error": errors}, estimator=name)
        ),
    )
    setup.run.plot("rollouts", _draw, title, data)
    rows = [
        (f"{n:,}", *(f"{rms[name][index]:.4f}" for name in rms)) for index, n in enumerate(sizes)
    ]
    return Findings([terminal.Table(title, ("Rollouts", *rms), rows)], verdicts, data)


@jit(static=("rules", "agent"))
def _rewards(
    rules: Rules, agent: NI, belief: Belief, observation: Observation, bid: int, key: Array
) -> Array:
    """Returns each estimator's rewards [2, CHUNK].

    A sampled reward is 0 or 1, which is the worst case for the variance.
    """
    naive = build_inner(agent, rules, survival=True)
    assert isinstance(naive, Naive)
    inputs = naive.build_decision(rules, belief, observation)

    def one_batch(keys: Array) -> Array:
        draws = decision.draw(inputs, keys[0], MAX_BATCH_SIZE)
        return jnp.stack(
            [
                estimator(rules, inputs, draws, keys[1], 1.0)[0][bid]
                for estimator in ESTIMATORS.values()
            ]
        )

    rewards = lax.map(one_batch, jax.random.split(key, (CHUNK // MAX_BATCH_SIZE, 2)))
    return rewards.swapaxes(0, 1).reshape(len(ESTIMATORS), CHUNK)


def _draw(figure: charts.Figure, title: str, data: Result) -> None:
    axes = figure.subplots()
    for name, errors in data["rms_error"].items():
        axes.plot(data["rollouts"], errors, "o-", label=name)
    bound = np.sqrt(data["value"] * (1 - data["value"]) / np.array(data["rollouts"]))
    axes.plot(data["rollouts"], bound, "k:", label="sqrt(p (1 - p) / N)")
    charts.log_scale(axes)
    axes.set(xlabel="Rollouts", ylabel="RMS error", title=title)
    charts.legend(axes)
