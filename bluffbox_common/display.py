"""Displays a state as text or as SVG, for one game or a batch."""

import abc
from typing import Any

import jax
import numpy as np

from bluffbox_common import pictures, pytrees
from bluffbox_common.errors import InputError
from bluffbox_common.pictures import Picture

MAX_PRINTED, MAX_DRAWN = 4, 64  # how many games of a batch are shown


class Displayable(abc.ABC):
    """A base class that displays a pytree state. A subclass implements the display of one game."""

    terminated: Any

    @abc.abstractmethod
    def _text_of_one(self) -> str: ...

    @abc.abstractmethod
    def _svg_of_one(self) -> str: ...

    def to_svg(self) -> Picture:
        """Returns a picture as SVG text. A batch is drawn as a grid of its first 64 games."""
        if not self._has_values():
            raise InputError(
                "to_svg needs a state of concrete arrays; call it outside jit and vmap"
            )
        if not np.ndim(self.terminated):
            return Picture(self._svg_of_one())
        games, caption = self._first_games(MAX_DRAWN)
        return pictures.grid([game._svg_of_one() for game in games.values()], caption)  # noqa: SLF001

    def _repr_svg_(self) -> str | None:
        return str(self.to_svg()) if self._has_values() else None

    def __str__(self) -> str:
        if not self._has_values():
            return repr(self)
        if not np.ndim(self.terminated):
            return self._text_of_one()
        games, caption = self._first_games(MAX_PRINTED)
        parts = [f"Game {list(index)}\n{game}" for index, game in games.items()]
        return "\n\n".join(filter(None, [*parts, caption]))

    def _first_games(self, max_games: int) -> tuple[dict[tuple[int, ...], "Displayable"], str]:
        """Returns a batch's first games by their index, and a caption that counts the others."""
        shape, count = np.shape(self.terminated), np.size(self.terminated)
        indices = np.transpose(np.unravel_index(range(min(count, max_games)), shape)).tolist()
        games = {index: pytrees.rows(self, index) for index in map(tuple, indices)}
        return games, f"and {count - max_games:,} more" if count > max_games else ""

    def _has_values(self) -> bool:
        """Returns whether the leaves are concrete arrays, and not tracers, shapes or empty."""
        leaves = jax.tree.leaves(self)
        is_concrete = all(
            isinstance(leaf, jax.Array | np.ndarray | np.generic)
            and not isinstance(leaf, jax.core.Tracer)
            for leaf in leaves
        )
        return is_concrete and bool(leaves) and np.size(self.terminated) > 0
