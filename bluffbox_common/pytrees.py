"""Marks for the fields of a registered dataclass that are settings, and not arrays."""

import dataclasses
from typing import Any

STATIC = {"static": True}


def static(default: Any = dataclasses.MISSING) -> Any:
    return dataclasses.field(default=default, metadata=STATIC)
