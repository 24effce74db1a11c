"""The base classes `Player` and `Learned`, and functions that ask a player for a move or values."""

import abc
import dataclasses
from collections.abc import Iterable
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action, as_seed
from bluffbox_common.pictures import Picture
from bluffbox_common.pytree_base import PyTree
from bluffbox_common.pytrees import STATIC
from qlearn.game import engine, svg
from qlearn.game.board import Board
from qlearn.game.notation import check_lines
from qlearn.game.position import Position


@dataclasses.dataclass(frozen=True, eq=False)
class Player(PyTree, abc.ABC):
    """The base class of Dots and Boxes players. A player is made for one board.

    Write a subclass as a frozen dataclass, which makes it a pytree. Its arrays are the leaves, and
    all other fields are static. If Python code must read an array's values during tracing, declare
    that field with `dataclasses.field(metadata={"static": True})`.
    """

    deterministic: ClassVar[bool] = False
    # Whether its moves depend on floating-point sums, whose rounding varies with their order.
    sums_floats: ClassVar[bool] = True

    board: Board = dataclasses.field(metadata=STATIC)

    @property
    def searches(self) -> bool:
        """Whether the player runs a search before it moves."""
        return False

    @property
    def is_slow(self) -> bool:
        """Whether `act` is expensive.

        Under `vmap`, `act` is also called when its move is not needed. A slow player is then given
        a state with no legal moves.
        """
        return self.searches

    @property
    def one_at_a_time(self) -> bool:
        """Whether a CPU should play this player's games sequentially.

        Under `vmap`, the player's `act` would run on every turn, including the opponent's.
        """
        return self.is_slow

    @abc.abstractmethod
    def act(self, state: engine.State, key: Array) -> Array:
        """Returns a free line, counted from 0. It works under `jit` and `vmap`."""

    def choose(self, lines: Iterable[int] = (), seed: int = 0) -> int:
        """Returns the next line, given the `lines` drawn so far in order. Lines count from 1."""
        return choose_line(self, replay(self.board, check_lines(self.board, lines)), seed)

    def failure(self) -> str:
        """Returns a description of what went wrong, after the player has made an illegal move."""
        return "played an illegal action"


@dataclasses.dataclass(frozen=True, eq=False)
class Learned(Player):
    """A player that is greedy on its Q-values. Ties go to the line with the lowest number."""

    deterministic: ClassVar[bool] = True

    @abc.abstractmethod
    def values(self, drawn: Array) -> Array:
        """Returns Q [L], given `State.drawn`. Entries for drawn lines are meaningless."""

    @property
    def sees_score(self) -> bool:
        """Whether its values depend on the score as well as on the lines."""
        return False

    def values_at(self, drawn: Array, lead: Array) -> Array:
        """Returns Q [L] when the player to move has `lead` more boxes than the other player."""
        return self.values(drawn)

    def act(self, state: engine.State, key: Array) -> Array:
        return greedy_line(self, state.drawn, engine.lead(state))

    def move_values(self, lines: Iterable[int] = ()) -> dict[int, float]:
        """Returns Q for each free line after `lines` are drawn. Lines count from 1."""
        return line_values(self, replay(self.board, check_lines(self.board, lines)))

    def picture(self, lines: Iterable[int] = ()) -> Picture:
        """Returns the board after `lines` as SVG, with Q on each free line. A notebook shows it."""
        drawn = check_lines(self.board, lines)
        return Picture(svg.draw(replay(self.board, drawn), self.move_values(drawn)))


def checked_player(player: object) -> Player:
    if not isinstance(player, Player):
        raise InputError(
            f"a player must be a qlearn.Player, not {player!r}; create one with qlearn.make_player"
        )
    return player


def choose_line(player: Player, state: engine.State, seed: int = 0) -> int:
    """Returns the player's line, counted from 1."""
    free = np.flatnonzero(state.legal_action_mask)
    if not len(free):
        raise InputError("the game is over: every line is drawn")
    key = jax.random.fold_in(jax.random.key(as_seed(seed)), player.board.lines - len(free))
    if (action := int(_act(player, state, key))) not in free:
        raise InputError(f"the player {player.failure()}")
    return action + 1


def line_values(player: Learned, state: engine.State) -> dict[int, float]:
    """Returns Q for each free line, counted from 1."""
    values = _values(player, state).tolist()
    return {n + 1: values[n] for n in np.flatnonzero(state.legal_action_mask).tolist()}


def replay(board: Board, lines: list[int]) -> engine.State:
    """Returns the state after `lines`, counted from 1."""
    return Position(board, tuple(lines)).state()


def argmax_random_ties(key: Array, scores: Array, legal: Array) -> Array:
    """Returns the legal line with the highest score, and breaks ties uniformly at random."""
    scores = jnp.where(legal, scores, -jnp.inf)
    tie_count = jnp.cumsum(scores == scores.max())
    return jnp.argmax(tie_count > jax.random.randint(key, (), 0, tie_count[-1])).astype(jnp.int32)


@jit
def _act(player: Player, state: engine.State, key: Array) -> Array:
    return as_action(player, player.act(state, key))


def greedy_line(player: Learned, drawn: Array, lead: Array) -> Array:
    free = engine.free_lines(player.board, drawn)
    return jnp.argmax(jnp.where(free, player.values_at(drawn, lead), -jnp.inf)).astype(jnp.int32)


@jit
def _values(player: Learned, state: engine.State) -> Array:
    return player.values_at(state.drawn, engine.lead(state))
