"""Many players as one, so that any two of them can meet without a new compilation."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import jax
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.integers import as_action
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
        forms = [(jax.tree.structure(t), *map(jax.typeof, jax.tree.leaves(t))) for t in trees]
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
        acts = [lambda *turn, kind=kind: as_action(kind, kind.act(*turn)) for kind in self.kinds]
        return lax.switch(self.chosen, acts, state, key)  # One choice for a batch runs one branch.
