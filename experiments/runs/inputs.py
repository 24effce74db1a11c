"""What a run has read: a digest of each saved player, log and module that its flags name."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from bluffbox_common import sources
from bluffbox_common.errors import InputError
from bluffbox_common.storage import cache_folder
from experiments.runs import stored, trust


@contextlib.contextmanager
def recording() -> Iterator[None]:
    token = sources.readers.set((*sources.readers.get(), set()))
    try:
        yield
    finally:
        sources.readers.reset(token)


def digests() -> dict[str, str]:
    """Returns those of the files read so far, but for the cache and what is installed."""
    found, (*_, files) = {}, sources.readers.get() or (set(),)
    for path in sorted(files):
        if not trust.is_installed(path) and not path.is_relative_to(cache_folder().resolve()):
            with open(path, "rb") as file:
                found[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def check(folder: Path) -> None:
    """Refuses a file that is not one that the run in `folder` read. A file may have moved."""
    if (folder / stored.INPUTS).exists():
        before = stored.read_json(folder / stored.INPUTS, "inputs").get("files")
        for path, digest in digests().items():
            if not isinstance(before, dict) or digest not in before.values():
                raise InputError(
                    f"{path} has changed since the run in {folder} read it, so that run cannot be "
                    "reproduced; put the old one back, or start a new run"
                )
