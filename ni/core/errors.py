"""The error for bad input, under this package's name."""

from bluffbox_common.errors import InputError

__all__ = ["InputError"]
