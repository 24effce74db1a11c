"""Shortens paths for results, which must tell paths apart but must hold no absolute path."""

from collections.abc import Container, Iterable
from pathlib import Path

from bluffbox_common import formats

_RUN_FILES = {form.file for form in formats.RUN_FORMATS}


def of_paths(paths: Iterable[Path], reserved: Container[str] = ()) -> dict[Path, str]:
    """Names each absolute path by its shortest suffix that no other path shares.

    So runs/a and runs/b become `a` and `b`, while x/run and y/run keep both parts. A run's file
    takes the name of its folder, unless another path needs that name. A name whose lower case is in
    `reserved` is never used.
    """
    distinct = set(paths)

    def parts_of(path: Path) -> tuple[str, ...]:
        shares_folder = any(path.parent in (other, other.parent) for other in distinct - {path})
        named = path.parent if path.name in _RUN_FILES and not shares_folder else path
        return named.parts[1:]

    def name_of(path: Path) -> str:
        own = parts[path]
        for count in range(1, len(own)):
            is_shared = any(parts[other][-count:] == own[-count:] for other in distinct - {path})
            if not is_shared and (name := "/".join(own[-count:])).lower() not in reserved:
                return name
        return "/".join(own) or "saved"

    parts = {path: parts_of(path) for path in distinct}
    return {path: name_of(path) for path in distinct}
