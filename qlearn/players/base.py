"""What a player is."""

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
    """A player on one board.

    A subclass is a frozen dataclass, and so a pytree: its arrays are the leaves, and all else is
    static. An array that it reads in Python needs `dataclasses.field(metadata={"static": True})`.
    """

    deterministic: ClassVar[bool] = False
    sums_floats: ClassVar[bool] = True  # whether the order of a sum can change its moves

    board: Board = dataclasses.field(metadata=STATIC)

    @property
    def searches(self) -> bool:
        """Whether it looks ahead before it moves."""
        return False

    @property
    def is_slow(self) -> bool:
        """Whether it should be shown legal moves only on its own turns."""
        return self.searches

    @property
    def one_at_a_time(self) -> bool:
        """Whether a CPU should play its games in turn, as `vmap` has it think on every turn."""
        return self.is_slow

    @abc.abstractmethod
    def act(self, state: engine.State, key: Array) -> Array:
        """Returns a free line, counted from 0. It works under `jit` and `vmap`."""

    def choose(self, lines: Iterable[int] = (), seed: int = 0) -> int:
        """Returns the next line, given those drawn so far in order. All count from 1."""
        return choice_in(self, replay(self.board, check_lines(self.board, lines)), seed)

    def failure(self) -> str:
        """Says what went wrong, once the player has made an illegal move."""
        return "played an illegal action"


@dataclasses.dataclass(frozen=True, eq=False)
class Learned(Player):
    """A player that has Q-values, and draws the lowest-numbered line of the highest."""

    deterministic: ClassVar[bool] = True

    @abc.abstractmethod
    def values(self, drawn: Array) -> Array:
        """Returns Q [L] for `State.drawn`. Entries for drawn lines mean nothing."""

    @property
    def sees_score(self) -> bool:
        """Whether its values depend on the score as well as on the lines."""
        return False

    def values_at(self, drawn: Array, lead: Array) -> Array:
        """Returns the same when the mover has `lead` boxes more than the other player."""
        return self.values(drawn)

    def act(self, state: engine.State, key: Array) -> Array:
        return greedy_line(self, state.drawn, engine.lead(state))

    def move_values(self, lines: Iterable[int] = ()) -> dict[int, float]:
        """Returns Q for each free line once `lines` are drawn. All count from 1."""
        return values_in(self, replay(self.board, check_lines(self.board, lines)))

    def picture(self, lines: Iterable[int] = ()) -> Picture:
        """Returns the board after `lines` as SVG, with Q on each free line. A notebook shows it."""
        drawn = check_lines(self.board, lines)
        return Picture(svg.draw(replay(self.board, drawn), self.move_values(drawn)))


def checked(player: object) -> Player:
    if not isinstance(player, Player):
        raise InputError(f"a player is a qlearn.Player, as from make_player, not {player!r}")
    return player


def choice_in(player: Player, state: engine.State, seed: int = 0) -> int:
    """Returns the player's line, counted from 1."""
    free = np.flatnonzero(state.legal_action_mask)
    if not len(free):
        raise InputError("the game is over: every line is drawn")
    key = jax.random.fold_in(jax.random.key(as_seed(seed)), player.board.lines - len(free))
    if (action := int(_act(player, state, key))) not in free:
        raise InputError(f"the player {player.failure()}")
    return action + 1


def values_in(player: Learned, state: engine.State) -> dict[int, float]:
    """Returns Q for each free line, counted from 1."""
    values = _values(player, state).tolist()
    return {n + 1: values[n] for n in np.flatnonzero(state.legal_action_mask).tolist()}


def replay(board: Board, lines: list[int]) -> engine.State:
    """Returns the state after `lines`, counted from 1."""
    return Position(board, tuple(lines)).state()


def best_at_random(key: Array, scores: Array, legal: Array) -> Array:
    """Returns one of the legal lines of the highest score, each as likely."""
    scores = jnp.where(legal, scores, -jnp.inf)
    running = jnp.cumsum(scores == scores.max())
    return jnp.argmax(running > jax.random.randint(key, (), 0, running[-1])).astype(jnp.int32)


@jit
def _act(player: Player, state: engine.State, key: Array) -> Array:
    return as_action(player, player.act(state, key))


def greedy_line(player: Learned, drawn: Array, lead: Array) -> Array:
    free = engine.free_lines(player.board, drawn)
    return jnp.argmax(jnp.where(free, player.values_at(drawn, lead), -jnp.inf)).astype(jnp.int32)


@jit
def _values(player: Learned, state: engine.State) -> Array:
    return player.values_at(state.drawn, engine.lead(state))
