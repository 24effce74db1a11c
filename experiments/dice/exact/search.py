"""Bounds on an agent's exploitability, in one round between two players of any size."""

import dataclasses

import jax
import numpy as np

from bluffbox_common.errors import InputError
from bluffbox_common.memory import DEFAULT_GIGABYTES, available
from bluffbox_common.packing import with_fields
from experiments.dice.exact import responses
from experiments.dice_exploit import Config
from experiments.flags.config import about
from experiments.output import charts, terminal, tidy
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from ni.agents.base import Agent, PolicyAgent
from ni.agents.equilibrium import Equilibrium
from ni.core.rules import Rules
from ni.exact import size
from ni.grown import rounds
from ni.grown.strategy import GrownStrategy
from ni.play.asking import Asker
from ni.play.bounding import BATCH_BYTES, SHORT_LADDER, Search, history_bytes

BLOCK = 128  # questions at a time
ROUNDING = 1e-6  # An agent states its chances in float32.
PASSES = 100, 10, 1  # Their thresholds, as multiples of the last one's.
SHORT_THRESHOLD, LONG_THRESHOLD = 2.6e-4, 2e-3  # the defaults, by the length of the ladder


def run(config: Config, rules: Rules, agent: Agent, name: str) -> Finished:
    if not isinstance(agent, PolicyAgent):
        raise InputError(
            f"--method=search needs an agent that states its probabilities, and {name} does not; "
            "use --method=learned"
        )
    if _room(config, rules) <= 0:
        needed = available(config.memory) - _room(config, rules) / 1e9
        raise InputError(f"this search needs over {needed:.2g} GB of memory; raise --memory")
    with about("agent"):
        grown = _grown(config.table(2), agent)
        judged = agent if grown is None else Equilibrium(grown)
        asker = Asker.of(rules, judged, BLOCK, jax.random.key(config.seed))
    return execute(config, lambda run: _work(run, config, asker, grown, name))


def _room(config: Config, rules: Rules) -> float:
    """Returns the bytes that are left for the answers that the search holds."""
    return 1e9 * available(config.memory) - 2 * max(BATCH_BYTES, history_bytes(rules))


def _work(run: Run, config: Config, asker: Asker, grown: GrownStrategy | None, name: str) -> Result:
    rules = asker.rules
    with about("agent"):
        histories, by_seat = _searched(run, config, asker)
    if grown is not None:  # The agent raises in place of a hopeless call, and so may do better.
        by_seat[..., 1] = np.minimum(by_seat[..., 1], grown.best_responses)
    by_seat = _in_order(by_seat)
    low, high = np.maximum(by_seat.mean(1).T, 0).tolist()  # No agent's exploitability is below 0.
    result: Result = {
        "rules": {"preset": config.rules, **dataclasses.asdict(rules)},
        "agent": name,
        "best_response_bounds": dict(zip(("opening", "second"), by_seat[-1].tolist(), strict=True)),
        "bounds": [low[-1], high[-1]],
        "exploitability": low[-1],
        "curve": {"histories": histories, "low": low, "high": high},
    }
    run.table("curve", tidy.by_row(result["curve"]))
    run.plot("bounds", _draw, result)
    return result


def _grown(game: Rules, agent: Agent) -> GrownStrategy | None:
    """Returns the agent's strategy for the first round if it is grown, and so has a certificate."""
    if not isinstance(agent, Equilibrium):
        return None
    rules = size.one_round(game)
    if agent.strategy is not None or size.fits(rules, DEFAULT_GIGABYTES):
        game = rules  # Otherwise the whole game's solution is at hand, and one round's is not.
    first = rounds.first_of(game)
    strategy = with_fields(agent, fill_in=False).only_for(first).strategies(game)[first]
    if not isinstance(strategy, GrownStrategy):
        return None
    return GrownStrategy.certified(
        rules, {rules.dice: strategy.books[strategy.name_of(first) or first]}
    )


def _in_order(bounds: np.ndarray) -> np.ndarray:
    """Takes pairs [..., 2] of bounds. Those that meet may cross by their rounding, and no more."""
    if np.any(bounds[..., 0] > bounds[..., 1] + ROUNDING):
        raise AssertionError(f"a lower bound is above its upper bound: {bounds.tolist()}")
    return np.sort(bounds, -1)


def _searched(run: Run, config: Config, asker: Asker) -> tuple[list[int], np.ndarray]:
    """Returns each pass's histories, and the best bounds [pass, responder's seat, 2] so far."""
    rules = asker.rules
    default = SHORT_THRESHOLD if rules.num_bids <= SHORT_LADDER else LONG_THRESHOLD
    duels = [rounds.alone(rules, rules.dice, seat) for seat in (1, 0)]

    def advance(passes: np.ndarray, start: int, stop: int) -> np.ndarray:
        number, seat = divmod(start, 2)
        threshold = (config.threshold or default) * PASSES[number]
        search = Search(duels[seat], asker, threshold, _room(config, rules))
        passes[number, seat] = *search.bounds(), search.asked
        return passes

    plan = Plan("searches", 2 * len(PASSES), 1)
    found = run_chunks(run, plan, np.zeros((len(PASSES), 2, 3)), advance)
    low, high = np.maximum.accumulate(found[..., 0]), np.minimum.accumulate(found[..., 1])
    return found[..., 2].sum(1).astype(int).tolist(), np.stack([low, high], -1)


def summary(result: Result) -> terminal.Summary:
    named = {
        "A best response wins, opening": result["best_response_bounds"]["opening"],
        "A best response wins, second": result["best_response_bounds"]["second"],
        "Exploitability": result["bounds"],
    }
    rows = [(name, f"{low:+.4f}", f"{high:+.4f}") for name, (low, high) in named.items()]
    return [terminal.Table(responses.title(result), ("", "At least", "At most"), rows)]


def _draw(figure: charts.Figure, result: Result) -> None:
    axes, curve = figure.subplots(), result["curve"]
    axes.fill_between(curve["histories"], curve["low"], curve["high"], alpha=0.15)
    for bound, label in (("high", "At most"), ("low", "At least")):
        axes.plot(curve["histories"], curve[bound], "o-", label=label)
    axes.set(xlabel="Histories", ylabel="Exploitability", title=responses.title(result))
    axes.set_xlim(left=0)
    charts.legend(axes)
