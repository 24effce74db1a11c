"""The `dice_train` command: builds the environments and the learner, and evaluates its agent.

A table is one choice of rules and number of players. The actor-critic can train at several tables
in one run.
"""

import dataclasses
import functools
from collections.abc import Collection

import jax
import numpy as np

from bluffbox_common import learner as learners
from bluffbox_common import options, specs
from bluffbox_common.errors import InputError
from bluffbox_common.integers import hash32
from bluffbox_common.learner import LearnerSetup
from bluffbox_common.pytrees import Tree
from experiments.dice import train_start
from experiments.dice.games import seating
from experiments.dice.games.batches import Tournament
from experiments.dice.train_start import WarmStart
from experiments.dice_train import ACTOR_CRITIC_FLAGS, Config
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags.config import prefix_errors, split_commas
from experiments.output import charts, panels, stats, terminal, tidy
from experiments.runs import compiling, devices, trust
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from experiments.runs.training import CurveLayout, Evaluator, Training, learn
from ni.agents.base import Agent, PolicyAgent
from ni.equilibrium.full_tree import tree
from ni.exploitability.tabulate import tabulate
from ni.game.rules import Rules
from ni.learners.actor_critic import UNROLL_LENGTH, ActorCritic
from ni.learners.names import LEARNERS
from ni.play import learner as stored_learners
from ni.play.env import Env
from ni.play.names import BUILT_IN
from ni.play.registry import make_agents

KINDS = stored_learners.GAME_INTERFACE._replace(built_in=LEARNERS)
CURVE_POINTS, CURVE_GAMES = 12, 512
# The limit on the size of the largest arrays in the actor-critic's update.
MAX_ARRAY_ELEMENTS = 2**28
# The curve includes the exact exploitability if there are at most this many (hand, history) pairs.
MAX_INFO_STATES = 2**17
Pools = list[list[str]]  # For each opponent's seat, the names of the agents that may sit there.


def run(config: Config) -> FinishedRun:
    given, start = config.given, train_start.load(config)
    # Like a flagfile, the stored settings may name code to import, so they need the trust check.
    with trust.reading([start.folder] if start else [], given):
        config = train_start.inherit_settings(config, start, given)
        # This check needs the learner and the rules, which are known only after inheriting.
        if start and not config.resume:
            config.refuse_inactive(given)
        # One device is preferred, because floating-point rounding depends on the number of devices.
        config = devices.start(config, prefer_one=True)
        config = scaled_for_gpu(config, {*given, *(["batch_size"] if start else [])})
        training = training_of(config, start)
    return execute(config, lambda run: _work(run, config, training, start))


def scaled_for_gpu(config: Config, given: Collection[str]) -> Config:
    """Returns `config` with the actor-critic's batch size and moves scaled up for a GPU.

    Settings that the user has `given` are not changed.
    """
    learner = specs.Spec.parse(config.learner, KINDS.built_in).built_in
    # Fixed opponents may have large memories, or may play only one game at a time.
    if "batch_size" in given or learner != "actor_critic" or config.opponents:
        return config
    moves = config.moves if "moves" in given else None
    size, moves = devices.scaled_for_gpu(
        Config.batch_size, Config.moves, moves, _largest_batch(config)
    )
    return dataclasses.replace(config, batch_size=size, moves=moves)


def training_of(config: Config, start: WarmStart | None = None) -> Training:
    earlier_moves = start.moves if start else 0
    progress = earlier_moves / (earlier_moves + config.moves)
    pools = _pools(config)
    tables, names = config.all_rules(len(pools)), [name for pool in pools for name in pool]
    with prefix_errors("opponents"):
        agents = dict(zip(names, make_agents(names), strict=True))
        seats = [[agents[name] for name in pool] for pool in pools]
        opponents = [pool if len(pool) > 1 else pool[0] for pool in seats]
        envs = {rules: Env(rules, auto_reset=True, opponents=opponents) for rules in tables}
    env, spec = envs[tables[0]], specs.Spec.parse(config.learner, KINDS.built_in)
    learner: learners.BaseLearner[Env, Agent]
    if spec.built_in == "actor_critic":
        if spec.options:
            raise InputError("--learner=actor_critic takes its options as flags, as in --width=64")
        learner = _actor_critic(config, envs, tables).for_rest_of_run(progress)
    else:
        if len(envs) > 1 or config.processes > 1:
            raise InputError(
                f"{spec.name} trains with one set of rules, one number of players and one process; "
                "only --learner=actor_critic supports several"
            )
        with prefix_errors("learner"):
            learner = learners.make(config.learner, KINDS, earlier_moves + config.moves)
    setup = LearnerSetup(
        config.learner,
        learner,
        env,
        KINDS,
        config.moves,
        stored_learners.env_metadata(env, bool(pools)),
    )
    adapt = start and functools.partial(train_start.restore_state, start, setup, progress)
    user_code = agent_flags.user_code(names)
    # A continued run needs a new seed, or it would repeat the dice of the earlier run.
    seed = hash32(config.seed, earlier_moves) if start else config.seed
    training = Training(setup, seed, config.devices or 1, user_code, adapt=adapt)
    if start:
        training.init_learner()  # This rejects a wrong --start before the run folder is made.
    return training


def _pools(config: Config) -> Pools:
    with prefix_errors("opponents"):
        return [specs.pool(seat, BUILT_IN) for seat in split_commas(config.opponents)]


def _largest_batch(config: Config) -> int:
    return MAX_ARRAY_ELEMENTS // (UNROLL_LENGTH * config.faces * (config.width + 64))


def _actor_critic(config: Config, envs: dict[Rules, Env], tables: list[Rules]) -> ActorCritic:
    if config.batch_size % (config.devices or 1):
        raise InputError(f"--batch_size must be a multiple of --devices={config.devices}")
    # The evaluation tournament has the same opponents, so it can check that their memories fit.
    _tournament(config, tables[0], "zi").batch_size(config.batch_size)
    if config.batch_size > (max_size := _largest_batch(config)):
        raise InputError(f"--batch_size can be at most {max_size:,} at this --width")
    return ActorCritic(
        **{name: getattr(config, name) for name in ACTOR_CRITIC_FLAGS},
        updates=-(-config.moves // (UNROLL_LENGTH * config.batch_size)),
        other_envs=tuple(envs.values())[1:],
        rota=tuple(map(list(envs).index, tables)),
    )


def _eval_opponents(config: Config, rules: Rules) -> Pools:
    """Returns the opponents for the learning curve: those of training, or by default `ei`."""
    return _pools(config) or [["ei"]] * (rules.players - 1)


def _tournament(config: Config, rules: Rules, agent: str | Agent) -> Tournament:
    """Returns the tournament that evaluates `agent` for the learning curve.

    If a seat has a pool of several opponents, each game's opponents are drawn in advance.
    """
    pools = _eval_opponents(config, rules)
    sizes, names = np.array(list(map(len, pools))), [name for pool in pools for name in pool]
    tables = []
    if len(names) > len(pools):
        draws = np.random.RandomState(0).randint(sizes, size=(CURVE_GAMES, len(pools)))
        tables = np.pad(1 + np.cumsum(sizes) - sizes + draws, ((0, 0), (1, 0))).tolist()
    return Tournament(rules, [agent, *names], config.seed, config.devices or 1, "learner", tables)


def _is_small(rules: Rules) -> bool:
    if rules.players != 2:
        return False
    hands = max(len(tree.hands(rules, seat)[0]) for seat in (0, 1))
    return hands << rules.num_bids <= MAX_INFO_STATES


def _judge(config: Config, training: Training) -> Evaluator:
    setup, rules = training.setup, training.setup.env.rules
    exact = _is_small(rules) and isinstance(setup.agent(training.init_learner()), PolicyAgent)

    def measure(state: Tree) -> dict[str, float]:
        agent = setup.agent(jax.device_get(state) if training.devices > 1 else state)
        tournament = _tournament(config, rules, agent)
        tables = np.array(tournament.tables) if tournament.tables else None
        size = min(tournament.batch_size(games=CURVE_GAMES), CURVE_GAMES)
        with compiling.user_code_errors(f"the agent of {name}" for name in setup.user_code):
            played = seating.play(tournament, range(CURVE_GAMES), size, tables)
            metrics = {"win_rate": float(np.mean(played.winner == 0))}
            if exact:
                metrics["exploitability"] = tabulate(rules, agent).exploitability
        return metrics

    def check(state: Tree) -> None:
        if setup.learner.saw_forfeit(state):
            measure(state)  # A tournament can usually report which opponent failed, and how.
            raise InputError("--opponents: an opponent played an illegal action")

    return Evaluator(["win_rate", "exploitability"] if exact else ["win_rate"], measure, check)


def _work(run: Run, config: Config, training: Training, start: WarmStart | None) -> Result:
    setup, pools = training.setup, _eval_opponents(config, training.setup.env.rules)
    opponents = make_agents([name for pool in _pools(config) for name in pool])
    slow = any(agent.cpu_batch_size == 1 for agent in opponents)
    chunk = 1 if slow else setup.learner.moves_per_chunk
    layout = CurveLayout("moves", 1, CURVE_POINTS, config.tensorboard, chunk)
    _, curve = learn(run, training, _judge(config, training), layout)
    run.notes += start.notes if start else []
    tables = dict.fromkeys(config.all_rules(len(_pools(config))))
    spec = setup.spec
    result: Result = {
        "learner": spec.label or config.learner,
        "method": spec.built_in or spec.name,
        "options": options.scalars(setup.learner),
        "moves": curve["moves"][-1],
        **({"moves_before": start.moves} if start else {}),
        "tables": list(map(dataclasses.asdict, tables)),
        "against": agent_flags.pool_display_names(pools),
        "games": CURVE_GAMES,
        **{name: curve[name][-1] for name in ("win_rate", "exploitability") if name in curve},
        "ci95": stats.wilson(round(curve["win_rate"][-1] * CURVE_GAMES), CURVE_GAMES),
        "curve": curve,
    }
    run.table("curve", tidy.by_row(curve))
    run.plot("learning_curve", draw, result, **panels.size(curve))
    return result


def summary(result: Result) -> terminal.Summary:
    rules, rate = result["tables"][0], terminal.percent(result["win_rate"], result["ci95"])
    parts: terminal.Summary = [
        _title(result),
        f"The agent won {rate} of {result['games']} games against {', '.join(result['against'])} "
        f"({dice_flags.describe_rules(rules)}). "
        f"Equally strong agents would each win {1 / len(rules['dice']):.1%}.",
    ]
    if "exploitability" in result:
        parts.append(
            f"Its exact exploitability in the first round is {result['exploitability']:.4f}."
        )
    if result.get("options", {}).get("trailing") and result.get("method") == "mmd":
        parts.append(
            "This is a variant of MMD: the evaluated agent is the magnet, a running average of the "
            "policy's weights. For the published method, use "
            "mmd:trailing=0:entropy=0:proximity=1."
        )
    return parts


def draw(figure: charts.Figure, result: Result) -> None:
    wins = panels.draw(figure, {"": result["curve"]})["win_rate"]
    baseline = 1 / (len(result["against"]) + 1)
    wins.axhline(baseline, color="gray", linestyle="--", linewidth=1, label="Equal strength")
    wins.set_title(charts.shorten(f"Win rate against {', '.join(result['against'])}"))
    wins.legend()
    figure.suptitle(_title(result))


def _title(result: Result) -> str:
    tables, name = len(result["tables"]), result.get("learner", "actor_critic")
    title = f"{name} after {result['moves']:,} moves"
    title += (
        f" (plus {result['moves_before']:,} in earlier runs)" if "moves_before" in result else ""
    )
    return f"{title}, over {tables} variants of the game" if tables > 1 else title
