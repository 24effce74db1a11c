"""The learners' options, limits and defaults. It does not import JAX, so flag modules can use it.

The command `boxes_train` adapts the defaults to the board, and records the values that it chose. In
Python, a learner's defaults are the same on every board. They equal the command's defaults for
`2x2`, except that `NetworkLearner.games` is 20,000 for both models.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from bluffbox_common.conditions import Condition

if TYPE_CHECKING:
    from qlearn.game.board import Board

Defaults = dict[str, Any]  # by the name of the setting

# The settings of the original method, for 2x2.
TABLE_DEFAULTS: Defaults = {
    "games": 1_000_000,
    "batch_size": 256,
    "learning_rate": 0.2,
    "discount": 0.8,
    "exploration": "schedule",
    "order": "reverse",
    "symmetries": False,
    "box_reward": 1.0,
    "win_reward": 2.0,
    "tie_reward": 0.0,
    "k_start": 1.0,
    "k_end": 100.0,
}
EPSILON_DEFAULTS: Defaults = {"epsilon": 1.0, "epsilon_end": 0.05}

NETWORK_DEFAULTS: Defaults = {
    "batch_size": 256,
    "chain_features": True,
    "backups": 4,
    "discount": 1.0,
    "temperature": 0.3,
    "epsilon": 0.05,
    "box_reward": 1.0,
    "tie_reward": 0.0,
}
MODELS: dict[str, Defaults] = {
    "graph": {
        "width": 32,
        "depth": 6,
        "learning_rate": 0.004,
        "win_reward": 5.0,
    },
    "perceptron": {
        "width": 256,
        "depth": 3,
        "learning_rate": 1e-3,
        "win_reward": 0.0,
    },
}
DEFAULT_MODEL = "graph"


def table_defaults(board: "Board", rows: int) -> Defaults:
    """Returns the command's defaults for a table with the given number of `rows`."""
    if (board.rows, board.columns) == (2, 2):
        return dict(TABLE_DEFAULTS)
    # The game is deterministic, so with these settings Q becomes exact once every move is tried
    # often enough.
    return TABLE_DEFAULTS | {
        "games": max(int(float(f"{40 * rows:.1g}")), 200_000),
        "batch_size": 1024,
        "learning_rate": 1,
        "discount": 1,
        "exploration": "least_visited",
        "win_reward": 0,
        "symmetries": True,
    }


def network_defaults(board: "Board", model: str) -> Defaults:
    """Returns the command's defaults for a network."""
    return (
        NETWORK_DEFAULTS
        | MODELS[model]
        | {"model": model, "games": network_games(board.lines, model)}
    )


def network_games(lines: int, model: str) -> int:
    """Returns the default number of training games for a network on a board with `lines` lines.

    The number is highest for the largest boards that can be solved, because there the network is
    compared with perfect play.
    """
    games_by_max_lines = {13: 20_000, 20: 100_000, 31: 800_000}
    games = next(
        (count for max_lines, count in games_by_max_lines.items() if lines <= max_lines), 150_000
    )
    return games // 5 if model == "graph" else games


EXPLORATION_METHODS = "random", "least_visited", "mitchell", "greedy", "epsilon_greedy"
UPDATE_RULES = "negamax", "literal", "sarsa", "double"
UPDATE_ORDERS = "reverse", "forward"
MAX_GAMES = 2_000_000_000  # A table's visits are int32.

MAX_WIDTH, MAX_DEPTH = 4096, 16
DEFAULT_SIMULATIONS, MAX_SIMULATIONS = 200, 10_000


def has_phase(method: str, exploration: Any) -> bool:
    """Returns whether the `exploration` schedule, as text or as pairs, ever uses `method`."""
    if not isinstance(exploration, str):
        return isinstance(exploration, Iterable) and any(
            phase_method == method for phase_method, _ in exploration
        )
    names = (part.partition(":")[0] for part in exploration.lower().replace("-", "_").split(","))
    return any(
        name == method or (name == "schedule" and method != "epsilon_greedy")
        for name in map(str.strip, names)
    )


def needs_phase(method: str) -> Condition:
    """Returns the condition that a learner's exploration has a phase that uses `method`."""
    return Condition(
        f"{method} in the exploration", lambda learner: has_phase(method, learner.exploration)
    )


EVEN_BOARD = Condition("an even number of boxes", lambda learner: learner.board.boxes % 2 == 0)
