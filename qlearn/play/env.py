"""Dots and Boxes as an environment for learners."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common import defaults, pytrees
from bluffbox_common.env import BaseEnv, EnvState, Opponents
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action
from bluffbox_common.pytrees import static
from qlearn.core import game
from qlearn.core.board import Board
from qlearn.core.notation import as_board
from qlearn.play.registry import PlayerName, make_player
from qlearn.players.base import Player, as_pytree

__all__ = ["Env", "EnvState"]


@pytrees.register
@dataclasses.dataclass(frozen=True, eq=False)
class Env(BaseEnv[EnvState]):
    """Dots and Boxes in pgx's manner. Player 0 moves first.

    Attributes:
        board: The board.
        reward: `game` pays 1 for a win, -1 for a loss and 0 for a tie. `box` pays 1 for each box
            won, and -1 for each that the other player wins.
        auto_reset: Whether the step that ends a game returns a new one, with the old one's rewards
            and flags.
        opponents: Nobody, or one player for the seat that is not the learner's, which is drawn at
            random.
        max_moves: The calls of `step` after which a game is truncated; by default it never is.
    """

    board: Board = static()
    reward: str = static("game")
    auto_reset: bool = static(False)
    opponents: dataclasses.InitVar[Sequence[PlayerName]] = ()
    max_moves: int | None = static(None)
    _filled: defaults.Filled = defaults.filled()
    _players: tuple[Player, ...] = dataclasses.field(init=False, repr=False)

    def __post_init__(self, opponents: Sequence[PlayerName] | PlayerName) -> None:
        object.__setattr__(self, "board", as_board(self.board))
        self._check(("game", "box"))
        given = Opponents.of(opponents)
        if len(given) > 1:
            raise InputError(f"opponents must list one player, not {len(given)}")
        made = (as_pytree(make_player(one, self.board)) for one in given)
        players = given.ready if given.suit(self.board) else tuple(made)
        vars(self).update(_players=players, _given=tuple(given))

    def _opponents(self) -> Opponents:
        """Names do not pass into compiled code, so there it lists the players."""
        return Opponents(vars(self).get("_given", self._players)).readied(self.board, self._players)

    @property
    def num_players(self) -> int:
        return 2

    @property
    def num_actions(self) -> int:
        return self.board.lines

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (self.board.lines + 2 * self.board.boxes + 1,)

    def observe(self, state: EnvState, player: ArrayLike) -> Array:
        """Returns `qlearn.observation_tensor` of the game, as `player` sees it."""
        return game.observation_tensor(self.board, state.game, player)

    @property
    def _has_opponents(self) -> bool:
        return bool(self._players)

    @property
    def _one_at_a_time(self) -> bool:
        return any(player.is_slow for player in self._players)

    @property
    def _longest_game(self) -> int:
        return self.board.lines

    def _deal(self, key: Array) -> EnvState:
        learner = jnp.int32(jax.random.bits(key, dtype=jnp.uint32) & 1)
        return EnvState(**self._first_fields(game.init(self.board), learner))

    def _deal_at(self, key: Array, position: game.State) -> EnvState:
        return EnvState(**self._first_fields(position, position.current_player))

    def _move(self, state: EnvState, action: ArrayLike) -> tuple[EnvState, Array]:
        after = game.step(self.board, state.game, action)
        rewards, won = after.rewards, after.scores - state.game.scores
        if self.reward == "box":
            rewards = jnp.where(after.illegal, rewards, won - won[::-1])
        return state.replace(game=after, terminated=after.terminated), rewards

    def _opponent_action(self, state: EnvState, key: Array) -> Array:
        (opponent,) = self._players
        return as_action(opponent, opponent.act(state.game, key))


# A dataclass would take a property in its body for the argument's default.
Env.opponents = property(Env._opponents)  # type: ignore[attr-defined]  # noqa: SLF001
