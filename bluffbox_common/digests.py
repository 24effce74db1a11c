"""Hashes the data in a user's object, so that a run can tell whether its weights changed."""

import collections
import functools
import hashlib
import inspect
from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from types import CellType, MemberDescriptorType, ModuleType

import jax
import numpy as np

from bluffbox_common import pytrees

MAX_DEPTH = 12  # the maximum depth of nesting


def of(value: object, modules: Iterable[ModuleType] = ()) -> str:
    """Returns a SHA-256 digest of the arrays, numbers and strings in `value`.

    The digest covers fields at any depth, the closures of functions, and the global arrays of
    `modules`.
    """
    digest = hashlib.sha256()
    for part in _parts([value, *map(_globals, modules)], MAX_DEPTH, {}):
        if _is_array(part):
            array = pytrees.storable(part)
            digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        else:
            digest.update(f"{part!r},".encode())
    return digest.hexdigest()


def _parts(value: object, depth: int, visited: dict[int, object]) -> Iterator[object]:
    """Yields the arrays, numbers and strings in `value`, down to `depth` levels."""
    if _is_array(value) or isinstance(value, Number | str):
        yield value
    elif depth and id(value) not in visited:
        visited[id(value)] = value  # Keeping a reference stops Python from reusing the id.
        for item in _items(value):
            yield from _parts(item, depth - 1, visited)


def _items(value: object) -> list[object]:
    """Returns the objects that `value` holds directly."""
    if inspect.ismodule(value) or isinstance(value, type):
        return []
    if inspect.isfunction(value):
        # A variable that was never assigned has an empty cell, which equals any other empty cell.
        enclosed = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        return [*enclosed, value.__defaults__, value.__kwdefaults__]
    if inspect.ismethod(value):
        return [value.__self__]
    if isinstance(value, functools.partial):  # JAX's Partial is one too.
        return [value.func, value.args, value.keywords]
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple | collections.deque):
        return list(value)
    slots = (
        name
        for kind in type(value).__mro__
        for name, member in vars(kind).items()
        if "__slots__" in vars(kind) and isinstance(member, MemberDescriptorType)
    )
    return [*getattr(value, "__dict__", {}).values(), *(getattr(value, n, None) for n in slots)]


def _globals(module: ModuleType) -> list[object]:
    """Returns a module's global arrays. Other globals may be counters that change during play."""
    arrays: list[object] = []
    for value in vars(module).values():
        is_container = isinstance(value, dict | list | tuple)
        arrays += filter(_is_array, _items(value) if is_container else [value])
    return arrays


def _is_array(value: object) -> bool:
    return isinstance(value, jax.Array | np.ndarray) and value.dtype != object
