"""Pools of players. Each game in a batch may use a different member of the pool."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common.callbacks import clear_legal_unless
from bluffbox_common.integers import as_action
from bluffbox_common.lineup import Lineup, structure_of
from qlearn.game import engine
from qlearn.players.base import Player

Pool = Lineup[Player]  # with one slot


def sample_members(pool: Pool, key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Returns uniformly random indices into the pool."""
    return jax.random.randint(key, shape, 0, len(pool.pools[0]))


def act(pool: Pool, member: ArrayLike, state: engine.State, key: Array) -> Array:
    """Returns the line chosen by the player at index `member` in the pool."""

    def of_group(group: int, player: Player, is_chosen: Array) -> Array:
        visible = clear_legal_unless(is_chosen, state) if player.is_slow else state
        return as_action(player, player.act(visible, key))

    return pool.switch(jnp.array(pool.pools[0])[member], of_group)


def reply(
    pool: Pool, member: ArrayLike, state: engine.State, is_turn: Array, key: Array
) -> tuple[Array, Array]:
    """Returns the line of the player at index `member`, and whether that player forfeits.

    A player forfeits by choosing an illegal line. That line is replaced by a free line, so that a
    learner's batch can continue. Unless `is_turn` is true, the player is shown no legal move, so a
    plain-Python player is not called.
    """
    free, line = state.legal_action_mask, act(pool, member, clear_legal_unless(is_turn, state), key)
    legal = jnp.any(free & (jnp.arange(len(free)) == line))
    return jnp.where(legal, line, jnp.argmax(free)), is_turn & ~legal


@dataclasses.dataclass(frozen=True, eq=False)
class _PoolMember(Player):
    pool: Pool
    place: np.ndarray

    @property
    def is_slow(self) -> bool:
        return any(player.is_slow for player in self.pool.groups)

    @property
    def one_at_a_time(self) -> bool:
        return any(player.one_at_a_time for player in self.pool.groups)

    def act(self, state: engine.State, key: Array) -> Array:
        # The whole batch has the same `place`, so only one branch runs.
        return act(self.pool, self.place, state, key)


def with_shared_structure(players: Sequence[Player]) -> list[Player]:
    """Wraps each of `players` so that all have one tree structure, and share one compilation.

    Each wrapper moves as its own player does. It holds that player and one player of every other
    structure, so large tables are never stacked.
    """
    players = jax.device_put(list(players))
    structures = list(map(structure_of, players))
    by_structure = dict(zip(structures, players, strict=True))

    def wrap(player: Player, structure: object) -> Player:
        pool = Lineup.of([list((by_structure | {structure: player}).values())])
        return _PoolMember(
            player.board, pool, np.array(list(by_structure).index(structure), np.int32)
        )

    return list(map(wrap, players, structures))
