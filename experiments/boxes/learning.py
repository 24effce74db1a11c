"""A user's `qlearn.Learner` as a run, and how its player is judged."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bluffbox_common import formats, learning, options, specs
from bluffbox_common.errors import InputError
from bluffbox_common.learning import Lesson
from bluffbox_common.pytrees import Tree
from experiments.boxes import curves, judging, players
from experiments.boxes.training import CURVE_POINTS, CURVE_POSITIONS, curve_wins
from experiments.boxes_train import Config
from experiments.flags.config import Simulation, about
from experiments.output import panels, tidy
from experiments.runs import compiling
from experiments.runs.folder import Run, execute
from experiments.runs.learning import Course, Judge, Training, learn
from experiments.runs.stored import Finished, Result
from qlearn.core.board import Board
from qlearn.core.notation import parse_board
from qlearn.play.env import Env
from qlearn.play.learning import KINDS, facts_of
from qlearn.players.base import Player
from qlearn.players.opponents import ChainsPlayer

GAMES = 100_000
_FLAGS = "board", "learner", "opponent", "opponent_simulations", "games", "judged", "tensorboard"


def run(config: Config) -> Finished:
    _check_flags(config)
    with about("board"):
        board = parse_board(str(config.board))
    names = players.pool(config.opponent) if config.opponent else []
    searches = config.opponent_simulations or 0
    pool = [players.load("opponent", name, board, searches) for name in names]
    config = dataclasses.replace(
        config,
        board=str(board),
        games=config.games or GAMES,
        opponent="+".join(map(players.anchored, names)) or None,
    )
    env = Env(board, auto_reset=True, opponents=[pool] if pool else [])
    name, moves = str(config.learner), round((config.games or 0) * _moves_in_a_game(board, pool))
    with about("learner"):
        learner = learning.make(name, KINDS, moves)
    lesson = Lesson(name, learner, env, KINDS, moves, facts_of(env, bool(pool)))
    own_code = [flag for one in names for flag in players.own_code("opponent", one)]
    training = Training(lesson, config.seed, own_code=own_code)
    shown = "+".join(map(players.public_name, names, pool))
    return execute(config, lambda run: _work(run, config, training, pool, shown))


def _check_flags(config: Config) -> None:
    shared = {field.name for field in dataclasses.fields(Simulation)}
    for field in dataclasses.fields(config):
        if field.name not in (*shared, *_FLAGS) and getattr(config, field.name) != field.default:
            raise InputError(
                f"--{field.name} is for a table or a network; your own learner takes its options "
                "after colons, as in --learner=my_module.Mine:OPTION=VALUE"
            )
    if config.processes > 1:
        raise InputError("your own learner runs in one process")
    if config.opponent is None and config.opponent_simulations is not None:
        raise InputError("--opponent_simulations needs --opponent")


def _moves_in_a_game(board: Board, pool: Sequence[Player]) -> float:
    """Against an opponent, the learner is taken to draw half of the lines."""
    return board.lines / (2 if pool else 1)


def _judge(run: Run, lesson: Lesson, pool: Sequence[Player]) -> Judge:
    board, seed = lesson.env.board, run.config.seed
    names = ["win_rate_against_chains"]
    names += ["optimal_move_rate"] if judging.can_judge(board) else []
    names += ["win_rate_against_opponent"] if pool else []

    def measure(state: Tree) -> dict[str, float]:
        player = lesson.agent(state)
        blamed = f"the player of the learner {lesson.name}"
        with compiling.blaming([blamed]):
            found = [curve_wins(player, ChainsPlayer(board), seed, blamed)]
            if judging.can_judge(board):
                found.append(judging.optimal_move_rate(player, CURVE_POSITIONS))
            if pool:
                wins = [curve_wins(player, one, seed, blamed) for one in pool]
                found.append(float(np.mean(wins)))
        return dict(zip(names, found, strict=True))

    def keep(folder: Path, state: Tree, checked: bool) -> None:
        lesson.save(folder / formats.LEARNER.file, state, checked)

    return Judge(names, measure, keep)


def _work(
    run: Run, config: Config, training: Training, pool: Sequence[Player], pool_name: str
) -> Result:
    lesson, slow = training.lesson, any(player.is_slow for player in pool)
    course = Course(
        "games",
        1 / _moves_in_a_game(lesson.env.board, pool),
        CURVE_POINTS,
        config.tensorboard,
        slow,
    )
    state, curve = learn(run, training, _judge(run, lesson, pool), course)
    result: Result = {
        "board": config.board,
        "learner": specs.Spec.parse(lesson.name, ()).label or lesson.name,
        "options": options.simple(lesson.learner),
        "games": curve["games"][-1],
        **({"opponent": pool_name} if pool else {}),
        **judging.by_stage(run, lesson.agent(state), config.judged),
        "curve": curve,
    }
    if "optimal_move_rate" in curve:
        result["optimal_move_rate"] = curve["optimal_move_rate"][-1]
        result["positions_judged"] = min(2**lesson.env.board.lines - 1, CURVE_POSITIONS)
    run.table("curve", tidy.by_row(curve))
    run.plot("learning_curve", curves.draw_panels, result, **panels.size(curve))
    return result
