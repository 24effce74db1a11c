"""Compares the static parts of objects, which are the cache key of compiled code.

Python's `==` is too lax for a cache key. Named tuples of two different classes are equal if their
fields are, and a dataclass may leave a field out of the comparison. `jit` would then run one
object's code for the other.
"""

import dataclasses
import functools
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import jax
import numpy as np

T = TypeVar("T")


class Static(Generic[T]):
    """Wraps a `value`. Wrappers are equal only if classes and contents match at every depth."""

    def __init__(self, value: T):
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and (self.value is other.value or self._key == other._key)

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return repr(self.value)

    @functools.cached_property
    def _key(self) -> Hashable:
        return _key(self.value)


def attributes(value: Any) -> dict[str, Any]:
    """Returns an object's fields and its other attributes, except for cached properties."""
    fields, cached = _names(type(value))  # type: ignore[arg-type]
    values = {name: getattr(value, name) for name in fields if hasattr(value, name)}
    values |= getattr(value, "__dict__", {})
    return {name: item for name, item in values.items() if name not in cached}


@functools.cache
def _names(kind: type) -> tuple[list[str], set[str]]:
    """Returns the names of a class's fields, and the names of its cached properties."""
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    cached = (n for n in dir(kind) if isinstance(getattr(kind, n, None), functools.cached_property))
    return [field.name for field in fields], set(cached)


def _key(value: Any) -> Hashable:
    kind: Any = type(value)
    if kind in (int, float, bool, str, type) or value is None:
        return kind, value
    if isinstance(value, tuple | list):  # A subclass of a named tuple may have attributes too.
        return kind, _key(vars(value)) if hasattr(value, "__dict__") else (), *map(_key, value)
    if isinstance(value, dict):
        return kind, tuple(value), *map(_key, value.values())
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(_key, value))
    if isinstance(value, jax.Array | np.ndarray):
        return str(value.dtype), value.shape, np.asarray(value).tobytes()
    if hasattr(kind, "__dataclass_params__") and kind.__dataclass_params__.eq:
        return kind, _key(attributes(value))
    return kind, value if isinstance(value, Hashable) else id(value)
