"""Defaults that follow a dataclass's other fields, and still do after `dataclasses.replace`."""

import copy
import dataclasses
from typing import Any

from bluffbox_common.pytrees import STATIC


@dataclasses.dataclass(frozen=True)
class Filled:
    """The very objects that were filled in. Any two compare equal, so they cause no compilation."""

    values: dict[str, object] = dataclasses.field(default_factory=dict, compare=False)


class _OwnInt(int):
    """Python has one object for each small number, so a default needs a class to be told apart."""


def filled() -> Any:
    """Declares the field `_filled`, which `replace` hands to the copy."""
    return dataclasses.field(
        default=Filled(), kw_only=True, repr=False, compare=False, metadata=STATIC
    )


def fill(instance: object, **defaults: object) -> None:
    """Sets each of those fields that is None, or that holds the default of an earlier instance."""
    fields, earlier = vars(instance), vars(instance)["_filled"].values
    values = {
        name: _OwnInt(value) if isinstance(value, int) else copy.copy(value)
        for name, value in defaults.items()
        if fields[name] is None or fields[name] is earlier.get(name)
    }
    fields.update(values, _filled=Filled(values))
