"""A learner's run at Liar's Dice: its tables and opponents, and how its agent is judged."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

import jax
import numpy as np

from bluffbox_common import formats, learning, options, specs
from bluffbox_common.errors import InputError
from bluffbox_common.learning import Lesson
from bluffbox_common.pytrees import Tree
from experiments.dice.fitting import curves
from experiments.dice.tournaments.games import Tournament
from experiments.dice_train import ACTOR_CRITIC_FLAGS, Config
from experiments.flags import agents as agent_flags
from experiments.flags.config import about, listed
from experiments.output import panels, stats, tidy
from experiments.runs import compiling, devices, widening
from experiments.runs.folder import Run, execute
from experiments.runs.learning import Course, Judge, Training, learn
from experiments.runs.stored import Finished, Result
from ni.agents.base import Agent, PolicyAgent
from ni.core.rules import Rules
from ni.exact import tree
from ni.learners.actor_critic import STEPS, ActorCritic
from ni.play.env import Env
from ni.play.learning import KINDS, facts_of
from ni.play.names import BUILT_IN
from ni.play.registry import make_agents
from ni.play.tabulate import tabulate

summary = curves.summary

CURVE_POINTS, CURVE_GAMES = 12, 512
MOST_NUMBERS = 2**28  # in the largest arrays of the actor-critic's update
MOST_SITUATIONS = 2**17  # of a hand and a history, for the exploitability at every point
Pools = list[list[str]]  # for each other seat, the opponents who may have it


def run(config: Config) -> Finished:
    given = config.given
    config = devices.start(config, prefer_one=True)  # The rounding changes with their number.
    config = widened(config, given)
    training = training_of(config)
    return execute(config, lambda run: _work(run, config, training))


def widened(config: Config, given: Collection[str]) -> Config:
    """Gives the actor-critic a GPU's defaults for those of its sizes that were not `given`."""
    learner = specs.Spec.parse(config.learner, KINDS.built_in).built_in
    # Fixed opponents may have large memories, or be asked one game at a time.
    if "batch_size" in given or learner != "actor_critic" or config.opponents:
        return config
    moves = config.moves if "moves" in given else None
    size, moves = widening.widened(Config.batch_size, Config.moves, moves, _largest_batch(config))
    return dataclasses.replace(config, batch_size=size, moves=moves)


def training_of(config: Config) -> Training:
    pools = _pools(config)
    tables, names = config.tables(len(pools)), [name for pool in pools for name in pool]
    with about("opponents"):
        full_names = [agent_flags.with_principles(name, config.ni_principles) for name in names]
        agents = dict(zip(names, make_agents(full_names), strict=True))
        seats = [[agents[name] for name in pool] for pool in pools]
        opponents = [pool if len(pool) > 1 else pool[0] for pool in seats]
        envs = {rules: Env(rules, auto_reset=True, opponents=opponents) for rules in tables}
    env, spec = envs[tables[0]], specs.Spec.parse(config.learner, KINDS.built_in)
    learner: learning.BaseLearner[Env, Agent]
    if is_actor_critic := spec.built_in == "actor_critic":
        if spec.options:
            raise InputError("--learner=actor_critic takes its options as flags, as in --width=64")
        learner = _actor_critic(config, envs, tables)
    else:
        _check_flags(config, spec.name, len(envs))
        with about("learner"):
            learner = learning.make(config.learner, KINDS, config.moves)
    lesson = Lesson(config.learner, learner, env, KINDS, config.moves, facts_of(env, bool(pools)))
    shared = (config.devices or 1) if is_actor_critic else 1
    return Training(lesson, config.seed, shared, agent_flags.own_code(names), is_actor_critic)


def _pools(config: Config) -> Pools:
    with about("opponents"):
        return [specs.pool(seat, BUILT_IN) for seat in listed(config.opponents)]


def _largest_batch(config: Config) -> int:
    return MOST_NUMBERS // (STEPS * config.faces * (config.width + 64))


def _actor_critic(config: Config, envs: dict[Rules, Env], tables: list[Rules]) -> ActorCritic:
    if config.batch_size % (config.devices or 1):
        raise InputError(f"--batch_size must be a multiple of --devices={config.devices}")
    # The curve's tournament has the opponents' memories too, and knows how many fit.
    _tournament(config, tables[0], "zi")[0].batch_size(config.batch_size)
    if config.batch_size > (most := _largest_batch(config)):
        raise InputError(f"--batch_size can be at most {most:,} at this --width")
    return ActorCritic(
        **{name: getattr(config, name) for name in ACTOR_CRITIC_FLAGS},
        updates=-(-config.moves // (STEPS * config.batch_size)),
        other_envs=tuple(envs.values())[1:],
        rota=tuple(map(list(envs).index, tables)),
    )


def _check_flags(config: Config, name: str, tables: int) -> None:
    """Refuses what is only for the actor-critic."""
    for flag in ACTOR_CRITIC_FLAGS:
        if getattr(config, flag) != getattr(Config, flag):
            raise InputError(
                f"--{flag} is for actor_critic; another learner takes its options after colons, as "
                f"in --learner={name}:OPTION=VALUE"
            )
    if tables > 1 or config.processes > 1:
        raise InputError(
            f"{name} learns at one table, in one process; only actor_critic takes more"
        )


def _rivals(config: Config, rules: Rules) -> Pools:
    """Returns those against whom the curve is measured."""
    return _pools(config) or [["ei"]] * (rules.players - 1)


def _tournament(config: Config, rules: Rules, agent: str | Agent) -> tuple[Tournament, np.ndarray]:
    """Returns the curve's tournament, and the entrants [games or 1, P] of each of its games."""
    pools = _rivals(config, rules)
    sizes, names = np.array(list(map(len, pools))), [name for pool in pools for name in pool]
    games = CURVE_GAMES if len(names) > len(pools) else 1
    draws = np.random.RandomState(0).randint(sizes, size=(games, len(pools)))
    tables = np.pad(1 + np.cumsum(sizes) - sizes + draws, ((0, 0), (1, 0)))
    tournament = Tournament(
        rules,
        [agent, *names],
        config.seed,
        config.devices or 1,
        config.ni_principles,
        "learner",
        tables.tolist() if games > 1 else (),
    )
    return tournament, tables


def _is_small(rules: Rules) -> bool:
    if rules.players != 2:
        return False
    hands = max(len(tree.hands(rules, seat)[0]) for seat in (0, 1))
    return hands << rules.num_bids <= MOST_SITUATIONS


def _judge(config: Config, training: Training) -> Judge:
    lesson, rules = training.lesson, training.lesson.env.rules
    exact = _is_small(rules) and isinstance(lesson.agent(training.start()), PolicyAgent)

    def measure(state: Tree) -> dict[str, float]:
        agent = lesson.agent(jax.device_get(state) if training.devices > 1 else state)
        tournament, tables = _tournament(config, rules, agent)
        size = min(tournament.batch_size(games=CURVE_GAMES), CURVE_GAMES)
        tables, wins = np.broadcast_to(tables, (CURVE_GAMES, rules.players)), 0
        with compiling.blaming([f"the agent of the learner {lesson.name}"]):
            for first in range(0, CURVE_GAMES, size):
                games = np.arange(first, min(first + size, CURVE_GAMES))
                own = tables[games] if tournament.tables else None
                wins += int(np.sum(tournament.play(games, size, own).winner == 0))
            found = {"win_rate": wins / CURVE_GAMES}
            return found | (
                {"exploitability": tabulate(rules, agent).exploitability} if exact else {}
            )

    def keep(folder: Path, state: Tree, checked: bool) -> None:
        if not isinstance(lesson.learner, ActorCritic):
            lesson.save(folder / formats.LEARNER.file, state, checked)

    def check(state: Tree) -> None:
        if isinstance(lesson.learner, ActorCritic) and state.forfeits:
            measure(state)  # A tournament can usually say who failed, and how.
            raise InputError("--opponents: one of them played an illegal action")

    return Judge(["win_rate", "exploitability"] if exact else ["win_rate"], measure, keep, check)


def _work(run: Run, config: Config, training: Training) -> Result:
    lesson, pools = training.lesson, _rivals(config, training.lesson.env.rules)
    opponents = make_agents([name for pool in _pools(config) for name in pool])
    slow = any(agent.games_at_once == 1 for agent in opponents)
    course = Course("moves", 1, CURVE_POINTS, config.tensorboard, slow)
    state, curve = learn(run, training, _judge(config, training), course)
    if run.folder is not None and isinstance(lesson.learner, ActorCritic):
        lesson.agent(state).save(run.folder / formats.AGENT.file)
    tables = dict.fromkeys(config.tables(len(_pools(config))))
    spec = specs.Spec.parse(config.learner, KINDS.built_in)
    result: Result = {
        "learner": spec.label or config.learner,
        "method": spec.built_in or spec.name,
        "options": {} if spec.built_in == "actor_critic" else options.simple(lesson.learner),
        "moves": curve["moves"][-1],
        "tables": list(map(dataclasses.asdict, tables)),
        "against": ["+".join(map(agent_flags.public_name, pool)) for pool in pools],
        "games": CURVE_GAMES,
        **{name: curve[name][-1] for name in ("win_rate", "exploitability") if name in curve},
        "ci95": stats.wilson(round(curve["win_rate"][-1] * CURVE_GAMES), CURVE_GAMES),
        "curve": curve,
    }
    run.table("curve", tidy.by_row(curve))
    run.plot("learning_curve", curves.draw, result, **panels.size(curve))
    return result
