"""Decides which code a stored file may import. A run's folder or a flagfile may be untrusted.

Every import path in a user's text is resolved here. If the text comes from a stored file, the path
must name one of these:

- something that the user has typed or allowed;
- a class of agent, player or learner;
- a standard part of a network;
- the user's own code.

Code that may have arrived together with the file is never imported, unless the user has typed or
allowed its path.
"""

import contextlib
import contextvars
import dataclasses
import importlib.util
import inspect
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bluffbox_common import formats
from bluffbox_common.contexts import temporarily_set
from bluffbox_common.errors import InputError

_OURS = [
    Path(__file__).resolve().parents[1] / name
    for name in ("ni", "qlearn", "experiments", "bluffbox_common")
]
_BASES = {
    "ni.agents.base.Agent",
    "qlearn.players.base.Player",
    "bluffbox_common.learner.BaseLearner",
}


class _Limits(NamedTuple):
    """The restrictions on imports while stored files are being read.

    Attributes:
        source: A description of the latest stored file, for messages.
        foreign: The folders whose code may have arrived together with any of the stored files.
        working: The user's working folder. It is recorded because a stored sweep can change the
            process's working folder.
        typed: The import paths on the user's own command line.
    """

    source: str
    foreign: frozenset[Path]
    working: Path
    typed: frozenset[str]


_limits = contextvars.ContextVar[_Limits | None]("limits", default=None)
_allowed = contextvars.ContextVar("allowed", default=frozenset[str]())


@contextlib.contextmanager
def allowing(paths: Iterable[str]) -> Iterator[None]:
    """Inside this context, any stored file may import these `paths`."""
    with temporarily_set(_allowed, _allowed.get() | set(paths)):
        yield


@contextlib.contextmanager
def restricting_imports(path: Path, typed: Iterable[str] = ()) -> Iterator[None]:
    """Inside this context, import paths may come from `path`, a run's folder or a flagfile.

    One stored file can refer to another. The outer file's restrictions then still hold. `typed` is
    then ignored, because that text may have come from the outer file.
    """
    outer = _limits.get() or _Limits("", frozenset(), Path.cwd().resolve(), frozenset(typed))
    source = f"the run in {path}" if path.is_dir() else f"the flagfile {path}"
    foreign = outer.foreign | _untrusted_folders(path, outer.working)
    with temporarily_set(_limits, outer._replace(source=source, foreign=foreign)):
        yield


def resolve(path: str) -> object:
    """Imports `path`. Raises an InputError if it may come from a stored file and is not trusted."""
    limits = _limits.get()
    if limits is None or path in limits.typed | _allowed.get():
        return pkgutil.resolve_name(path)
    if _may_import(path.split("."), limits):
        imported = pkgutil.resolve_name(path)
        kind = imported if isinstance(imported, type) else type(imported)
        bases = {f"{base.__module__}.{base.__name__}" for base in kind.__mro__}
        if bases & _BASES or _is_standard_part(path, imported) or _is_user_code(imported, limits):
            return imported
    raise InputError(
        f"{limits.source} asks to import {path}, which could run untrusted code; if you trust it, "
        f"add --allow={path}"
    )


def is_ours(kind: type) -> bool:
    """Returns whether a class is defined in `ni` or `qlearn`."""
    return kind.__module__.partition(".")[0] in ("ni", "qlearn")


def _is_standard_part(path: str, value: object) -> bool:
    """Returns whether `value` is a standard part of a network, which has no side effects."""
    module, _, name = path.rpartition(".")
    if module in ("jax.nn", "jax.nn.initializers"):
        return callable(value) and not name.startswith("_")
    if not isinstance(value, type):
        return False
    if module == "jax.numpy":
        return hasattr(value, "dtype")  # such as float32
    is_record = dataclasses.is_dataclass(value) or issubclass(value, tuple)
    return is_record and (is_ours(value) or module in ("equinox.nn", "flax.linen"))


def is_installed(path: Path) -> bool:
    """Returns whether a file is part of bluffbox, of Python or of an installed package."""
    roots = *_OURS, Path(inspect.__file__).resolve().parent  # The last is the standard library's.
    return any(map(path.is_relative_to, roots)) or bool(
        {"site-packages", "dist-packages"} & set(path.parts)
    )


def _untrusted_folders(path: Path, working: Path) -> set[Path]:
    """Returns the folders that may have been unpacked together with a run or a flagfile.

    These are its own folder, any run folder that contains it, and the direct subfolder of `working`
    that contains it. There is one exception: a flagfile's own folder is left out if it is `working`
    or a folder above `working`.
    """
    untrusted = set()
    for place in {Path(os.path.abspath(path)), path.resolve()}:
        folder = place if path.is_dir() else place.parent
        untrusted |= {above for above in (folder, *folder.parents) if _is_run(above)}
        untrusted |= {
            above for above in (folder, *folder.parents) if above.parent.resolve() == working
        }
        if path.is_dir() or not working.is_relative_to(folder.resolve()):
            untrusted.add(folder)
    return {folder.resolve() for folder in untrusted}


def _is_run(folder: Path) -> bool:
    with contextlib.suppress(OSError), open(folder / formats.CONFIG_FILE, errors="replace") as file:
        return bool(formats.CONFIG_HEADER.search(file.readline(200)))
    return False


def _is_foreign(place: Path, limits: _Limits) -> bool:
    in_use = *_OURS, Path(sys.prefix).resolve()  # A flagfile may share a folder with these.
    return any(map(place.is_relative_to, limits.foreign)) and not (
        is_installed(place) and any(map(place.is_relative_to, in_use))
    )


def _may_import(parts: list[str], limits: _Limits) -> bool:
    """Returns whether a module is in a trusted location. Importing runs it, so this comes first."""
    if parts[0] in sys.stdlib_module_names or any(
        not p.isidentifier() or p.startswith("__") for p in parts
    ):
        return False
    # A sweep chooses its own working folder, so a relative entry of sys.path is not trusted.
    on_path = (Path(entry).resolve() for entry in sys.path if Path(entry).is_absolute())
    trusted_roots = [limits.working, *on_path]
    return all(
        not _is_foreign(place, limits)
        and (is_installed(place) or any(map(place.is_relative_to, trusted_roots)))
        for place in _places(parts)
    )


def _places(parts: list[str]) -> list[Path]:
    """Returns the files and folders that importing might go through, without importing."""
    spec = importlib.util.find_spec(parts[0])
    roots = [*(spec.submodule_search_locations or ()), spec.origin] if spec else []
    return [
        Path(root, *parts[1:depth]).resolve()
        for root in roots
        if root
        for depth in range(1, len(parts) + 1)
    ]


def _is_user_code(value: object, limits: _Limits) -> bool:
    if not (file := getattr(inspect.getmodule(value), "__file__", None)):
        return False
    path = Path(file).resolve()
    return path.is_relative_to(limits.working) and not (
        _is_foreign(path, limits) or is_installed(path)
    )
