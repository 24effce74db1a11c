"""Names and lists the run folders of a sweep, which is a grid of runs."""

import itertools
import json
from pathlib import Path

from bluffbox_common import formats, logs
from bluffbox_common.errors import InputError

MAX_RUNS = 100_000


def run_name(point: int, seed: int) -> str:
    return f"point{point}-seed{seed}"


def runs_in(folder: Path) -> list[Path]:
    """Returns the runs of a finished sweep, or none if the folder is not a sweep's."""
    if not folder.is_dir() or logs.flag_of_run(folder, "swept") is None:
        return []
    file = folder / formats.RESULT_FILE
    if not file.is_file():
        raise InputError(f"the sweep in {folder} has not finished; continue it with --resume")
    try:
        result = json.loads(file.read_bytes())
        version = int(result["version"])
        pairs = itertools.product(range(len(result["points"])), map(int, result["seeds"]))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is damaged or is not a sweep's result: {error}") from None
    formats.check_version(file, version, formats.TEXT_VERSIONS["result"])
    runs = [folder / run_name(*pair) for pair in itertools.islice(pairs, MAX_RUNS)]
    if missing := [run.name for run in runs if not run.is_dir()]:
        raise InputError(f"the sweep in {folder} has lost its run {missing[0]}")
    return runs
