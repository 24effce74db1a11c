"""Bounds on an agent's exploitability, in one round between two players of any size."""

import dataclasses

import jax
import numpy as np

from bluffbox_common.errors import InputError
from experiments.dice.exact import responses
from experiments.dice_exploit import Config
from experiments.flags.config import about
from experiments.output import charts, terminal, tidy
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from ni.agents import endgames
from ni.agents.base import Agent, PolicyAgent
from ni.agents.equilibrium import Equilibrium
from ni.agents.packing import pack
from ni.core.rules import Rules
from ni.exact import size
from ni.grown import rounds
from ni.grown.strategy import GrownStrategy
from ni.play.asking import Asker
from ni.play.bounding import SHORT_LADDER, Search

BLOCK = 128  # questions at a time
PASSES = 100, 10, 1  # Their thresholds, as multiples of the last one's.
SHORT_THRESHOLD, LONG_THRESHOLD = 2.6e-4, 2e-3  # the defaults, by the length of the ladder


def run(config: Config, rules: Rules, agent: Agent, name: str) -> Finished:
    if not isinstance(agent, PolicyAgent):
        raise InputError(
            f"--method=search needs an agent that states its probabilities, and {name} does not; "
            "use --method=learned"
        )
    return execute(config, lambda run: _work(run, config, rules, agent, name))


def _work(run: Run, config: Config, rules: Rules, agent: Agent, name: str) -> Result:
    with about("agent"):
        stored = _grown(config.table(2), agent)
        if stored is None:
            histories, by_seat = _searched(run, config, rules, agent)
        else:
            histories, by_seat = [0], np.reshape(stored.best_responses, (1, 2, 1)).repeat(2, 2)
    low, high = by_seat.mean(1).T.tolist()
    result: Result = {
        "rules": {"preset": config.rules, **dataclasses.asdict(rules)},
        "agent": name,
        "best_response_bounds": dict(zip(("opening", "second"), by_seat[-1].tolist(), strict=True)),
        "bounds": [low[-1], high[-1]],
        "exploitability": low[-1],
        "curve": {"histories": histories, "low": low, "high": high},
    }
    run.table("curve", tidy.by_row(result["curve"]))
    if stored is None:
        run.plot("bounds", _draw, result)
    return result


def _grown(game: Rules, agent: Agent) -> GrownStrategy | None:
    """Returns the agent's strategy for the first round if it is grown, and so needs no search."""
    if not isinstance(agent, Equilibrium):
        return None
    dice, strategy = (game.dice[0], game.dice[1]), agent.saved
    if strategy is None or dice not in endgames.covered(strategy, game):
        strategy = endgames.chosen(game, sum(dice), strategy)[dice]
    if not isinstance(strategy, GrownStrategy):
        return None
    return GrownStrategy.certified(size.one_round(game), {dice: strategy.books[dice]})


def _searched(run: Run, config: Config, rules: Rules, agent: Agent) -> tuple[list[int], np.ndarray]:
    """Returns each pass's histories, and the best bounds [pass, responder's seat, 2] so far."""
    default = SHORT_THRESHOLD if rules.num_bids <= SHORT_LADDER else LONG_THRESHOLD
    asker = Asker(rules, jax.device_put(pack(rules, agent)), BLOCK, jax.random.key(0))
    duels = [rounds.alone(rules, (rules.dice[0], rules.dice[1]), seat) for seat in (1, 0)]

    def advance(passes: np.ndarray, start: int, stop: int) -> np.ndarray:
        number, seat = divmod(start, 2)
        search = Search(duels[seat], asker, (config.threshold or default) * PASSES[number])
        passes[number, seat] = *search.bounds(), search.asked
        return passes

    plan = Plan("searches", 2 * len(PASSES), 1)
    found = run_chunks(run, plan, np.zeros((len(PASSES), 2, 3)), advance)
    low, high = np.maximum.accumulate(found[..., 0]), np.minimum.accumulate(found[..., 1])
    return found[..., 2].sum(1).astype(int).tolist(), np.stack([low, np.maximum(low, high)], -1)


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
