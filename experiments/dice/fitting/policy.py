"""A policy network's training run, with its learning curve."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from bluffbox_common import formats
from bluffbox_common.errors import InputError
from experiments.dice.tournaments.games import Tournament
from experiments.dice_train import Config
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags.config import about, listed
from experiments.output import charts, stats, terminal, tidy
from experiments.runs import compiling, devices
from experiments.runs.chunks import Plan, curve_marks, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from ni.play.env import Env
from ni.play.registry import make_agents
from ni.selfplay import learner as learners

CURVE_POINTS, CURVE_GAMES = 12, 512
Carried = dict[str, Any]  # the learner's state, and the curve so far
MOST_NUMBERS = 2**28  # in the largest arrays of an update


def run(config: Config) -> Finished:
    config = devices.start(config, prefer_one=True)  # The rounding changes with their number.
    if config.batch_size % (config.devices or 1):
        raise InputError(f"--batch_size must be a multiple of --devices={config.devices}")
    names = listed(config.opponents)
    tables = config.tables(len(names))
    distinct = list(dict.fromkeys(tables))
    with about("opponents"):
        opponents = make_agents(
            [agent_flags.with_principles(n, config.ni_principles) for n in names]
        )
        envs = tuple(Env(rules, "round", True, opponents) for rules in distinct)
    # The curve's tournament has the opponents' memories too, and knows how many fit.
    Tournament(tables[0], ["zi", *(names or ["ei"] * (tables[0].players - 1))], 0).batch_size(
        config.batch_size
    )
    most = MOST_NUMBERS // (learners.STEPS * config.faces * (config.width + 64))
    if config.batch_size > most:
        raise InputError(f"--batch_size can be at most {most:,} at this --width")
    updates = -(-config.moves // (learners.STEPS * config.batch_size))
    if updates >= 2**31:
        raise InputError("--moves is too many updates for this --batch_size; raise the batch size")
    learner = learners.ActorCritic(
        envs=envs,
        rota=tuple(map(distinct.index, tables)),
        batch_size=config.batch_size,
        width=config.width,
        updates=updates,
        learning_rate=config.learning_rate,
        entropy=config.entropy,
        entropy_end=config.entropy_end,
    )
    return execute(config, lambda run: _work(run, config, learner, names))


def _work(run: Run, config: Config, learner: learners.ActorCritic, names: list[str]) -> Result:
    rules, per_update = learner.envs[0].rules, learners.STEPS * config.batch_size
    rivals = names or ["ei"] * (rules.players - 1)
    marks = curve_marks(learner.updates, CURVE_POINTS)

    def advance(state: Carried, start: int, stop: int) -> Carried:
        train = devices.in_step(train_policy, config.devices, compiling.SMALL_OPERATIONS)
        learned = train(state["learner"], learner, np.uint32(config.seed), start, stop)
        if devices.local(learned.forfeits):
            wins(devices.local(learned))  # A tournament can usually say who failed, and how.
            raise InputError("--opponents: one of them played an illegal action")
        return state | {"learner": learned}

    def wins(learned: learners.State) -> int:
        tournament = Tournament(
            rules,
            [learner.agent(jax.device_get(learned)), *rivals],
            config.seed,
            config.devices or 1,
            config.ni_principles,
        )
        return int(np.sum(tournament.play(range(CURVE_GAMES), CURVE_GAMES).winner == 0))

    def measure(state: Carried, done: int) -> Carried:
        learned = devices.local(state["learner"])
        if not np.isfinite(learned.loss):
            raise InputError("training diverged; lower --learning_rate")
        state["curve"][marks.index(done)] = wins(learned), learned.entropy, learned.loss
        return state

    slow = any(agent.games_at_once == 1 for agent in make_agents(names))
    plan = Plan(
        "moves", learner.updates, max((0 if slow else 2**16) // per_update, 1), per_update, marks
    )
    with compiling.blaming(agent_flags.own_code(names)):
        start = {"learner": learner.init(_keys(config.seed)[0]), "curve": np.zeros((len(marks), 3))}
    state = run_chunks(run, plan, start, advance, measure)
    if run.folder is not None:
        learner.agent(devices.local(state["learner"])).save(run.folder / formats.AGENT.file)
    won, entropy, loss = state["curve"].T
    result = {
        "moves": learner.updates * per_update,
        "tables": [dataclasses.asdict(env.rules) for env in learner.envs],
        "against": [agent_flags.public_name(name) for name in rivals],
        "games": CURVE_GAMES,
        "win_rate": won[-1] / CURVE_GAMES,
        "ci95": stats.wilson(int(won[-1]), CURVE_GAMES),
        "curve": {
            "moves": [mark * per_update for mark in marks],
            "win_rate": (won / CURVE_GAMES).tolist(),
            "entropy": entropy.tolist(),
            "loss": loss.tolist(),
        },
    }
    run.table("curve", tidy.by_row(result["curve"]))
    run.plot("learning_curve", _draw, result, width=9, height=3.8)
    return result


def _keys(seed: ArrayLike) -> jax.Array:
    """Returns the keys of the first weights and games, and of play."""
    return jax.random.split(jax.random.key(seed))


def train_policy(
    state: learners.State,
    learner: learners.ActorCritic,
    seed: ArrayLike,
    *span: int,
    axis: str | None,
) -> learners.State:
    return learner.train(state, _keys(seed)[1], span[0], span[1], axis)


def summary(result: Result) -> terminal.Summary:
    rules, rate = result["tables"][0], terminal.percent(result["win_rate"], result["ci95"])
    return [
        _title(result),
        f"It wins {rate} of {result['games']} games against {', '.join(result['against'])}, at "
        f"{dice_flags.describe_rules(rules)}. Par is {1 / len(rules['dice']):.1%}.",
    ]


def _title(result: Result) -> str:
    tables = len(result["tables"])
    title = f"A policy network after {result['moves']:,} moves"
    return f"{title} at {tables} tables" if tables > 1 else title


def _draw(figure: charts.Figure, result: Result) -> None:
    (wins, inner), curve = figure.subplots(1, 2), result["curve"]
    wins.plot(curve["moves"], 100 * np.array(curve["win_rate"]), ".-")
    wins.axhline(100 / (len(result["against"]) + 1), color="gray", linestyle="--", linewidth=1)
    wins.set(
        ylabel="Wins in %; the dashed line is par",
        ylim=(0, 103),
        title=charts.shorten(f"Against {', '.join(result['against'])}"),
    )
    inner.plot(curve["moves"], curve["entropy"], ".-", label="The policy's entropy")
    inner.plot(curve["moves"], curve["loss"], ".-", label="The critic's error")
    inner.set_ylim(bottom=0)
    charts.legend(inner)
    for axes in (wins, inner):
        axes.xaxis.set_major_formatter(lambda value, _: charts.compact(value))
        axes.set_xlabel("Moves")
    figure.suptitle(_title(result))
