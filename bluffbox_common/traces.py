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

from bluffbox_common import backend
from bluffbox_common.compiling import Function, compiled
from bluffbox_common.pytrees import Tree
from bluffbox_common.storage import atomic, cache_folder

_codes: list[str] = []  # What the kept programs depend on. The last one applies, on every thread.


@contextlib.contextmanager
def keeping(package: Path, options: str, results: Iterable[type]) -> Iterator[None]:
    """Keeps the programs of the `kept` functions that are called inside, on a CPU.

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


def kept(static: int) -> Callable[[Function], Function]:
    """Is `compiled`, for a function whose program is worth `keeping`."""

    def decorate(function: Function) -> Function:
        traced = compiled(static)(function)

        @compiled(static + 1)
        @functools.wraps(function)
        def recalled(code: str, *arguments: Tree) -> Tree:
            return _recall(code, function, arguments[:static], arguments[static:])

        @functools.wraps(function)
        def call(*arguments: Tree) -> Tree:
            if not (_codes and backend.on_cpu()):
                return traced(*arguments)
            # Its results are committed to a device. Unless all data is, it would compile twice.
            data = jax.device_put(arguments[static:], jax.local_devices(backend="cpu")[0])
            return recalled(_codes[-1], *arguments[:static], *data)

        return call

    return decorate


def _recall(code: str, function: Function, settings: tuple[object, ...], data: Tree) -> Tree:
    """Even a new program runs from its bytes, so that the first run rounds as later ones do."""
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
