"""The base class `Learner`, and `QLearner`, the shared part of the table and network learners."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import backend, formats, streams
from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.learner import BaseLearner, WritesOwnFiles
from bluffbox_common.lineup import Lineup
from bluffbox_common.pytree_base import with_fields
from bluffbox_common.pytrees import Tree
from qlearn.game.board import Board
from qlearn.players.base import Player, checked_player
from qlearn.players.pools import Pool


class Learner(BaseLearner[Any, Player]):
    """The base class of learning methods for Dots and Boxes, which `boxes_train --learner` runs.

    Write a subclass as a frozen dataclass with `moves_per_step`, `init`, `step` and `agent`.

    Attributes:
        plays_own_games: Whether the learner steps the game engine directly, instead of the
            environment. Such a learner also counts the opponent's moves, and stops at exactly the
            run's number of games.
    """

    plays_own_games: ClassVar[bool] = False

    def for_run(self, board: Board, games: int) -> Self:
        """Returns the learner adapted to a command's `--board` and `--games`, or else unchanged."""
        return self


class QLearner(Learner, WritesOwnFiles):
    """The base class of the Q-learners. One `step` plays one batch of games and learns from it.

    A `QLearner` steps the game engine directly. It uses the environment only for its opponents.
    """

    plays_own_games = True
    shards_games = True
    smooths_metrics = True

    board: Board
    games: int
    batch_size: int
    opponent: Player | Sequence[Player] | None

    @property
    def batches(self) -> int:
        """The number of batches in the whole run."""
        return -(-self.games // self.batch_size)

    @property
    def moves_per_step(self) -> int:
        """The number of lines drawn in one batch of games."""
        return self.batch_size * self.board.lines

    def for_run(self, board: Board, games: int) -> Self:
        """Returns a copy of the learner with the given `board` and number of `games`."""
        return dataclasses.replace(self, board=board, games=games)  # type: ignore[type-var]

    def train(
        self,
        state: Tree,
        key: Array,
        start: int = 0,
        stop: int | None = None,
        axis: str | None = None,
    ) -> Tree:
        """Trains on batches `start` to `stop`, by default all, and returns the new state.

        With the same key, training in several consecutive calls gives the same result as one call.
        Inside `jax.shard_map`, `axis` names the mesh axis across which the games are sharded. Every
        device holds the whole state.
        """
        span = jnp.int32(start), jnp.int32(self.batches if stop is None else stop)
        return with_fields(self, axis=axis)._train(state, key, *span)  # noqa: SLF001

    def write_files(self, env: Any, state: Tree, folder: Path) -> None:
        """Writes `player.npz`."""
        player: Any = self.agent(env, state)
        player.save(folder / formats.PLAYER.file)

    def _steps(self, state: Tree, key: Array, start: Array, stop: Array) -> Tree:
        def one_batch(number: Array, state: Tree) -> Tree:
            return self.step(None, state, streams.fold_in(key, number))[0]

        return lax.fori_loop(start, stop, one_batch, state)

    _train = jit(_steps)

    def _check_forfeits(self, env: Any, forfeits: Array | None) -> None:
        """Raises if an opponent has played an illegal move in training."""
        opponents = self._opponents(env)
        if opponents and not backend.is_tracer(forfeits) and jnp.any(jnp.asarray(forfeits)):
            failures = dict.fromkeys(player.failure() for player in opponents.groups)
            raise InputError(f"in training, the opponent {' or '.join(failures)}")

    def _opponents(self, env: Any = None) -> Pool | None:
        """Returns the opponents of `env`, or else the learner's own. None means self-play."""
        own_opponents = [self.opponent] if isinstance(self.opponent, Player) else self.opponent
        if env is None:
            return Lineup.of([own_opponents]) if own_opponents else None
        if env.board != self.board:
            raise InputError(
                f"the learner is for a {self.board} board, but the environment has {env.board}"
            )
        if own_opponents and env.opponents:
            raise InputError("the learner and its environment cannot both have opponents")
        return env.opponents or self._opponents()


def checked_opponent(
    board: Board, opponent: Player | Sequence[Player] | None
) -> Player | tuple[Player, ...] | None:
    """Returns the opponent, with a list converted to a tuple. Raises if a board does not match."""

    def on_board(player: Any) -> Player:
        if checked_player(player).board != board:
            raise InputError(f"the opponent is for a {player.board} board, not {board}")
        return player

    if isinstance(opponent, list | tuple):
        return tuple(map(on_board, opponent))
    return None if opponent is None else on_board(opponent)
