"""Records and checks inputs.json, which has a digest of each input that a run read.

The inputs are files, Python modules, and objects such as a user's agents.
"""

from collections.abc import Iterable
from pathlib import Path

from bluffbox_common import sources, trust
from bluffbox_common.errors import InputError
from bluffbox_common.storage import cache_folder
from experiments.runs import stored


def digests() -> dict[str, dict[str, str]]:
    """Returns the digests of the inputs read so far, except cached and installed files."""
    inputs = sources.recorded_inputs()
    return {
        "files": _of_files(inputs.files),
        "modules": _of_files(inputs.modules),
        "objects": dict(inputs.objects),
    }


def check(folder: Path) -> None:
    """Raises an InputError if an input has changed since the run read it. Moving it is allowed."""
    if not (folder / stored.INPUTS).exists():
        return
    recorded = stored.read_json(folder / stored.INPUTS, "inputs")
    for kind, current in digests().items():
        if kind != "files" and recorded["version"] < 2:  # Its digests are not comparable.
            continue
        for name, digest in current.items():
            if not isinstance(recorded.get(kind), dict) or digest not in recorded[kind].values():
                what = f"what {name} holds, such as its weights," if kind == "objects" else name
                raise InputError(
                    f"{what} has changed since the run in {folder} read it, so that run cannot be "
                    "reproduced; restore the old version, or start a new run"
                )


def _of_files(paths: Iterable[Path]) -> dict[str, str]:
    return {
        str(path): sources.digest_of(path)
        for path in sorted(paths)
        if not trust.is_installed(path) and not path.is_relative_to(cache_folder().resolve())
    }
