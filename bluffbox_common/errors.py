"""The error that blames the input. Any other exception is a bug, and keeps its traceback."""

from numbers import Integral
from typing import Any


class InputError(ValueError):
    """A setting, a move or a file that cannot be used. Its message is for the user."""


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Returns `value` as an int, or raises an InputError that names it and its range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)
