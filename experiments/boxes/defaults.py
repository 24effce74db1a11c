"""The settings of `boxes_train` that suit each board and learner."""

import dataclasses
from typing import Any

from bluffbox_common import backend
from bluffbox_common.errors import InputError
from bluffbox_common.memory import available
from experiments.boxes_train import Config
from experiments.flags.config import about
from qlearn.core.board import Board, symmetries
from qlearn.core.notation import parse_board
from qlearn.core.options import MODELS
from qlearn.table import layout
from qlearn.table.exploration import as_schedule

_MOST_NUMBERS = 2**28  # in a batch's largest array


def resolved(given: Config) -> Config:
    """Fills in the defaults, and refuses what this learner cannot do."""
    with about("board"):
        board = parse_board(str(given.board))
        if given.learner == "table":
            layout.check_size(board)
    table, network = (
        _table_defaults(board, given.symmetries),
        _network_defaults(board, _model(given)),
    )
    if given.learner == "table" and given.model == "perceptron":  # as an older run's flags are read
        given = dataclasses.replace(given, model=None)
    with about("exploration"):
        schedule = as_schedule(
            table["exploration"] if given.exploration is None else given.exploration
        )
    if any(method == "epsilon_greedy" for method, _ in schedule):
        table |= {"epsilon": 1, "epsilon_end": 0.05}
    elif given.learner == "table" and (given.epsilon, given.epsilon_end) != (None, None):
        raise InputError(
            "--epsilon and --epsilon_end need --exploration=epsilon_greedy for a table"
        )
    own, other = (table, network) if given.learner == "table" else (network, table)
    for name in (*other, "epsilon_end"):
        if name not in own and getattr(given, name) is not None:
            raise InputError(f"--{name} does not apply to --learner={given.learner}")
    if given.learner == "network" and given.update != "negamax":
        raise InputError(f"--update={given.update} is for tables; the network always uses negamax")
    if given.learner == "table" and not backend.on_cpu():
        # A GPU needs wide batches, and a run still needs about a hundred updates.
        wide = 1 << ((given.games or own["games"]) // 200).bit_length()
        own["batch_size"] = min(max(wide, own["batch_size"]), 2**16)
    missing = {name: value for name, value in own.items() if getattr(given, name) is None}
    config = dataclasses.replace(given, board=str(board), **missing)
    each = (config.backups or 1) * max(_units(config, board), board.lines**2)
    if (config.batch_size or 0) * each > _MOST_NUMBERS:
        raise InputError(f"--batch_size can be at most {_MOST_NUMBERS // each:,} here")
    if config.learner == "network" and (config.games or 0) * board.lines >= 2**31 * (
        config.batch_size or 0
    ):
        raise InputError("--games is too many steps for this --batch_size; raise the batch size")
    if (needed := _gigabytes(config, board)) > (limit := available(config.memory)):
        raise InputError(
            f"this {config.learner} needs about {needed:.3g} GB of memory, but the limit is "
            f"{limit:.3g} GB; make it smaller, or raise --memory"
        )
    return config


def _model(given: Config) -> str:
    """A --width or --depth alone sizes the perceptron, as a graph of that size is far slower."""
    sized = (given.width, given.depth) != (None, None)
    only_graph = given.win_reward, given.loss_reward, given.tie_reward, given.chain_features
    return given.model or ("perceptron" if sized and set(only_graph) == {None} else "graph")


def _gigabytes(config: Config, board: Board) -> float:
    if config.learner == "table":  # Q and the visits, for each table.
        rows = 2**board.lines / (len(symmetries(board)) if config.symmetries else 1)
        return 8 * rows * board.lines * (1 + (config.update == "double")) / 1e9
    width, depth = config.width or 0, config.depth or 0
    weights = width * (width * (depth - 1) + 5 * board.lines + 300)
    if config.model == "graph":
        weights = width * (width * (17 * depth + 4) + 120)
    # The weights, their gradient, Adam's two moments, and a second copy of each during a step.
    return (
        4
        * (8 * weights + (config.batch_size or 0) * (config.backups or 0) * _units(config, board))
        / 1e9
    )


def _units(config: Config, board: Board) -> int:
    """Returns the numbers that a network works out for one position."""
    return (
        (config.width or 0) * (config.depth or 0) * (board.lines if config.model == "graph" else 1)
    )


def _table_defaults(board: Board, folded: bool | None) -> dict[str, Any]:
    shared = {"order": "reverse", "k_start": 1, "k_end": 100, "box_reward": 1, "tie_reward": 0}
    if board == Board(2, 2):  # As the method is described.
        return shared | {
            "games": 1_000_000,
            "batch_size": 256,
            "learning_rate": 0.2,
            "discount": 0.8,
            "exploration": "schedule",
            "win_reward": 2,
            "loss_reward": -2,
            "symmetries": False,
        }
    # The game has no chance in it, so with these settings Q is exact once every move is covered.
    rows = 2**board.lines // (1 if folded is False else len(symmetries(board)))
    return shared | {
        "games": max(int(float(f"{40 * rows:.1g}")), 200_000),
        "batch_size": 1024,
        "learning_rate": 1,
        "discount": 1,
        "exploration": "least_visited",
        "win_reward": 0,
        "loss_reward": 0,
        "symmetries": True,
    }


def _network_defaults(board: Board, model: str) -> dict[str, Any]:
    # Boards that can be solved get the most games, because there the opponent is perfect.
    games = {13: 20_000, 20: 100_000, 31: 800_000}
    usual = next((n for lines, n in games.items() if board.lines <= lines), 150_000)
    return {
        "games": usual // 5 if model == "graph" else usual,
        "model": model,
        **MODELS[model],
        "chain_features": True,
        "box_reward": 1,
        "tie_reward": 0,
        "discount": 1,
        "backups": 4,
        "temperature": 0.3,
        "epsilon": 0.05,
    }
