"""The settings of `boxes_train`, with their defaults filled in and their limits checked."""

import dataclasses

from bluffbox_common import backend
from bluffbox_common.errors import InputError
from bluffbox_common.memory import available
from experiments.boxes_train import Config
from experiments.flags.config import about
from experiments.runs import widening
from qlearn.core import defaults
from qlearn.core.board import Board, symmetries
from qlearn.core.notation import parse_board
from qlearn.table import layout
from qlearn.table.exploration import as_schedule

_MOST_NUMBERS = 2**28  # in a batch's largest array


def resolved(given: Config) -> Config:
    """Fills in the defaults, and refuses what this learner cannot do."""
    with about("board"):
        board = parse_board(str(given.board))
        if given.learner == "table":
            layout.check_size(board)
    rows = 2**board.lines // (1 if given.symmetries is False else len(symmetries(board)))
    table, network = defaults.for_table(board, rows), defaults.for_network(board, _model(given))
    if given.learner == "table" and given.model == "perceptron":  # as an older run's flags are read
        given = dataclasses.replace(given, model=None)
    with about("exploration"):
        schedule = as_schedule(
            table["exploration"] if given.exploration is None else given.exploration
        )
    if any(method == "epsilon_greedy" for method, _ in schedule):
        table |= defaults.EPSILON_GREEDY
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
    if given.learner == "network" and given.batch_size is None:
        size, games = widening.widened(
            own["batch_size"], own["games"], given.games, _MOST_NUMBERS // each
        )
        config = dataclasses.replace(config, games=games, batch_size=size)
    if (config.batch_size or 0) * each > _MOST_NUMBERS:
        raise InputError(f"--batch_size can be at most {_MOST_NUMBERS // each:,} here")
    steps = (config.games or 0) * board.lines // (config.batch_size or 1)
    if config.learner == "network" and steps >= 2**31:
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
    return given.model or (
        "perceptron" if sized and set(only_graph) == {None} else defaults.COMMAND_MODEL
    )


def _gigabytes(config: Config, board: Board) -> float:
    if config.learner == "table":  # Q and the visits, for each table.
        rows = 2**board.lines / (len(symmetries(board)) if config.symmetries else 1)
        return 8 * rows * board.lines * (1 + (config.update == "double")) / 1e9
    width, depth = config.width or 0, config.depth or 0
    weights = width * (width * (depth - 1) + 5 * board.lines + 300)
    if config.model == "graph":
        weights = width * (width * (17 * depth + 4) + 120)
    # The weights, their gradient, Adam's two moments, and a second copy of each during a step.
    activations = (config.batch_size or 0) * (config.backups or 0) * _units(config, board)
    return 4 * (8 * weights + activations) / 1e9


def _units(config: Config, board: Board) -> int:
    """Returns the numbers that a network works out for one position."""
    return (
        (config.width or 0) * (config.depth or 0) * (board.lines if config.model == "graph" else 1)
    )
