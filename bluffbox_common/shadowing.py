"""Detects a user's module that cannot be imported, because another package has the same name."""

import importlib.util
from pathlib import Path

from bluffbox_common.errors import InputError


def refuse_if_shadowed(path: str) -> None:
    """Rejects an import path whose file in the working folder is shadowed by another package.

    This imports nothing. A file that is identical to the other package's is accepted. That happens
    in a checkout of a package that is also installed.
    """
    parts = path.split(".")
    if not all(map(str.isidentifier, parts)) or not (other := _other_package(parts[0])):
        return
    for depth in range(1, len(parts) + 1):
        user_file = Path(*parts[:depth]).with_suffix(".py")
        if user_file.is_file():
            other_file = other.parent / user_file
            if not other_file.is_file() or other_file.read_bytes() != user_file.read_bytes():
                raise InputError(f"cannot import {path}: {_clash(user_file, other)}")


def hint(*paths: str | None) -> str:
    """Returns a hint to append to an import error, if a clash of names may be the cause."""
    for name in (path.partition(".")[0] for path in paths if path):
        if name.isidentifier() and (other := _other_package(name)):
            for user_path in (Path(f"{name}.py"), Path(name)):
                if user_path.is_file() or any(user_path.glob("**/*.py")):
                    return f"; {_clash(user_path, other)}"
    return ""


def _other_package(name: str) -> Path | None:
    """Returns the folder or file that `import name` finds, unless it is in the working folder."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # A module that was made in memory, such as `__main__`, may have no spec.
        return None
    if spec is None:
        return None
    places = [Path(place) for place in spec.submodule_search_locations or [str(spec.origin)]]
    is_in_working_folder = any(place.exists() and place.parent.samefile(".") for place in places)
    return None if is_in_working_folder else places[0]


def _clash(user_path: Path, other: Path) -> str:
    where = f" in {other.parent}" if other.is_absolute() else ", which is part of Python"
    return (
        f"your {user_path} is hidden by the module {Path(user_path.parts[0]).stem}{where}; "
        f"rename yours, for example to my_{user_path.parts[0]}"
    )
