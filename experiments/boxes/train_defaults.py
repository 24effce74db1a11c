"""Fills in the defaults of the `boxes_train` settings, and checks their limits."""

import dataclasses
from typing import Any

from bluffbox_common import backend
from bluffbox_common.errors import InputError
from bluffbox_common.memory import available
from experiments.boxes import players
from experiments.boxes_train import BUILT_IN, Config
from experiments.flags.config import absolute, prefix_errors
from experiments.runs import devices
from qlearn.game import options
from qlearn.game.board import Board, symmetries
from qlearn.game.notation import parse_board
from qlearn.players.base import Learned
from qlearn.table import layout
from qlearn.table.exploration import as_schedule
from qlearn.table.player import TablePlayer

_MAX_ELEMENTS = 2**28  # the limit on the size of a batch's largest array
_USER_LEARNER_GAMES = 100_000


def with_defaults(requested: Config, start: Learned | None) -> Config:
    """Fills in the defaults, and rejects settings that this learner does not support."""
    if requested.learner not in (None, *BUILT_IN):
        return _for_user_learner(requested)
    if start is not None:
        requested = _with_shape_of_start(requested, start)
        requested.refuse_inactive(() if requested.resume else requested.given)
    config = _for_built_in(requested)
    if (config.batch_size or 0) % (config.devices or 1):
        raise InputError(f"--batch_size must be a multiple of --devices={config.devices}")
    return config


def _for_user_learner(config: Config) -> Config:
    if config.processes > 1:
        raise InputError("your own learner runs in one process, so remove --processes")
    with prefix_errors("board"):
        board = parse_board(str(config.board))
    return dataclasses.replace(config, board=str(board), games=config.games or _USER_LEARNER_GAMES)


def _with_shape_of_start(requested: Config, start: Learned) -> Config:
    """Copies the board and the model's shape from `start`. A flag that conflicts is an error."""
    shape: dict[str, Any] = {"board": str(start.board)}
    if isinstance(start, TablePlayer):
        shape |= {"learner": "table", "symmetries": start.fold is not None}
    else:
        # These imports are lazy, because a table does not need equinox.
        from qlearn.network.architectures import architecture_of
        from qlearn.network.player import NetworkPlayer

        assert isinstance(start, NetworkPlayer)
        shape |= {"learner": "network", **architecture_of(start.network)}
    if requested.board is not None:
        requested = dataclasses.replace(requested, board=str(players.board_of(requested.board)))
        if shape.get("model") == "graph":
            shape["board"] = requested.board
    for name, value in shape.items():
        if getattr(requested, name) not in (None, value):
            raise InputError(
                f"--{name}={getattr(requested, name)} conflicts with --start, whose run has "
                f"--{name}={value}; remove --{name}"
            )
    return dataclasses.replace(requested, start=absolute(str(requested.start)), **shape)


def _for_built_in(requested: Config) -> Config:
    with prefix_errors("board"):
        board = parse_board(str(requested.board))
        if requested.learner == "table":
            layout.check_size(board)
    if requested.learner == "network" and isinstance(requested.learning_rate, str):
        raise InputError(
            "--learning_rate must be a number for a network; only a table accepts a function"
        )
    rows = 2**board.lines // (1 if requested.symmetries is False else len(symmetries(board)))
    table = options.table_defaults(board, rows)
    network = options.network_defaults(board, requested.model or options.DEFAULT_MODEL)
    with prefix_errors("exploration"):
        schedule = as_schedule(
            table["exploration"] if requested.exploration is None else requested.exploration
        )
    if any(method == "epsilon_greedy" for method, _ in schedule):
        table |= options.EPSILON_DEFAULTS
    defaults = table if requested.learner == "table" else network
    if requested.learner == "table" and not backend.on_cpu():
        # A GPU needs large batches, but a run still needs about a hundred updates.
        gpu_batch_size = 1 << ((requested.games or defaults["games"]) // 200).bit_length()
        defaults["batch_size"] = min(max(gpu_batch_size, defaults["batch_size"]), 2**16)
    defaults["loss_reward"] = 0 - (
        defaults["win_reward"] if requested.win_reward is None else requested.win_reward
    )
    missing = {name: value for name, value in defaults.items() if getattr(requested, name) is None}
    config = dataclasses.replace(requested, board=str(board), **missing)
    elements_per_game = (config.backups or 1) * max(_activations(config, board), board.lines**2)
    if requested.learner == "network" and requested.batch_size is None:
        size, games = devices.scaled_for_gpu(
            defaults["batch_size"],
            defaults["games"],
            requested.games,
            _MAX_ELEMENTS // elements_per_game,
        )
        config = dataclasses.replace(config, games=games, batch_size=size)
    if (config.batch_size or 0) * elements_per_game > _MAX_ELEMENTS:
        raise InputError(
            f"--batch_size can be at most {_MAX_ELEMENTS // elements_per_game:,} "
            "with this board and learner"
        )
    steps = (config.games or 0) * board.lines // (config.batch_size or 1)
    if config.learner == "network" and steps >= 2**31:
        raise InputError("training would take too many steps; lower --games or raise --batch_size")
    if (needed := _gigabytes(config, board)) > (limit := available(config.memory)):
        raise InputError(
            f"this {config.learner} needs about {needed:.3g} GB of memory, but the limit is "
            f"{limit:.3g} GB; make it smaller, or raise --memory"
        )
    return config


def _gigabytes(config: Config, board: Board) -> float:
    if config.learner == "table":  # Q-values and visit counts, for each table.
        rows = 2**board.lines / (len(symmetries(board)) if config.symmetries else 1)
        return 8 * rows * board.lines * (1 + (config.update == "double")) / 1e9
    width, depth = config.width or 0, config.depth or 0
    weights = width * (width * (depth - 1) + 5 * board.lines + 300)
    if config.model == "graph":
        weights = width * (width * (17 * depth + 4) + 120)
    # The weights, their gradient, Adam's two moments, and a second copy of each during a step.
    activations = (config.batch_size or 0) * (config.backups or 0) * _activations(config, board)
    return 4 * (8 * weights + activations) / 1e9


def _activations(config: Config, board: Board) -> int:
    """Returns the number of activations that a network computes for one position."""
    return (
        (config.width or 0) * (config.depth or 0) * (board.lines if config.model == "graph" else 1)
    )
