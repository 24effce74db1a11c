"""What a learner of Dots and Boxes is, and what the table's and the network's have in common."""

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
from qlearn.players.base import Player, checked
from qlearn.players.pools import Pool


class Learner(BaseLearner[Any, Player]):
    """A method of learning Dots and Boxes, for `boxes_train --learner`.

    Write a frozen dataclass with `moves_per_step`, `init`, `step` and `agent`.

    Attributes:
        plays_own_games: Whether it steps the engine itself, and not the environment. It then counts
            an opponent's moves too, and stops at exactly the run's number of games.
    """

    plays_own_games: ClassVar[bool] = False

    def for_run(self, board: Board, games: int) -> Self:
        """Returns the learner for a command's `--board` and `--games`, if it has use for them."""
        return self


class QLearner(Learner, WritesOwnFiles):
    """Q-learning in batches of games, of which one `step` plays and learns from one.

    It plays its own games, and takes only the opponents from the environment that it is given.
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
        """The batches of games in the whole run."""
        return -(-self.games // self.batch_size)

    @property
    def moves_per_step(self) -> int:
        """The lines that are drawn in one batch."""
        return self.batch_size * self.board.lines

    def for_run(self, board: Board, games: int) -> Self:
        """Returns the learner with that board and that number of games."""
        return dataclasses.replace(self, board=board, games=games)  # type: ignore[type-var]

    def train(
        self,
        state: Tree,
        key: Array,
        start: int = 0,
        stop: int | None = None,
        axis: str | None = None,
    ) -> Tree:
        """Runs batches `start` to `stop`, by default all. With one key, parts add up to the whole.

        Inside `jax.shard_map`, `axis` shares the games among devices that each hold all the state.
        """
        span = jnp.int32(start), jnp.int32(self.batches if stop is None else stop)
        return with_fields(self, axis=axis)._train(state, key, *span)  # noqa: SLF001

    def write_files(self, env: Any, state: Tree, folder: Path) -> None:
        """Writes `player.npz`."""
        player: Any = self.agent(env, state)
        player.save(folder / formats.PLAYER.file)

    def _steps(self, state: Tree, key: Array, start: Array, stop: Array) -> Tree:
        def one_batch(number: Array, state: Tree) -> Tree:
            return self.step(None, state, streams.child(key, number))[0]

        return lax.fori_loop(start, stop, one_batch, state)

    _train = jit(_steps)

    def _check_forfeits(self, env: Any, forfeits: Array | None) -> None:
        """Raises if an opponent has played an illegal move in training."""
        opponents = self._opponents(env)
        if opponents and not backend.is_tracer(forfeits) and jnp.any(jnp.asarray(forfeits)):
            failures = dict.fromkeys(player.failure() for player in opponents.groups)
            raise InputError(f"in training, the opponent {' or '.join(failures)}")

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
