"""Shortens paths to distinct names, because a result must not contain an absolute path."""

from collections.abc import Container, Iterable
from pathlib import Path

from bluffbox_common import formats

_RUN_FILES = {form.file for form in formats.RUN_FORMATS}


def of_paths(paths: Iterable[Path], reserved: Container[str] = ()) -> dict[Path, str]:
    """Names each absolute path by its shortest suffix that no other path shares.

    So runs/a and runs/b become `a` and `b`, while x/run and y/run keep both parts. A file saved by
    a run is named after its folder, unless another path needs that name. A name is skipped if its
    lower-case form is in `reserved`.
    """
    distinct = set(paths)

    def parts_of(path: Path) -> tuple[str, ...]:
        shares_folder = any(path.parent in (other, other.parent) for other in distinct - {path})
        named = path.parent if path.name in _RUN_FILES and not shares_folder else path
        return named.parts[1:]

    def name_of(path: Path) -> str:
        path_parts = parts[path]
        for count in range(1, len(path_parts)):
            is_shared = any(
                parts[other][-count:] == path_parts[-count:] for other in distinct - {path}
            )
            if not is_shared and (name := "/".join(path_parts[-count:])).lower() not in reserved:
                return name
        return "/".join(path_parts) or "saved"

    parts = {path: parts_of(path) for path in distinct}
    return {path: name_of(path) for path in distinct}
