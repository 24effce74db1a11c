"""What a run has read: a digest of each saved player, log and module, and of each own agent."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from bluffbox_common import sources, trust
from bluffbox_common.errors import InputError
from bluffbox_common.storage import cache_folder
from experiments.runs import stored


@contextlib.contextmanager
def recording() -> Iterator[None]:
    token = sources.readers.set((*sources.readers.get(), sources.Reader(set(), {})))
    try:
        yield
    finally:
        sources.readers.reset(token)


def digests() -> dict[str, dict[str, str]]:
    """Returns those of what has been read so far, but for the cache and what is installed."""
    files, (*_, reader) = {}, sources.readers.get() or (sources.Reader(set(), {}),)
    for path in sorted(reader.files):
        if not trust.is_installed(path) and not path.is_relative_to(cache_folder().resolve()):
            with open(path, "rb") as file:
                files[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return {"files": files, "arrays": dict(reader.made)}


def check(folder: Path) -> None:
    """Refuses an input that is not one that the run in `folder` had. A file may have moved."""
    if not (folder / stored.INPUTS).exists():
        return
    then, now = stored.read_json(folder / stored.INPUTS, "inputs"), digests()
    then.setdefault("arrays", now["arrays"])  # An earlier release did not record them.
    for kind, found in now.items():
        for name, digest in found.items():
            if not isinstance(then.get(kind), dict) or digest not in then[kind].values():
                what = name if kind == "files" else f"what {name} holds, such as its weights,"
                raise InputError(
                    f"{what} has changed since the run in {folder} read it, so that run cannot be "
                    "reproduced; put the old one back, or start a new run"
                )
