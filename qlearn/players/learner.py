"""What a learner of Dots and Boxes is, and what the table's and the network's have in common."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bluffbox_common.env import BaseEnv
from bluffbox_common.errors import InputError
from bluffbox_common.learner import BaseLearner
from bluffbox_common.lineup import Lineup
from qlearn.game.board import Board
from qlearn.players.base import Learned, Player, checked
from qlearn.players.pools import Pool


class Learner(BaseLearner[Any, Player]):
    """A method of learning Dots and Boxes, for `boxes_train --learner`.

    Write a frozen dataclass with `moves_per_step`, `init`, `step` and `agent`.
    """


class QLearner(Learner):
    """Q-learning in batches of games, of which one `step` plays and learns from one.

    It plays its own games, and takes only the opponents from the environment that it is given.
    """

    board: Board
    games: int
    batch_size: int
    opponent: Player | Sequence[Player] | None

    @property
    def batches(self) -> int:
        """The batches of games in the whole run."""
        return -(-self.games // self.batch_size)

    @property
    def moves_per_step(self) -> int:
        """The lines that are drawn in one batch."""
        return self.batch_size * self.board.lines

    def _opponents(self, env: Any = None) -> Pool | None:
        """Returns those of `env`, or else its own `opponent`. Without any it plays itself."""
        own = [self.opponent] if isinstance(self.opponent, Player) else self.opponent
        if env is None:
            return Lineup.of([own]) if own else None
        if env.board != self.board:
            raise InputError(f"the learner is for a {self.board} board, and not {env.board}")
        if own and env.opponents:
            raise InputError("the learner and its environment cannot both have opponents")
        return env.opponents or self._opponents()


def init_arguments(env: Any, key: Any, start: Learned | None) -> tuple[Any, Any, Learned | None]:
    """Sorts out `init(env, key)`, as for any learner, and `init(key, start)`, for `train`."""
    if env is None or isinstance(env, BaseEnv):
        return env, key, start
    return None, env, start if key is None else key


def checked_opponent(
    board: Board, opponent: Player | Sequence[Player] | None
) -> Player | tuple[Player, ...] | None:
    """Returns a player, or a pool as a tuple, and refuses one for another board."""

    def on_board(player: Any) -> Player:
        if checked(player).board != board:
            raise InputError(f"the opponent is for a {player.board} board, not {board}")
        return player

    if isinstance(opponent, list | tuple):
        return tuple(map(on_board, opponent))
    return None if opponent is None else on_board(opponent)


def check_forfeits(opponents: Pool | None, forfeits: Array | None) -> None:
    """Raises if an opponent has played an illegal move in training."""
    if opponents and not isinstance(forfeits, jax.core.Tracer) and jnp.any(jnp.asarray(forfeits)):
        failures = dict.fromkeys(player.failure() for player in opponents.groups)
        raise InputError(f"in training, the opponent {' or '.join(failures)}")
