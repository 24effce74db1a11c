"""The names and format versions of the files that runs store.

This module does not import NumPy, so the modules that define flags can use it.
"""

import re
from pathlib import Path
from typing import NamedTuple

from bluffbox_common.errors import InputError


class Format(NamedTuple):
    """A kind of `.npz` archive, and the version that this release writes."""

    kind: str
    version: int

    @property
    def file(self) -> str:
        """The name of the file in a run folder."""
        return f"{self.kind}.npz"


# A checkpoint's settings use the `config` format of the same version.
CHECKPOINT = Format("checkpoint", 3)
AGENT = Format("agent", 1)
PLAYER = Format("player", 2)
LEARNER = Format("learner", 3)
PYTREE = Format("pytree", 1)  # What `save_agent` and `save_player` write.
PRINCIPLES = Format("principles", 1)
STRATEGY = Format("strategy", 3)
# The state needed to continue a solve. A solve of a whole game writes one such file per round.
SOLVER = Format("solver", 1)
VISITS = Format("visits", 1)  # The state needed to continue training a Q-table.
RUN_FORMATS = CHECKPOINT, AGENT, PLAYER, LEARNER, PYTREE, PRINCIPLES, STRATEGY

# The versions of a run's text files.
TEXT_VERSIONS = {"config": 3, "result": 2, "provenance": 1, "inputs": 2, "games": 1, "table": 2}
TEXT_VERSIONS["checks"] = 1  # the summary of `make gpu-check`
CONFIG_FILE, RESULT_FILE, GAMES_FILE = "config.flags", "result.json", "games.jsonl"
CONFIG_HEADER = re.compile(r"# bluffbox (\w+), version ([0-9]+)")  # the command, and the version


def find_file(path: Path, form: Format) -> Path | None:
    """Returns the file of format `form` if `path` is that file or its folder, and else None."""
    file = path / form.file if path.is_dir() else path
    return file if file.name == form.file and file.exists() else None


def check_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this bluffbox reads up to {newest}; "
            "upgrade bluffbox to open it"
        )
