"""`boxes_train`: builds a learner and its opponents, and chooses the learning curve's metrics.

A table, a network and a user's learner all run in the loop of `experiments.runs.training`.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

import qlearn
from bluffbox_common import conditions, options, specs
from bluffbox_common import learner as learners
from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.learner import LearnerSetup
from bluffbox_common.pytrees import Tree
from experiments.boxes import curves, judging, players, train_defaults, train_start
from experiments.boxes_train import Config
from experiments.flags.config import prefix_errors
from experiments.output import panels, tidy
from experiments.runs import compiling, devices
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from experiments.runs.training import CurveLayout, Evaluator, Training, learn
from qlearn.game.board import Board
from qlearn.game.notation import parse_board
from qlearn.play.env import Env
from qlearn.play.learner import GAME_INTERFACE, env_metadata
from qlearn.players.base import Player
from qlearn.players.opponents import ChainsPlayer
from qlearn.table.exploration import as_schedule

summary = curves.summary

CURVE_POINTS, CURVE_GAMES, CURVE_POSITIONS = 20, 256, 2**13
MetricFn = Callable[[Player, Tree], float]  # (the learner's player, its state) -> a metric


class PreparedRun(NamedTuple):
    """A run that is ready to start, with its flags as they will be stored."""

    config: Config
    training: Training
    opponents: list[Player]
    opponents_name: str
    start: train_start.WarmStart | None


def run(config: Config) -> FinishedRun:
    # A table is fastest on one device. A network's rounding would depend on the number of devices.
    prepared = prepare_run(devices.start(config, prefer_one=True))
    return execute(prepared.config, lambda run: _work(run, prepared))


def prepare_run(requested: Config) -> PreparedRun:
    """Fills in the defaults, loads the players that the flags name, and traces the learner."""
    start = None
    if requested.start is not None:
        start = train_start.load(requested.start)
    config = train_defaults.with_defaults(requested, start.player if start else None)
    board, names = parse_board(str(config.board)), players.pool(config.opponent or "")
    simulations = config.opponent_simulations or 0
    opponents = [players.load("opponent", name, board, simulations) for name in names]
    config = dataclasses.replace(
        config, opponent="+".join(map(players.with_absolute_paths, names)) or None
    )
    env = Env(board, auto_reset=True, opponents=[opponents] if opponents else [])

    learner = _learner(config, board, bool(opponents))
    moves = round((config.games or 0) * _moves_in_a_game(board, learner, bool(opponents)))
    setup = LearnerSetup(
        str(config.learner), learner, env, GAME_INTERFACE, moves, env_metadata(env, bool(names))
    )
    user_code = [flag for name in names for flag in players.user_code_flags("opponent", name)]
    training = Training(
        setup,
        start.seed(config.seed) if start else config.seed,
        config.devices or 1,
        [*(f"--{flag}={path}" for flag, path in _user_function_flags(config).items()), *user_code],
        init_options={"start": start.player} if start else {},
        adapt=functools.partial(start.with_visits, config.games or 0) if start else None,
    )
    display_names = (
        players.public_name(*pair, names) for pair in zip(names, opponents, strict=True)
    )
    return PreparedRun(config, training, opponents, "+".join(display_names), start)


def _learner(config: Config, board: Board, has_opponent: bool) -> qlearn.Learner:
    if kind := GAME_INTERFACE.built_in.get(str(config.learner)):  # A built-in's options are flags.
        names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
        names -= {"opponent"}
        # A stored run has a value for every flag, even for those that have no effect.
        names -= conditions.inactive_options(config).keys()
        values = {n: value for n in names if (value := getattr(config, n, None)) is not None}
        # Only these flags can cause an error here, because the others have been checked.
        with prefix_errors(*_user_function_flags(config) or ["model"]):
            return kind(**values)
    moves = round((config.games or 0) * board.lines / (2 if has_opponent else 1))
    with prefix_errors("learner"):
        learner: Any = learners.make(str(config.learner), GAME_INTERFACE, moves)
    return learner.for_run(board, config.games)


def _moves_in_a_game(board: Board, learner: qlearn.Learner, has_opponent: bool) -> float:
    """Returns the learner's moves per game. An opponent makes about half of all the moves."""
    return board.lines / (2 if has_opponent and not learner.plays_own_games else 1)


def _user_function_flags(config: Config) -> dict[str, str]:
    """Returns the flags that name a user's function, which may fail to compile."""
    values = {
        flag: str(getattr(config, flag)) for flag in ("update", "learning_rate", "exploration")
    }
    return {
        flag: value
        for flag, value in values.items()
        if any(specs.is_import_path(part.strip()) for part in re.split("[:,]", value))
    }


def _work(run: Run, prepared: PreparedRun) -> Result:
    config, setup, metric_fns = prepared.config, prepared.training.setup, _metric_fns(prepared)
    user_code = [f"the player of {name}" for name in setup.user_code]

    def measure(state: Tree) -> dict[str, float]:
        player = setup.agent(state)
        with compiling.user_code_errors(user_code):
            return {name: float(metric_fn(player, state)) for name, metric_fn in metric_fns.items()}

    state, curve = learn(
        run, prepared.training, Evaluator(list(metric_fns), measure), _layout(prepared)
    )
    player = setup.agent(state)
    result: Result = {
        "board": config.board,
        "learner": setup.spec.label or setup.name,
        "options": options.scalars(setup.learner),
        "games": curve["games"][-1],
        **({"opponent": prepared.opponents_name} if prepared.opponents else {}),
        **{name: curve[name][-1] for name in ("state_coverage", "loss") if name in curve},
    }
    run.notes += prepared.start.notes if prepared.start else []
    with compiling.user_code_errors(user_code):
        result |= judging.optimality_metrics(player)
    result |= {**judging.by_stage(run, player, config.judged), "curve": curve}
    run.table("curve", tidy.by_row(curve))
    if curves.fits_two_panels(curve):
        phases = as_schedule(config.exploration) if config.exploration else ()
        run.plot("learning_curve", curves.draw, result, phases, width=9, height=3.8)
    else:
        run.plot("learning_curve", curves.draw_panels, result, **panels.size(curve))
    return result


def _layout(prepared: PreparedRun) -> CurveLayout:
    config, setup = prepared.config, prepared.training.setup
    learner = cast(qlearn.Learner, setup.learner)
    games_per_move = 1 / _moves_in_a_game(setup.env.board, learner, bool(prepared.opponents))
    chunk = learner.moves_per_chunk
    if prepared.opponents:
        chunk = 1 if any(opponent.is_slow for opponent in prepared.opponents) else chunk // 16
    max_games = config.games if learner.plays_own_games else None
    return CurveLayout("games", games_per_move, CURVE_POINTS, config.tensorboard, chunk, max_games)


def _metric_fns(prepared: PreparedRun) -> dict[str, MetricFn]:
    """Returns the curve's metrics by name, other than those that the learner reports itself."""
    setup, seed = prepared.training.setup, prepared.config.seed
    board, metric_fns = setup.env.board, dict[str, MetricFn]()

    def wins_against(opponents: Sequence[Player]) -> MetricFn:
        name = f"the player of the learner {setup.name}"
        return lambda player, _: fmean(
            _win_rate(player, opponent, seed, name) for opponent in opponents
        )

    if prepared.config.learner == "table":
        metric_fns["optimal_move_rate"] = lambda p, _: judging.optimal_move_rate(
            p, judging.MAX_JUDGED_POSITIONS
        )
        metric_fns["state_coverage"] = lambda _, table: _coverage(table.visits)
        if 2**board.lines <= judging.MAX_JUDGED_POSITIONS:
            margins = functools.lru_cache(1)(judging.worst_case_margins)
            metric_fns["worst_case_first"] = lambda player, _: margins(player)[0]
            metric_fns["worst_case_second"] = lambda player, _: margins(player)[1]
    else:
        metric_fns["win_rate_against_chains"] = wins_against([ChainsPlayer(board)])
        if judging.can_judge(board):
            metric_fns["optimal_move_rate"] = lambda p, _: judging.optimal_move_rate(
                p, CURVE_POSITIONS
            )
    if prepared.opponents:
        metric_fns["win_rate_against_opponent"] = wins_against(prepared.opponents)
    return metric_fns


def _win_rate(player: Player, opponent: Player, seed: int, name: str) -> float:
    """Returns the win rate of `player` in CURVE_GAMES games. `name` is for error messages."""
    games, key = np.arange(CURVE_GAMES), jax.random.split(jax.random.key(seed), 3)[2]
    ends, _ = qlearn.play_games(player, opponent, key, games)
    if len(forfeits := np.flatnonzero(ends.illegal)):
        if ends.current_player[forfeits[0]] == forfeits[0] % 2:
            raise InputError(f"{name} {player.failure()}")
        raise InputError(f"the opponent {opponent.failure()}")
    return float(np.mean(np.asarray(ends.rewards)[games, games % 2] > 0))


def _coverage(visits: jax.Array) -> float:
    """Returns the fraction of a table's rows that were visited, not counting the full board."""
    return int(_visited_rows(visits)) / (visits.shape[-2] - 1)


@jit
def _visited_rows(visits: jax.Array) -> jax.Array:
    return jnp.sum(visits.max(-1).reshape(-1, visits.shape[-2]).max(0) > 0)
