"""The error that blames the input. Any other exception is a bug, and keeps its traceback."""

from numbers import Integral, Real


class InputError(ValueError):
    """A setting, a move or a file that cannot be used. Its message is for the user."""


def printable(text: str) -> str:
    """Puts ? in place of each character that a terminal would obey, or could not show."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Returns `value` as an int, or raises an InputError that names it and its range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def check_number(name: str, value: object, low: float, high: float) -> None:
    """Refuses anything but a number in the range. An array, which may be traced, is let through."""
    if not (low <= float(value) <= high if isinstance(value, Real) else hasattr(value, "dtype")):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
