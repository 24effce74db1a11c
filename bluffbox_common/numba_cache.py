"""A cache for Numba's compiled code, whose failures cost time but never raise an error."""

import contextlib
from typing import Any

from numba.core import caching


class _FaultTolerantCache(caching.FunctionCache):
    """A cache that recompiles if an entry is damaged, and ignores a failure to write one."""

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
    """Gives a Numba `function` a cache. Numba's own `cache=True` raises on any cache failure."""
    with contextlib.suppress(RuntimeError, OSError):  # Numba found no writable folder.
        function._cache = _FaultTolerantCache(function.py_func)  # noqa: SLF001
    return function
