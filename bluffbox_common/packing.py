"""A user's object as an argument of compiled code: its arrays as data, and all else as a form.

Objects of one form share a compilation, so new weights take effect at no cost. This needs nothing
of the object's class, such as registering it as a pytree.
"""

import copy
import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

from bluffbox_common.conditions import AnyCondition, option
from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import REGISTERED, static
from bluffbox_common.static import Static, attributes

T = TypeVar("T")
Datum = Any  # An array or a float, which in compiled code is traced.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Packed:
    """A pytree from which compiled code gets the object back."""

    data: tuple[Datum, ...]
    form: Hashable = static()

    @classmethod
    def of(cls, value: object) -> "Packed":
        """Takes the arrays of a dataclass, at any depth, and its own `number` fields as data."""
        if type(value) in REGISTERED:  # It says itself what is data.
            leaves, structure = jax.tree.flatten(value)
            return cls(tuple(leaves), _Container(structure, (_Datum(),) * len(leaves)))
        data: list[Datum] = []
        form = _split(value, data, numbers=True)
        if hashes(form):
            return cls(tuple(data), form)
        if hashes(value):
            return cls.constant(value)
        raise InputError(
            f"{type(value).__name__} cannot be compiled; declare it with @dataclass(frozen=True), "
            "and give it fields that can be hashed, arrays, or dicts, lists and tuples of those"
        )

    @classmethod
    def constant(cls, value: Hashable) -> "Packed":
        return cls((), Static(value))

    def unpack(self) -> Any:
        return _joined(self.form, iter(self.data))

    def identity(self) -> Hashable:
        """Returns what is equal for equal options and the very same arrays."""
        return self.form, *(x if isinstance(x, float) else id(x) for x in self.data)


def number(default: float, *needs: AnyCondition, unless: float | None = None) -> Any:
    """Declares a numeric option that is passed as data, `unless` it has that one value."""
    return option(default, *needs, number_unless=unless)


def with_fields(value: T, **fields: object) -> T:
    """Returns a changed copy, without running its `__init__` again."""
    value = copy.copy(value)
    for name, item in fields.items():
        object.__setattr__(value, name, item)
    return value


@dataclasses.dataclass(frozen=True)
class _Datum:
    """Stands for the next item of the data."""


@dataclasses.dataclass(frozen=True)
class _Instance:
    kind: type
    attributes: tuple[tuple[str, Hashable], ...]


@dataclasses.dataclass(frozen=True)
class _Container:
    structure: Any
    items: tuple[Hashable, ...]


def _split(value: Any, data: list[Datum], numbers: bool = False) -> Hashable:
    """Returns the form of `value`, and moves its arrays to the end of `data`."""
    if isinstance(value, jax.Array | np.ndarray) and value.dtype != object:
        data.append(value)
        return _Datum()
    before = len(data)
    form: Hashable = None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        form = _Instance(type(value), tuple(_split_attributes(value, data, numbers)))
    elif not jax.tree_util.all_leaves([value]):
        items, structure = jax.tree.flatten(value, is_leaf=lambda item: item is not value)
        form = _Container(structure, tuple(_split(item, data) for item in items))
    return Static(value) if form is None or (len(data) == before and hashes(value)) else form


def _split_attributes(
    value: Any, data: list[Datum], numbers: bool
) -> Iterator[tuple[str, Hashable]]:
    marks: dict[str, Any] = {field.name: field.metadata for field in dataclasses.fields(value)}
    for name, item in attributes(value).items():
        mark = marks.get(name, {})
        if numbers and "number_unless" in mark and item != mark["number_unless"]:
            data.append(float(item))
            yield name, _Datum()
        else:
            yield name, Static(item) if mark.get("static") else _split(item, data)


def _joined(form: Hashable, data: Iterator[Datum]) -> Any:
    if isinstance(form, Static):
        return form.value
    if isinstance(form, _Container):
        return form.structure.unflatten([_joined(item, data) for item in form.items])
    if isinstance(form, _Instance):
        value: Any = object.__new__(form.kind)  # Its own checks could not look at traced values.
        for name, attribute in form.attributes:
            object.__setattr__(value, name, _joined(attribute, data))
        return value
    return next(data)


def hashes(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
