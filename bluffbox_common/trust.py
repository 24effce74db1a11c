"""Which code a stored run may name. Its folder may be a stranger's."""

import contextlib
import contextvars
import functools
import importlib.machinery
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from bluffbox_common import sources
from bluffbox_common.errors import InputError

_OURS = [
    Path(__file__).resolve().parents[1] / name
    for name in ("ni", "qlearn", "experiments", "bluffbox_common")
]
_BASES = {
    "ni.agents.base.Agent",
    "qlearn.players.base.Player",
    "bluffbox_common.learning.BaseLearner",
}
_allowed = contextvars.ContextVar("allowed", default=frozenset[str]())


@contextlib.contextmanager
def allowing(paths: Iterable[str]) -> Iterator[None]:
    """Inside this, any stored run may name those import paths."""
    token = _allowed.set(_allowed.get() | set(paths))
    try:
        yield
    finally:
        _allowed.reset(token)


@contextlib.contextmanager
def stored_in(folder: Path, named: Iterable[str] = ()) -> Iterator[None]:
    """Inside this, an import path must be allowed, `named`, a class of ours, or the user's own."""
    trusted = {*_allowed.get(), *named}
    gate = functools.partial(_resolve, trusted, folder.resolve(), Path.cwd().resolve())
    token = sources.gate.set(gate)
    try:
        yield
    finally:
        sources.gate.reset(token)


def is_installed(path: Path) -> bool:
    homes = *_OURS, Path(inspect.__file__).resolve().parent  # The last is the standard library's.
    return any(map(path.is_relative_to, homes)) or bool(
        {"site-packages", "dist-packages"} & set(path.parts)
    )


def _resolve(named: set[str], folder: Path, working: Path, path: str) -> object:
    if path in named:
        return pkgutil.resolve_name(path)
    if _may_import(path.split("."), folder, working):
        found = pkgutil.resolve_name(path)
        kind = found if isinstance(found, type) else type(found)
        bases = {f"{base.__module__}.{base.__name__}" for base in kind.__mro__}
        if bases & _BASES or _is_own(found, folder, working):
            return found
    raise InputError(
        f"the run in {folder} names {path}, which is neither an agent's or a learner's class nor "
        f"your own code in the working folder; if you trust it, add --allow={path}"
    )


def _may_import(parts: list[str], folder: Path, working: Path) -> bool:
    """Importing runs a module, so where it lies is checked first."""
    if parts[0] in sys.stdlib_module_names or any(
        not p.isidentifier() or p.startswith("__") for p in parts
    ):
        return False
    # A sweep works in a folder of its own choosing, so a relative entry of sys.path is no home.
    homes = [working, *(Path(entry).resolve() for entry in sys.path if Path(entry).is_absolute())]
    return all(
        not place.is_relative_to(folder)
        and (is_installed(place) or any(map(place.is_relative_to, homes)))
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


def _is_own(found: object, folder: Path, working: Path) -> bool:
    if not (file := getattr(inspect.getmodule(found), "__file__", None)):
        return False
    path = Path(file).resolve()
    return path.is_relative_to(working) and not (path.is_relative_to(folder) or is_installed(path))
