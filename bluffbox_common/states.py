"""Packs a game's state into a few 32-bit words, and exposes its fields as properties.

XLA vectorises over games only if the batch is an array's last axis. Under `vmap`, that is true only
for scalars. So each engine keeps as much as it can in scalars, and unpacks its fields on demand.
"""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.compiling import jit
from bluffbox_common.display import Displayable
from bluffbox_common.errors import InputError
from bluffbox_common.serialization import Serializable


class PackedState(Serializable, Displayable):
    """The base of a frozen dataclass of packed words. The names in `FIELDS` are properties."""

    FIELDS: ClassVar[tuple[str, ...]]
    DERIVED: ClassVar[tuple[str, ...]]  # Fields that are computed from others, and cannot be set.
    status: Array
    terminated: Any
    just_ended: Any

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with some fields changed."""
        changed = copy.copy(self)
        for name, value in changes.items():
            if name in self.DERIVED or (not hasattr(type(self), name) and name not in vars(self)):
                names = ", ".join(field for field in self.FIELDS if field not in self.DERIVED)
                raise InputError(f"a State's {name} cannot be set; you can set only {names}")
            object.__setattr__(changed, name, value)
        return changed

    _replace = replace  # The rules can then treat a state and an observation alike.

    def _asdict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.FIELDS}

    def to_state_dict(self) -> dict[str, Any]:
        """Returns the unpacked fields, so that a saved state does not depend on the packing."""
        return pytrees.unwrap_keys(self._asdict()) | {"just_ended": self.just_ended}

    def from_state_dict(self, saved: Mapping[str, Any]) -> Self:
        """Returns a state with this one's rules or board, and the `saved` game or batch."""
        if missing := [name for name in self.FIELDS if name not in saved]:
            raise InputError(f"the saved state is from another game: it has no field {missing[0]}")
        batch, own_batch = np.shape(saved["terminated"]), self.status.shape
        blank = jax.tree.map(lambda x: np.zeros(batch + x.shape[len(own_batch) :], x.dtype), self)
        fields = {}
        for name, like in jax.eval_shape(PackedState._asdict, blank).items():
            expected = pytrees.stored_shape_dtype(like)
            if np.shape(saved[name]) != expected.shape:
                raise InputError(
                    "the saved state and the target state have different settings: the saved "
                    f"{name} has the shape {np.shape(saved[name])}, not {expected.shape}"
                )
            if name not in self.DERIVED:
                fields[name] = pytrees.wrap_keys(jnp.asarray(saved[name], expected.dtype), like)
        # If this flag was not saved, infer it: only the step that ends a game has rewards.
        just_ended = saved.get("just_ended", np.any(saved["rewards"], -1))
        return blank._replace(**fields, just_ended=just_ended)

    def __repr__(self) -> str:
        try:
            shown = self._asdict()
        except TypeError:  # Its leaves are not arrays, as after `jax.tree.map(jnp.shape, state)`.
            shown = vars(self)
        return f"State({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


@dataclasses.dataclass(frozen=True)
class Bits:
    """A field of a `PackedState`: `width` bits of its `status`, from bit `first` up.

    The bits hold the field's value minus `min_value`. If `width` is None, it is one boolean bit.
    """

    first: int
    width: int | None = None
    min_value: int = 0

    def __get__(self, state: Any, owner: type | None = None) -> Array:
        return self if state is None else _read(self, state.status)  # type: ignore[return-value]

    def __set__(self, state: Any, value: ArrayLike) -> None:
        vars(state)["status"] = _written(self, state.status, value)

    @property
    def mask(self) -> np.uint32:
        return np.uint32((1 << (self.width or 1)) - 1 << self.first)


@jit(static="field")
def _read(field: Bits, word: Array) -> Array:
    if field.width is None:
        return word & field.mask != 0
    return jnp.int32((word & field.mask) >> field.first) + field.min_value


@jit(static="field")
def _written(field: Bits, word: Array, value: Array) -> Array:
    return (
        word & ~field.mask
        | jnp.uint32(jnp.int32(value) - field.min_value) << field.first & field.mask
    )


def unpacked(getter: Callable[[Any], Array]) -> Any:
    """Makes a jitted property of a `PackedState`, for one game or a batch."""
    return property(jit(getter))


def vmap_over_games(function: Callable[[Any], Array], state: Any) -> Array:
    """Applies a function of one game to a state that may have any number of batch axes."""
    for _ in state.status.shape:
        function = jax.vmap(function)
    return function(state)


def to_words(values: Iterable[ArrayLike], width: int) -> tuple[Array, ...]:
    """Packs numbers into 32-bit words, the first number in the lowest bits.

    Each number takes `width` bits, and `width` must be a power of two.
    """
    words: list[Array] = []
    for place, value in enumerate(values):
        shifted = jnp.uint32(value) << place * width % 32
        words.append(words.pop() | shifted if place * width % 32 else shifted)
    return tuple(words)


def from_words(words: tuple[Array, ...], width: int, count: int) -> tuple[Array, ...]:
    """Undoes `to_words`, and gives each number as an int32."""
    places = (divmod(place * width, 32) for place in range(count))
    return tuple(jnp.int32(words[word] >> shift & 2**width - 1) for word, shift in places)


def as_array(words: tuple[Array, ...], width: int, count: int) -> Array:
    """Undoes `to_words`, and gives one array [..., count], vectorised along that axis.

    The array is boolean if `width` is 1, and otherwise int32.
    """
    which, shift = np.divmod(np.arange(count, dtype=np.uint32) * width, 32)
    word = words[0][..., None]
    for number, later in enumerate(words[1:], 1):
        word = jnp.where(which == number, later[..., None], word)
    if width == 1:  # A mask is cheaper than a shift that differs from one number to the next.
        return word & np.uint32(1) << shift != 0
    return jnp.int32(word >> shift & 2**width - 1)
