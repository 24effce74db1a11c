"""A disk cache of traced programs, which lasts from one run to the next.

JAX's compilation cache uses the lowered program as its key, so every run must still trace and lower
that program. When NI advises on a single move, tracing and lowering take most of the time.
"""

import contextlib
import functools
import gzip
import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import jax
import numpy as np

from bluffbox_common.pytrees import Tree
from bluffbox_common.storage import atomic, cache_folder

# A stack of digests of what the cached programs depend on. The top one applies, on every thread.
_code_digests: list[str] = []


@contextlib.contextmanager
def caching(package: Path, options: str, results: Iterable[type]) -> Iterator[None]:
    """Inside this context, `jit(keep_trace=True)` functions cache their programs, on a CPU.

    The cache key covers a function's static arguments, the shapes of its other arguments, the files
    of `package` and of `bluffbox_common`, and `options`. The caller must put everything else that
    the programs depend on in `options`. `results` are the classes of the named tuples that the
    functions return.
    """
    for kind in results:
        _register(kind)
    _code_digests.append(_digest_of_code(package, Path(__file__).parent) + options)
    try:
        yield
    finally:
        _code_digests.pop()


def code_digest() -> str | None:
    """Returns the digest of what cached programs depend on, or None outside `caching`."""
    return _code_digests[-1] if _code_digests else None


def run_cached(
    code: str, function: Callable[..., Tree], settings: tuple[object, ...], data: Tree
) -> Tree:
    """Returns `function(*settings, *data)` from its cached program, tracing it on a cache miss.

    Even a newly traced program runs from its serialised form, so that the first run has the same
    rounding as later runs.
    """
    arrays, structure = jax.tree.flatten(data)
    key = code, function.__module__, function.__name__, settings, list(map(jax.typeof, arrays))
    path = cache_folder() / "traces" / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.gz"
    try:
        program = gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error):
        program = b""
    if not program:
        flat = jax.jit(lambda *arrays: function(*settings, *jax.tree.unflatten(structure, arrays)))
        program = bytes(jax.export.export(flat, platforms=["cpu"])(*arrays).serialize())
        with contextlib.suppress(OSError):  # Without a cache, runs only start more slowly.
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic(path) as file:
                file.write(gzip.compress(program, compresslevel=1))
    return jax.export.deserialize(bytearray(program)).call(*arrays)


def _digest_of_code(*packages: Path) -> str:
    digest = hashlib.sha256(f"{jax.__version__} {np.__version__}".encode())
    for package in packages:
        for path in sorted([*package.rglob("*.py"), *package.rglob("*.npz")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def _register(kind: type) -> None:
    jax.export.register_namedtuple_serialization(kind, serialized_name=f"bluffbox.{kind.__name__}")
