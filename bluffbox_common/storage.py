"""Atomic file writes, and versioned archives of arrays.

An archive is an `.npz` file whose member `header` holds JSON with its `format` and `version`.
Nothing in it is pickled, and the zip checksums catch damage.
"""

import contextlib
import json
import lzma
import math
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bluffbox_common import sources
from bluffbox_common.errors import InputError
from bluffbox_common.formats import Format, check_version
from bluffbox_common.migrations import headers

Metadata = Mapping[str, Any]  # a header's entries, as JSON values
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    KeyError,
    ValueError,
    RuntimeError,
    OSError,
)


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that replaces `path` only once it is complete and on the disk."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def save(path: Path, form: Format, metadata: Metadata, arrays: Mapping[str, ArrayLike]) -> None:
    with atomic(path) as file:
        np.savez(file, allow_pickle=False, header=header_of(form, metadata), **arrays)


def write_compressed(
    file: BinaryIO, form: Format, metadata: Metadata, arrays: Mapping[str, np.ndarray]
) -> None:
    """Writes an archive compressed with LZMA, which is smaller than NumPy's own compression."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_LZMA) as archive:
        for name, array in {"header": header_of(form, metadata), **arrays}.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def header_of(form: Format, metadata: Metadata) -> np.ndarray:
    text = json.dumps({"format": f"bluffbox {form.kind}", "version": form.version, **metadata})
    return np.frombuffer(text.encode(), np.uint8)


class Archive:
    """A saved file of one format, open for reading. Any fault is an InputError that names it.

    `version` is the format version of the file. `header` has been migrated to the current version.
    """

    def __init__(self, path: Path, form: Format):
        self.path, self.kind = path, form.kind
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        sources.record_file(path)
        with self.reading():
            self.header = json.loads(self._member("header", None, np.uint8).tobytes())
            expected = f"bluffbox {form.kind}"
            if not isinstance(self.header, dict) or self.header["format"] != expected:
                raise InputError("its header names another kind of file")
            self.version = int(self.header["version"])
        check_version(path, self.version, form.version)
        with self.reading():
            self.header = headers.migrated(form.kind, self.version, self.header)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Reports an error that is raised inside this context as damage to this file."""
        try:
            yield
        except PermissionError:
            raise
        except (*_DAMAGE, TypeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            message = f"{self.path} is damaged or is not a bluffbox {self.kind}: {cause}"
            raise InputError(message) from error

    def has(self, name: str) -> bool:
        with self.reading(), zipfile.ZipFile(self.path) as archive:
            return f"{name}.npy" in archive.namelist()

    def array(self, name: str, shape: tuple[int, ...] | None, dtype: DTypeLike) -> np.ndarray:
        """Returns a stored array, after checking its shape and dtype.

        The check comes first, so that a false header cannot cause a huge allocation. If `shape` is
        None, any shape is accepted, up to the larger of the file's size and 2^26 elements.
        """
        with self.reading():
            return self._member(name, None if shape is None else tuple(shape), dtype)

    def weights(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """Returns a stored array that must be finite and float32."""
        values = self.array(name, shape, np.float32)
        with self.reading():
            if not np.isfinite([values.min(), values.max()]).all():
                raise InputError(f"{name} holds numbers that are not finite")
        return values

    def _member(self, name: str, shape: tuple[int, ...] | None, dtype: DTypeLike) -> np.ndarray:
        with zipfile.ZipFile(self.path) as archive:
            if f"{name}.npy" not in archive.namelist():
                raise KeyError(name)
            with archive.open(f"{name}.npy") as member:
                np.lib.format.read_magic(member)
                stored_shape, _, stored_dtype = np.lib.format.read_array_header_1_0(member)
                max_size = max(2**26, self.path.stat().st_size // stored_dtype.itemsize)
                fits = (
                    math.prod(stored_shape) <= max_size if shape is None else stored_shape == shape
                )
                if not fits or stored_dtype != dtype:
                    raise InputError(
                        f"the array {name} has the wrong dtype or shape: "
                        f"{stored_dtype} {stored_shape}"
                    )
                member.seek(0)
                return np.lib.format.read_array(member, allow_pickle=False)


def cache_folder() -> Path:
    """Returns $BLUFFBOX_CACHE, or else `bluffbox` in the user's cache folder."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("BLUFFBOX_CACHE") or Path(base, "bluffbox"))
