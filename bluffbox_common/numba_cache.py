"""Numba's cache of compiled code, as something that can only save time."""

import contextlib
from typing import Any

from numba.core import caching


class _Forgiving(caching.FunctionCache):
    """Compiles afresh where an entry is damaged, and goes on where none can be written."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Reading a damaged entry can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


def cached(function: Any) -> Any:
    """Gives a Numba `function` a cache. Its own `cache=True` would raise for any fault in one."""
    with contextlib.suppress(RuntimeError, OSError):  # There is no folder that it can write to.
        function._cache = _Forgiving(function.py_func)  # noqa: SLF001
    return function
