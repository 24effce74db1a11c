"""Dots and Boxes as an environment for learners."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common import defaults, pytrees
from bluffbox_common.env import BaseEnv, EnvState, Opponents, draw_from
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action
from bluffbox_common.pytrees import static
from qlearn.core import game
from qlearn.core.board import Board
from qlearn.core.notation import as_board
from qlearn.play.registry import PlayerName, make_player
from qlearn.players.base import Player, as_pytree
from qlearn.players.choice import Pool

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
            random. A list in its place is a pool, from which one is drawn for each game.
        max_moves: The calls of `step` after which a game is truncated; by default it never is.
    """

    board: Board = static()
    reward: str = static("game")
    auto_reset: bool = static(False)
    opponents: dataclasses.InitVar[Sequence[PlayerName | Sequence[PlayerName]]] = ()
    max_moves: int | None = static(None)
    _filled: defaults.Filled = defaults.filled()
    _rival: Player | Pool | None = dataclasses.field(init=False, repr=False)

    def __post_init__(self, opponents: object) -> None:
        object.__setattr__(self, "board", as_board(self.board))
        self._check(("game", "box"))
        given = Opponents.of(opponents)
        if len(given) > 1:
            raise InputError(f"opponents must list one player or one pool, not {len(given)}")
        rival = given.ready if given.suit(self.board) else self._made(given)
        vars(self).update(_rival=rival, _given=tuple(given))

    def _made(self, given: Opponents) -> Player | Pool | None:
        players = [make_player(one, self.board) for pool in given.pools() for one in pool]
        if len(players) > 1:
            return Pool.of(players)
        return as_pytree(players[0]) if players else None

    def _opponents(self) -> Opponents:
        """The opponents as they were given. Inside compiled code, players stand for their names."""
        rival = self._rival
        if (given := vars(self).get("_given")) is None:
            given = [] if rival is None else [rival]
            if isinstance(rival, Pool):
                given = [[rival.player(*member) for member in rival.members]]
        return Opponents(given).readied(self.board, rival)

    @property
    def num_players(self) -> int:
        """The seats."""
        return 2

    @property
    def num_actions(self) -> int:
        """The length of `legal_action_mask`."""
        return self.board.lines

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape of `observation` in one game."""
        return (self.board.lines + 2 * self.board.boxes + 1,)

    def observe(self, state: EnvState, player: ArrayLike) -> Array:
        """Returns `qlearn.observation_tensor` of the game, as `player` sees it."""
        return game.observation_tensor(self.board, state.game, player)

    @property
    def _has_opponents(self) -> bool:
        return self._rival is not None

    @property
    def _one_at_a_time(self) -> bool:
        return self._rival is not None and self._rival.is_slow

    @property
    def _longest_game(self) -> int:
        return self.board.lines

    def _deal(self, key: Array) -> EnvState:
        learner = jnp.int32(jax.random.bits(key, dtype=jnp.uint32) & 1)
        return self._opened(game.init(self.board), learner, key)

    def _deal_at(self, key: Array, position: game.State) -> EnvState:
        return self._opened(position, position.current_player, key)

    def _opened(self, start: game.State, learner: Array, key: Array) -> EnvState:
        sizes = [len(self._rival.members)] if isinstance(self._rival, Pool) else []
        return EnvState(**self._first_fields(start, learner), drawn_opponents=draw_from(sizes, key))

    def _move(self, state: EnvState, action: ArrayLike) -> tuple[EnvState, Array]:
        after = game.step(self.board, state.game, action)
        rewards, won = after.rewards, after.scores - state.game.scores
        if self.reward == "box":
            rewards = jnp.where(after.illegal, rewards, won - won[::-1])
        return state.replace(game=after, terminated=after.terminated), rewards

    def _opponent_action(self, state: EnvState, key: Array) -> Array:
        rival = self._rival
        assert rival is not None
        if isinstance(rival, Pool):
            assert state.drawn_opponents is not None
            return rival.act(state.drawn_opponents[0], state.game, key)
        return as_action(rival, rival.act(state.game, key))


# A dataclass would take a property in its body for the argument's default.
Env.opponents = property(Env._opponents)  # type: ignore[attr-defined]  # noqa: SLF001
