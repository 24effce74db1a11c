"""Many players as one, so that any of them can play without a new compilation."""

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.callbacks import only_if
from bluffbox_common.integers import as_action
from bluffbox_common.pytrees import static
from qlearn.game import engine
from qlearn.players.base import Player, as_pytree


@pytrees.register
@dataclasses.dataclass(frozen=True, eq=False)
class OneOf(Player):
    """Plays as the `chosen` of some `kinds`. Players of one kind differ only in their arrays."""

    sums_floats: ClassVar[bool] = True  # Any of its kinds may.

    kinds: tuple[Player, ...]
    chosen: ArrayLike

    @classmethod
    def of(cls, players: Sequence[Player]) -> list["OneOf"]:
        """Returns a stand-in for each of `players`. All have one structure and the same shapes."""
        trees = [jax.device_put(as_pytree(player)) for player in players]
        forms = list(map(_form, trees))
        kinds = dict(zip(forms, trees, strict=True))
        return [
            cls(
                tree.board,
                tuple((kinds | {form: tree}).values()),
                np.int32(list(kinds).index(form)),
            )
            for form, tree in zip(forms, trees, strict=True)
        ]

    @property
    def is_slow(self) -> bool:
        return any(kind.is_slow for kind in self.kinds)

    @property
    def one_at_a_time(self) -> bool:
        return any(kind.one_at_a_time for kind in self.kinds)

    def act(self, state: engine.State, key: Array) -> Array:
        def act(number: int) -> Array:
            kind = self.kinds[number]
            shown = only_if(jnp.equal(self.chosen, number), state) if kind.is_slow else state
            return as_action(kind, kind.act(shown, key))

        acts = [functools.partial(act, number) for number in range(len(self.kinds))]
        return lax.switch(self.chosen, acts)  # One choice for a batch runs one branch.


@pytrees.register
@dataclasses.dataclass(frozen=True, eq=False)
class Pool:
    """Players of whom each game of a batch may have another. Those of a kind are traced once.

    Attributes:
        kinds: The players of each kind, with their arrays stacked. A lone player is as it was.
        members: Each player's kind, and its row in the stack.
        is_slow: Whether any is.
    """

    kinds: tuple[Player, ...]
    members: tuple[tuple[int, int], ...] = static()
    is_slow: bool = static()

    @classmethod
    def of(cls, players: Sequence[Player]) -> Self:
        if len(players) == 1:
            return cls((as_pytree(players[0]),), ((0, 0),), players[0].is_slow)
        by_form: dict[Hashable, list[Player]] = {}
        members = []
        for tree in jax.device_put(list(map(as_pytree, players))):
            by_form.setdefault(form := _form(tree), []).append(tree)
            members.append((list(by_form).index(form), len(by_form[form]) - 1))
        kinds = tuple(map(pytrees.stack, by_form.values()))
        return cls(kinds, tuple(members), any(player.is_slow for player in players))

    def player(self, kind: int, row: ArrayLike) -> Player:
        return pytrees.rows(self.kinds[kind], row) if self.members[1:] else self.kinds[0]

    def players(self) -> list[Player]:
        return [self.player(*member) for member in self.members]

    def listed(self) -> list[Player | list[Player]]:
        """Returns it as an environment lists its opponents."""
        return [self.players() if self.members[1:] else self.kinds[0]]

    def draw(self, key: Array, shape: tuple[int, ...] = ()) -> Array:
        """Returns random members."""
        return jax.random.randint(key, shape, 0, len(self.members))

    def act(self, member: ArrayLike, state: engine.State, key: Array) -> Array:
        if len(self.members) == 1:
            return as_action(self.kinds[0], self.kinds[0].act(state, key))
        kind, row = jnp.array(self.members)[member]
        players = tuple(self.player(n, row) for n in range(len(self.kinds)))
        return OneOf(players[0].board, players, kind).act(state, key)

    def reply(
        self, member: ArrayLike, state: engine.State, due: Array, key: Array
    ) -> tuple[Array, Array]:
        """Returns a member's line if its turn is `due`, and whether it then forfeits.

        The line is free whatever happens, so that a learner's batch can go on. Where the turn is
        not due the member is shown no legal move, so a plain-Python one is not asked.
        """
        free, line = state.legal_action_mask, self.act(member, only_if(due, state), key)
        legal = jnp.any(free & (jnp.arange(len(free)) == line))
        return jnp.where(legal, line, jnp.argmax(free)), due & ~legal


def pool_in(env: Any) -> Pool | None:
    """Returns the opponents of a `qlearn.Env`, if it has any."""
    return env.opponents.lineup


def _form(tree: Player) -> Hashable:
    return jax.tree.structure(tree), *map(jax.typeof, jax.tree.leaves(tree))
