"""What a player is."""

import abc
import dataclasses
from collections.abc import Iterable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action, as_seed
from bluffbox_common.packing import Packed
from bluffbox_common.pytrees import STATIC
from qlearn.core import game, svg
from qlearn.core.board import Board
from qlearn.core.notation import check_lines


@dataclasses.dataclass(frozen=True, eq=False)
class Player(abc.ABC):
    """A player on one board.

    A subclass is a frozen dataclass, whose arrays reach compiled code as arguments. If it is
    registered as a pytree, it can also be passed to compiled functions of your own.
    """

    deterministic: ClassVar[bool] = False
    sums_floats: ClassVar[bool] = False  # whether the order of a sum can change its moves
    rounds: ClassVar[bool] = False  # the same, under the name that it was released with

    board: Board = dataclasses.field(metadata=STATIC)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.rounds = cls.sums_floats = vars(cls).get("rounds", cls.sums_floats)

    @property
    def searches(self) -> bool:
        return False

    @property
    def is_slow(self) -> bool:
        """Whether it should be asked only on its own turns, and one game at a time."""
        return self.searches

    @abc.abstractmethod
    def act(self, state: game.State, key: Array) -> Array:
        """Returns a free line, counted from 0. It works under `jit` and `vmap`."""

    def choose(self, lines: Iterable[int] = (), seed: int = 0) -> int:
        """Returns the next line, given those drawn so far in order. All count from 1."""
        drawn = check_lines(self.board, lines)
        if len(drawn) == self.board.lines:
            raise InputError("the game is over: every line is drawn")
        key = jax.random.fold_in(jax.random.key(as_seed(seed)), len(drawn))
        line = int(_act(as_pytree(self), replay(self.board, drawn), key)) + 1
        if line in drawn or not 1 <= line <= self.board.lines:
            raise InputError(f"the player {self.failure()}")
        return line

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

    def act(self, state: game.State, key: Array) -> Array:
        return _greedy(self, state.drawn)

    def move_values(self, lines: Iterable[int] = ()) -> dict[int, float]:
        """Returns Q for each free line once `lines` are drawn. All count from 1."""
        drawn = np.array(check_lines(self.board, lines)) - 1
        values = _values(as_pytree(self), game.pack(self.board, drawn)).tolist()
        return {line + 1: value for line, value in enumerate(values) if line not in drawn}

    def picture(self, lines: Iterable[int] = ()) -> svg.Picture:
        """Returns the board after `lines` as SVG, with Q on each free line. A notebook shows it."""
        drawn = check_lines(self.board, lines)
        return svg.Picture(svg.draw(replay(self.board, drawn), self.move_values(drawn)))


@pytrees.register
@dataclasses.dataclass(frozen=True, eq=False)
class _PackedPlayer(Player):
    sums_floats: ClassVar[bool] = True  # It may, for all that is known of it.

    packed: Packed

    @property
    def is_slow(self) -> bool:
        return self.packed.unpack().is_slow

    def failure(self) -> str:
        return self.packed.unpack().failure()

    def act(self, state: game.State, key: Array) -> Array:
        player = self.packed.unpack()
        return as_action(player, player.act(state, key))


def as_pytree(player: Player) -> Player:
    """Returns a player that can be an argument of compiled code, and moves as `player` does."""
    if not isinstance(player, Player):
        raise InputError(f"a player is a qlearn.Player, as from make_player, not {player!r}")
    # A user's class may be registered, but `jit` could then mistake it for another.
    ours = type(player).__module__.startswith("qlearn.") and not jax.tree_util.all_leaves([player])
    return player if ours else _PackedPlayer(player.board, Packed.of(player))


def greedy_lines(player: Learned, positions: np.ndarray) -> np.ndarray:
    """Returns the player's line in each of `positions` [M], which are masks of one word."""
    size = min(1 << player.board.lines, 4096)  # One shape, so one compilation.
    padded = np.pad(positions.astype(np.uint32), (0, size - len(positions) % size))
    lines = [_greedy_batch(player, some) for some in padded.reshape(-1, size, 1)]
    return np.concatenate(lines)[: len(positions)]


def replay(board: Board, lines: list[int]) -> game.State:
    """Returns the state after `lines`, counted from 1."""
    actions = np.zeros(board.lines, np.int32)
    actions[: len(lines)] = np.array(lines) - 1
    return _replay(board, actions, len(lines))


def best_at_random(key: Array, scores: Array, legal: Array) -> Array:
    """Returns one of the legal lines of the highest score, each as likely."""
    scores = jnp.where(legal, scores, -jnp.inf)
    running = jnp.cumsum(scores == scores.max())
    return jnp.argmax(running > jax.random.randint(key, (), 0, running[-1])).astype(jnp.int32)


_replay = jax.jit(game.after_lines, static_argnums=0)


@jax.jit
def _act(player: Player, state: game.State, key: Array) -> Array:
    return as_action(player, player.act(state, key))


def _greedy(player: Learned, drawn: Array) -> Array:
    free = game.free_lines(player.board, drawn)
    return jnp.argmax(jnp.where(free, player.values(drawn), -jnp.inf)).astype(jnp.int32)


_greedy_batch = jax.jit(jax.vmap(_greedy, (None, 0)))


@jax.jit
def _values(player: Any, drawn: Array) -> Array:
    return (player.packed.unpack() if isinstance(player, _PackedPlayer) else player).values(drawn)
