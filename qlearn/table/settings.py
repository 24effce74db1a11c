"""The hyperparameters of tabular Q-learning, and their validation."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from bluffbox_common import instantiate, specs
from bluffbox_common.conditions import refuse_inactive
from bluffbox_common.errors import InputError, check_number, whole_number
from bluffbox_common.pytree_base import number
from bluffbox_common.pytrees import static
from qlearn.game.board import Board
from qlearn.game.notation import as_board
from qlearn.game.options import (
    EPSILON_DEFAULTS,
    EVEN_BOARD,
    MAX_GAMES,
    TABLE_DEFAULTS,
    UPDATE_ORDERS,
    UPDATE_RULES,
    needs_phase,
)
from qlearn.players.base import Player
from qlearn.players.learner import checked_opponent
from qlearn.table import layout
from qlearn.table.exploration import ExplorationFn, as_schedule
from qlearn.table.targets import LearningRateFn, TargetFn


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The hyperparameters of a Q-table. Their defaults are the original method's, for `2x2`.

    Attributes:
        board: The board, up to `3x3`.
        games: The number of games in the run. The exploration schedule spans these games.
        batch_size: The number of games played between updates; 1 is the sequential algorithm.
        exploration: A method's name, a function of a `Situation`, or a schedule. A schedule is a
            list of (method, share of the games) pairs. Each pair is one *phase* of training.
        update: The TD target: `negamax`, `literal`, `sarsa`, `double`, or a function of a
            `Transition`. `negamax` subtracts the next position's best value if the opponent moves
            there. `literal` adds that value, whoever moves.
        learning_rate: A number, or a function of a `Transition` and its TD error, target - Q(s, a).
            The rate must be from 0 to 1.
        discount: The discount factor, from 0 to 1.
        order: The order in which a game's moves are updated: `reverse` or `forward`.
        symmetries: Whether the reflections and rotations of a position share a row of the table.
        opponent: A fixed player to train against, from both seats, instead of self-play. Given a
            list, the learner samples one opponent for each game.
        box_reward: The reward for each box that a move completes.
        win_reward: The reward for a game's last move, if its player wins. `loss_reward` and
            `tie_reward` apply to the other results.
        loss_reward: The reward for a loss. By default it is minus `win_reward`.
        k_start: The base k of Mitchell's exploration rule, P(a) ∝ k^Q(s, a), at the start of its
            phase. k grows geometrically to `k_end`.
        epsilon: The ε of ε-greedy exploration at the start of its phase. ε falls linearly to
            `epsilon_end`.
    """

    board: Board = static(Board())
    batch_size: int = static(TABLE_DEFAULTS["batch_size"])
    exploration: str | ExplorationFn | Iterable[tuple[str | ExplorationFn, float]] = static(
        TABLE_DEFAULTS["exploration"]
    )
    update: str | TargetFn = static("negamax")
    order: str = static(TABLE_DEFAULTS["order"])
    symmetries: bool = static(TABLE_DEFAULTS["symmetries"])
    opponent: Player | Sequence[Player] | None = None
    games: int = number(TABLE_DEFAULTS["games"])
    learning_rate: float | LearningRateFn = number(TABLE_DEFAULTS["learning_rate"])
    discount: float = number(TABLE_DEFAULTS["discount"])
    box_reward: float = number(TABLE_DEFAULTS["box_reward"])
    win_reward: float = number(TABLE_DEFAULTS["win_reward"])
    loss_reward: float | None = number(None)
    tie_reward: float = number(TABLE_DEFAULTS["tie_reward"], EVEN_BOARD)
    k_start: float = number(TABLE_DEFAULTS["k_start"], needs_phase("mitchell"))
    k_end: float = number(TABLE_DEFAULTS["k_end"], needs_phase("mitchell"))
    epsilon: float = number(EPSILON_DEFAULTS["epsilon"], needs_phase("epsilon_greedy"))
    epsilon_end: float = number(EPSILON_DEFAULTS["epsilon_end"], needs_phase("epsilon_greedy"))
    fold: layout.Folding | None = dataclasses.field(init=False, repr=False)
    axis: str | None = static(None, init=False, repr=False)  # set by a command with several devices

    def game_numbers(self, table: layout.QTable) -> Array:
        """Returns the indices [G], within the run, of the games in the table's next batch."""
        return table.batches * self.batch_size + jnp.arange(self.batch_size)

    def share_done(self, table: layout.QTable) -> Array:
        """Returns the fraction of the run's games that the table has learned from."""
        return table.batches * self.batch_size / self.games

    def result_reward(self, lead: Array) -> Array:
        """Returns the win, loss or tie reward of a player who ends the game `lead` boxes ahead."""
        loss_reward = -self.win_reward if self.loss_reward is None else self.loss_reward
        decided = jnp.where(lead > 0, self.win_reward, loss_reward)
        return jnp.where(lead == 0, self.tie_reward, decided)

    def __post_init__(self) -> None:
        layout.check_size(board := as_board(self.board))
        whole_number("batch_size", self.batch_size, 1, 2**20)
        rate, update = _imported(self.learning_rate), _imported(self.update)
        if not callable(rate):
            check_number("learning_rate", rate, 0, 1)
        for name in ("discount", "epsilon", "epsilon_end"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("box_reward", "win_reward", "loss_reward", "tie_reward"):
            if name != "loss_reward" or self.loss_reward is not None:
                check_number(name, getattr(self, name), -1e6, 1e6)
        for name in ("k_start", "k_end"):
            check_number(name, getattr(self, name), 1e-30, 1e30)
        if update not in UPDATE_RULES and not callable(update):
            raise InputError(
                f"update must be a function or one of {', '.join(UPDATE_RULES)}, "
                f"not {self.update!r}"
            )
        if self.order not in UPDATE_ORDERS:
            raise InputError(f"order must be one of {', '.join(UPDATE_ORDERS)}, not {self.order!r}")
        vars(self).update(
            board=board,
            games=whole_number("games", self.games, 1, MAX_GAMES),
            exploration=as_schedule(self.exploration),
            update=update,
            learning_rate=rate,
            opponent=checked_opponent(board, self.opponent),
            fold=layout.folding(board) if self.symmetries else None,
        )
        refuse_inactive(self)


def _imported(value: Any) -> Any:
    """Returns the function that an import path names. Any other value stays as it is."""
    is_path = isinstance(value, str) and specs.is_import_path(value)
    return instantiate.import_object(value) if is_path else value
