"""Holds several agents or players as one pytree, so that compiled code can pick one by index.

Agents that differ only in the values of their arrays form a group, whose arrays are stacked. A
group is traced once, however many agents it has, and new weights need no new compilation.
"""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.pytree_base import PyTree, host_only

A = TypeVar("A")  # an agent or a player
T = TypeVar("T")
Tables = Sequence[Sequence[int]]  # the slots that play together at each table


class Member(NamedTuple):
    """An agent's group, and its row in that group's stacked arrays."""

    group: int
    row: int


@dataclasses.dataclass(frozen=True, eq=False)
class Lineup(PyTree, Sequence[A | list[A]]):
    """A sequence of slots. Each holds one agent, or a pool from which each game draws one agent.

    A slot is a participant in a tournament, or an opponent's position in an environment.

    Attributes:
        groups: Each group as one agent. Its arrays are stacked, unless it has just one member.
        sizes: The number of distinct agents in each group.
        seats: The maximum number of seats that each group may take at one table (in one game).
        pools: The members that may fill each slot.
        game: The rules or the board for which the agents have been prepared.
        given: The agents as the user gave them, so that they can be prepared again for other rules.
    """

    groups: tuple[A, ...]
    sizes: tuple[int, ...]
    seats: tuple[int, ...]
    pools: tuple[tuple[Member, ...], ...]
    game: Hashable = None
    given: Sequence[Any] | None = host_only()

    @classmethod
    def of(cls, pools: Sequence[Sequence[A]], tables: Tables = (), stack: bool = True) -> Self:
        """Builds a line-up from each slot's pool of agents.

        Without `tables`, all the slots play at one table. If `stack` is false, each distinct agent
        is its own group, which avoids a copy of its arrays for every game under `vmap`.
        """
        groups: dict[Hashable, dict[Hashable, A]] = {}

        def member(agent: A) -> Member:
            identity = _identity(agent)
            group = groups.setdefault(key := structure_of(agent) if stack else identity, {})
            group.setdefault(identity, agent)
            return Member(list(groups).index(key), list(group).index(identity))

        members = tuple(tuple(map(member, pool)) for pool in pools)
        agents = [list(group.values()) for group in groups.values()]
        seated = np.array(tables or [range(len(pools))], int)

        def max_seats(group: int) -> int:
            may_fill = np.array([any(entry.group == group for entry in pool) for pool in members])
            return max(int(may_fill[seated].sum(1).max()), 1)

        return cls(
            groups=tuple(pytrees.stack(alike) if alike[1:] else alike[0] for alike in agents),
            sizes=tuple(map(len, agents)),
            seats=tuple(map(max_seats, range(len(agents)))),
            pools=members,
        )

    def __len__(self) -> int:
        return len(self.pools)

    def __getitem__(self, slot: Any) -> Any:
        if isinstance(slot, slice):
            return list(self)[slot]
        agents = [self.agent(*member) for member in self.pools[slot]]
        return agents if len(agents) > 1 else agents[0]

    def agent(self, group: int, row: ArrayLike = 0) -> A:
        is_stacked = self.sizes[group] > 1
        return pytrees.rows(self.groups[group], row) if is_stacked else self.groups[group]

    def draw(self, key: Array) -> Array | None:
        """Returns a random index [slots] into each slot's pool, or None if there are no pools."""
        sizes = list(map(len, self.pools))
        if max(sizes, default=1) == 1:
            return None
        return jax.random.randint(key, (len(sizes),), 0, jnp.array(sizes))

    def members(self, drawn: Array | None = None) -> Array:
        """Returns the group and row [2, slots] of each slot's agent, given the result of `draw`."""
        indices = [0] * len(self) if drawn is None else drawn
        members = [jnp.array(pool)[indices[slot]] for slot, pool in enumerate(self.pools)]
        return jnp.array(members, jnp.int32).reshape(-1, 2).T

    def switch(self, member: Array, apply: Callable[[int, A, Array], T]) -> T:
        """Returns `apply(group, agent, is_chosen)` for the agent at `member` [2], a group and row.

        Under `vmap` every group runs in every game, and `is_chosen` says where its result is used.
        """

        def branch(group: int) -> T:
            return apply(group, self.agent(group, member[1]), member[0] == group)

        groups = range(len(self.groups))
        return lax.switch(member[0], [functools.partial(branch, group) for group in groups])


def structure_of(agent: object) -> Hashable:
    """Returns a key that is equal for agents that can share compiled code."""
    leaves, structure = jax.tree.flatten(agent)
    return structure, *((np.shape(leaf), jnp.result_type(leaf)) for leaf in leaves)


def _identity(agent: object) -> Hashable:
    """Returns a key that is equal for agents with equal options and the same array objects."""
    leaves, structure = jax.tree.flatten(agent)
    return structure, *(leaf if isinstance(leaf, np.generic) else id(leaf) for leaf in leaves)
