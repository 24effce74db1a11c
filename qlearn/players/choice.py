"""Many players as one, so that any of them can play without a new compilation."""

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.callbacks import only_if
from bluffbox_common.integers import as_action
from bluffbox_common.pytrees import static
from qlearn.core import game
from qlearn.players.base import Player, as_pytree


@pytrees.register
@dataclasses.dataclass(frozen=True, eq=False)
class OneOf(Player):
    """Plays as the `chosen` of some `kinds`. Players of one kind differ only in their arrays."""

    sums_floats: ClassVar[bool] = True  # It may.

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

    def act(self, state: game.State, key: Array) -> Array:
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
        kinds: The players of each kind, with their arrays stacked.
        members: Each player's kind, and its row in the stack.
        is_slow: Whether any is.
    """

    kinds: tuple[Player, ...]
    members: tuple[tuple[int, int], ...] = static()
    is_slow: bool = static()

    @classmethod
    def of(cls, players: Sequence[Player]) -> Self:
        by_form: dict[Hashable, list[Player]] = {}
        members = []
        for tree in jax.device_put(list(map(as_pytree, players))):
            by_form.setdefault(form := _form(tree), []).append(tree)
            members.append((list(by_form).index(form), len(by_form[form]) - 1))
        kinds = tuple(map(pytrees.stack, by_form.values()))
        return cls(kinds, tuple(members), any(player.is_slow for player in players))

    def player(self, kind: int, row: ArrayLike) -> Player:
        return pytrees.rows(self.kinds[kind], row)

    def act(self, member: ArrayLike, state: game.State, key: Array) -> Array:
        kind, row = jnp.array(self.members)[member]
        players = tuple(self.player(n, row) for n in range(len(self.kinds)))
        return OneOf(players[0].board, players, kind).act(state, key)


def _form(tree: Player) -> Hashable:
    return jax.tree.structure(tree), *map(jax.typeof, jax.tree.leaves(tree))
