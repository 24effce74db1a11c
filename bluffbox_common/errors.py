"""`InputError`, and checks that raise it. Any other exception is a bug, and keeps its traceback."""

from numbers import Integral, Real


class InputError(ValueError):
    """A setting, a move or a file that cannot be used. Its message is for the user."""


def printable(text: str) -> str:
    """Replaces each control or unprintable character by `?`, except for newlines."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Returns `value` as an int, or raises an InputError that names it and its range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def check_number(name: str, value: object, low: float, high: float) -> None:
    """Raises an InputError unless `value` is a number from `low` to `high`.

    An array is not checked, because it may be traced.
    """
    if not (low <= float(value) <= high if isinstance(value, Real) else hasattr(value, "dtype")):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
