"""Short names for paths. A result must tell different paths apart, and hold no absolute one."""

from collections.abc import Container, Iterable
from pathlib import Path

from bluffbox_common import formats

_RUN_FILES = {form.file for form in formats.IN_RUNS}


def of_paths(paths: Iterable[Path], reserved: Container[str] = ()) -> dict[Path, str]:
    """Names each absolute path by as few of its last parts as tell it from the others.

    So runs/a and runs/b are `a` and `b`, while x/run and y/run keep both parts. A run's file is
    named as its folder is, unless that is needed for another path. No name is `reserved` in lower
    case.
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
