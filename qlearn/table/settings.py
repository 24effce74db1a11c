"""What a table's training depends on, beside its key."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from bluffbox_common import instantiate, specs
from bluffbox_common.conditions import refuse_idle
from bluffbox_common.errors import InputError, check_number, whole_number
from bluffbox_common.pytree_base import number
from bluffbox_common.pytrees import static
from qlearn.game.board import Board
from qlearn.game.notation import as_board
from qlearn.game.options import (
    EPSILON_GREEDY,
    EVEN_BOARD,
    MAX_GAMES,
    ORDERS,
    TABLE,
    UPDATES,
    phase_of,
)
from qlearn.players.base import Player
from qlearn.players.learner import checked_opponent
from qlearn.table import layout
from qlearn.table.exploration import Rule, as_schedule
from qlearn.table.targets import Rate, Target


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The defaults are those of the method as it was described, for `2x2`.

    Attributes:
        board: The board, up to `3x3`.
        games: The length of the run, over which exploration follows its schedule.
        batch_size: The games played between updates; 1 is the sequential algorithm.
        exploration: A method, a function of a `Situation`, or pairs of those and their shares.
        update: `negamax`, `literal`, `sarsa`, `double`, or a function of a `Transition`.
        learning_rate: A number, or a function of a `Transition` and its error, which is the target
            less Q(s, a). Either gives a rate from 0 to 1.
        order: Whether a game's moves are updated in `reverse` or `forward`.
        symmetries: Whether a position's flips and turns share a row.
        opponent: A fixed player to train against, from both seats, in place of self-play. Of a
            list, one is drawn for each game.
        win_reward: With `loss_reward` and `tie_reward`, what the game's last move earns its player.
        loss_reward: By default it is minus the `win_reward`.
        k_start: Mitchell's k at the start of its phase. It grows geometrically to `k_end`.
        epsilon: ε-greedy's ε at the start of its phase. It falls linearly to `epsilon_end`.
    """

    board: Board = static(Board())
    batch_size: int = static(TABLE["batch_size"])
    exploration: str | Rule | Iterable[tuple[str | Rule, float]] = static(TABLE["exploration"])
    update: str | Target = static("negamax")
    order: str = static(TABLE["order"])
    symmetries: bool = static(TABLE["symmetries"])
    opponent: Player | Sequence[Player] | None = None
    games: int = number(TABLE["games"])
    learning_rate: float | Rate = number(TABLE["learning_rate"])
    discount: float = number(TABLE["discount"])
    box_reward: float = number(TABLE["box_reward"])
    win_reward: float = number(TABLE["win_reward"])
    loss_reward: float | None = number(None)
    tie_reward: float = number(TABLE["tie_reward"], EVEN_BOARD)
    k_start: float = number(TABLE["k_start"], phase_of("mitchell"))
    k_end: float = number(TABLE["k_end"], phase_of("mitchell"))
    epsilon: float = number(EPSILON_GREEDY["epsilon"], phase_of("epsilon_greedy"))
    epsilon_end: float = number(EPSILON_GREEDY["epsilon_end"], phase_of("epsilon_greedy"))
    fold: layout.Folding | None = dataclasses.field(init=False, repr=False)
    axis: str | None = static(None, init=False, repr=False)  # set by a command with several devices

    def game_numbers(self, table: layout.QTable) -> Array:
        """Returns those [G] of the games in the table's next batch."""
        return table.batches * self.batch_size + jnp.arange(self.batch_size)

    def share_done(self, table: layout.QTable) -> Array:
        """Returns the share of the run's games from which the table has learned."""
        return table.batches * self.batch_size / self.games

    def result_reward(self, lead: Array) -> Array:
        """Returns what a game's last move earns a player who ends with that `lead`."""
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
        if update not in UPDATES and not callable(update):
            raise InputError(
                f"update must be a function or one of {', '.join(UPDATES)}, not {self.update!r}"
            )
        if self.order not in ORDERS:
            raise InputError(f"order must be one of {', '.join(ORDERS)}, not {self.order!r}")
        vars(self).update(
            board=board,
            games=whole_number("games", self.games, 1, MAX_GAMES),
            exploration=as_schedule(self.exploration),
            update=update,
            learning_rate=rate,
            opponent=checked_opponent(board, self.opponent),
            fold=layout.folding(board) if self.symmetries else None,
        )
        refuse_idle(self)


def _imported(given: Any) -> Any:
    """Returns the function that an import path names. Any other value stays as it is."""
    is_path = isinstance(given, str) and specs.is_import_path(given)
    return instantiate.imported(given) if is_path else given
