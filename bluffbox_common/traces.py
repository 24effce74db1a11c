"""Traced programs, kept from one run to the next.

JAX's cache finds compiled code by its program, so every run must still trace and lower that
program. For one piece of NI's advice, that is most of the wait.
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

_codes: list[str] = []  # What the kept programs depend on. The last one applies, on every thread.


@contextlib.contextmanager
def keeping(package: Path, options: str, results: Iterable[type]) -> Iterator[None]:
    """Keeps the programs of the `jit(keep_trace=True)` functions that are called inside, on a CPU.

    A program is found by its static arguments, the shapes of the others, the files of `package`
    and of this one, and `options`, in which the caller must put all else that it depends on.
    `results` are the named tuples that the functions return.
    """
    for kind in results:
        _register(kind)
    _codes.append(_digest_of_code(package, Path(__file__).parent) + options)
    try:
        yield
    finally:
        _codes.pop()


def code_digest() -> str | None:
    """Returns the digest of what kept programs depend on, or None outside `keeping`."""
    return _codes[-1] if _codes else None


def recall(
    code: str, function: Callable[..., Tree], settings: tuple[object, ...], data: Tree
) -> Tree:
    """Returns function(*settings, *data) by its program on disk, which it traces if there is none.

    Even a new program runs from its bytes, so that the first run rounds as later ones do.
    """
    arrays, structure = jax.tree.flatten(data)
    facts = code, function.__module__, function.__name__, settings, list(map(jax.typeof, arrays))
    path = cache_folder() / "traces" / f"{hashlib.sha256(repr(facts).encode()).hexdigest()}.gz"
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
