"""Dots and Boxes as an environment for learners."""

import dataclasses
from collections.abc import Sequence
from typing import cast

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common.env import BaseEnv, EnvState
from bluffbox_common.errors import InputError
from bluffbox_common.lineup import Lineup
from bluffbox_common.pytrees import static
from qlearn.game import engine
from qlearn.game.board import Board
from qlearn.game.notation import as_board
from qlearn.play.registry import PlayerName, make_player
from qlearn.players import pools
from qlearn.players.pools import Pool

__all__ = ["Env", "EnvState"]


@dataclasses.dataclass(frozen=True, eq=False)
class Env(BaseEnv[EnvState]):
    """Dots and Boxes as an environment in the style of pgx. Player 0 moves first.

    Attributes:
        board: The board.
        reward: `game` gives 1 for a win, -1 for a loss and 0 for a tie. `box` gives 1 for each box
            won, and -1 for each box that the other player wins.
        auto_reset: Whether the step that ends a game returns the start of a new game. That state
            has the rewards and flags of the finished game.
        opponents: Empty for self-play, or a list with one entry for the learner's opponent. The
            learner's seat is then random. The entry is a player, or a list of players (a pool) from
            which one is sampled for each game.
        max_moves: The number of calls of `step` after which a game is truncated. By default there
            is no limit.
    """

    board: Board = static()
    reward: str = static("game")
    auto_reset: bool = static(False)
    opponents: Sequence[PlayerName | Sequence[PlayerName]] = ()
    max_moves: int | None = static(None)

    def __post_init__(self) -> None:
        object.__setattr__(self, "board", as_board(self.board))
        self._check(("game", "box"))
        self._line_up(self.board, self._pool_of)

    def _pool_of(self, entries: list[list[PlayerName]]) -> Pool:
        if len(entries) > 1:
            raise InputError(
                f"opponents must have one entry, not {len(entries)}; to sample from several "
                "players, make that entry a list"
            )
        return Lineup.of([[make_player(name, self.board) for name in pool] for pool in entries])

    @property
    def _pool(self) -> Pool:
        return cast(Pool, self.opponents)

    @property
    def num_players(self) -> int:
        """The number of players, which is 2."""
        return 2

    @property
    def num_actions(self) -> int:
        """The length of `legal_action_mask`."""
        return self.board.lines

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape of `observation` in one game."""
        return (self.board.lines + 2 * self.board.boxes + 1,)

    def _observation_tensor(self, game: engine.State, player: ArrayLike) -> Array:
        return engine.observation_tensor(self.board, game, player)

    @property
    def _has_expensive_opponent(self) -> bool:
        return any(player.is_slow for player in self._pool.groups)

    @property
    def _max_game_length(self) -> int:
        return self.board.lines

    def _initial_state(self, key: Array) -> EnvState:
        learner = jnp.int32(jax.random.bits(key, dtype=jnp.uint32) & 1)
        return self._as_env_state(engine.init(self.board), learner, key)

    def _initial_state_at(self, key: Array, position: engine.State) -> EnvState:
        return self._as_env_state(position, position.current_player, key)

    def _as_env_state(self, start: engine.State, learner: Array, key: Array) -> EnvState:
        return EnvState(**self._initial_fields(start, learner, key))

    def _move(self, state: EnvState, action: ArrayLike) -> tuple[EnvState, Array]:
        after = engine.step(self.board, state.game, action)
        rewards, won = after.rewards, after.scores - state.game.scores
        if self.reward == "box":
            rewards = jnp.where(after.illegal, rewards, won - won[::-1])
        return state.replace(game=after, terminated=after.terminated), rewards

    def _opponent_action(self, state: EnvState, key: Array) -> Array:
        member = 0 if state.drawn_opponents is None else state.drawn_opponents[0]
        return pools.act(self._pool, member, state.game, key)
