"""inputs.json: a digest of each saved player, log, module and user's agent that a run has read."""

from collections.abc import Iterable
from pathlib import Path

from bluffbox_common import sources, trust
from bluffbox_common.errors import InputError
from bluffbox_common.storage import cache_folder
from experiments.runs import stored


def digests() -> dict[str, dict[str, str]]:
    """Returns those of what has been read so far, but for the cache and what is installed."""
    inputs = sources.so_far()
    return {
        "files": _of_files(inputs.files),
        "modules": _of_files(inputs.modules),
        "objects": dict(inputs.objects),
    }


def check(folder: Path) -> None:
    """Refuses an input that is not one that the run in `folder` had. A file may have moved."""
    if not (folder / stored.INPUTS).exists():
        return
    then = stored.read_json(folder / stored.INPUTS, "inputs")
    for kind, found in digests().items():
        if kind != "files" and then["version"] < 2:  # It has no digests that can be compared.
            continue
        for name, digest in found.items():
            if not isinstance(then.get(kind), dict) or digest not in then[kind].values():
                what = f"what {name} holds, such as its weights," if kind == "objects" else name
                raise InputError(
                    f"{what} has changed since the run in {folder} read it, so that run cannot be "
                    "reproduced; put the old one back, or start a new run"
                )


def _of_files(paths: Iterable[Path]) -> dict[str, str]:
    return {
        str(path): sources.digest_of(path)
        for path in sorted(paths)
        if not trust.is_installed(path) and not path.is_relative_to(cache_folder().resolve())
    }
