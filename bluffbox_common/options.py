"""Stores a learner's options as JSON, so that editing a default does not change a stored run."""

import dataclasses
import enum
import math
import sys
from typing import Any, TypeVar

import jax
import numpy as np

from bluffbox_common import instantiate

T = TypeVar("T")
Stored = dict[str, Any]
MAX_DEPTH = 8  # the maximum depth of nested containers
MAX_ARRAY_SIZE = 4096  # A larger array counts as weights, and is not stored as an option.


def of(learner: object) -> Stored:
    """Returns a dataclass's fields as JSON values, omitting unstorable ones such as closures."""
    encoded = {name: _stored(value, MAX_DEPTH) for name, value in _fields(learner).items()}
    return {name: value for name, value in encoded.items() if value is not _UNSTORABLE}


def scalars(learner: object) -> Stored:
    """Returns the options that are booleans or finite numbers, to show in a result."""
    numbers = {name: x for name, x in of(learner).items() if isinstance(x, int | float)}
    return {name: number for name, number in numbers.items() if math.isfinite(number)}


def applied(learner: T, stored: Stored) -> T:
    """Returns the learner with its fields set to the `stored` values, wherever they differ."""
    current, fields = of(learner), _fields(learner)
    changes = {
        name: _restored(value, fields[name])
        for name, value in stored.items()
        if name in fields and current.get(name, _UNSTORABLE) != value
    }
    return dataclasses.replace(learner, **changes) if changes else learner  # type: ignore[type-var]


_UNSTORABLE = object()


def _fields(value: Any) -> dict[str, Any]:
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return {field.name: getattr(value, field.name) for field in fields if field.init}


def _stored(value: Any, depth: int) -> Any:
    """Encodes a value for JSON. Anything but a scalar becomes a dict whose key names its type."""
    if isinstance(value, enum.Enum):
        return {"member": value.name}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | jax.Array):
        is_option = value.size <= MAX_ARRAY_SIZE and getattr(value.dtype, "kind", "O") in "biuf"
        return {"array": [value.tolist(), value.dtype.name]} if is_option else _UNSTORABLE
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {"fields": of(value)}
    if depth and type(value) in (tuple, list, dict):
        items = value.items() if isinstance(value, dict) else value
        parts = [_stored(item, depth - 1) for item in items]
        if any(part is _UNSTORABLE for part in parts):
            return _UNSTORABLE
        return {type(value).__name__: parts}
    module, name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if callable(value) and getattr(sys.modules.get(module), name, None) is value:
        return {"import": f"{module}.{name}"}
    return _UNSTORABLE


def _restored(stored: Any, default: Any) -> Any:
    """Undoes `_stored`.

    The classes of dataclasses and enums are not stored. Each comes from the same place in the
    option's current `default`.
    """
    match stored:
        case {"member": name}:
            if not isinstance(default, enum.Enum):
                raise ValueError(f"the default no longer has the enum of {name}")
            return type(default)[name]
        case {"array": [numbers, dtype]}:
            return np.array(numbers, dtype)
        case {"fields": fields}:
            if not dataclasses.is_dataclass(default):
                raise ValueError(f"the default no longer has the dataclass with {list(fields)}")
            return applied(default, fields)
        case {"tuple": parts}:
            return tuple(_restored_items(parts, default))
        case {"list": parts}:
            return _restored_items(parts, default)
        case {"dict": pairs}:
            items = default.items() if isinstance(default, dict) else ()
            by_key = {repr(_stored(key, MAX_DEPTH)): (key, value) for key, value in items}
            return dict(_restored(pair, by_key.get(repr(pair["tuple"][0]))) for pair in pairs)
        case {"import": path}:
            return instantiate.import_object(path)
    return stored


def _restored_items(parts: list[Any], default: Any) -> list[Any]:
    by_index = dict(enumerate(default)) if isinstance(default, tuple | list) else {}
    return [_restored(part, by_index.get(index)) for index, part in enumerate(parts)]
