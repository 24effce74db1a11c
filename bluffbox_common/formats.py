"""The archives that runs store, with their versions. It needs no NumPy, so flags can use it."""

from pathlib import Path
from typing import NamedTuple

from bluffbox_common.errors import InputError


class Format(NamedTuple):
    """A kind of `.npz` archive, and the version that this release writes."""

    kind: str
    version: int

    @property
    def file(self) -> str:
        """Its name in a run folder."""
        return f"{self.kind}.npz"


CHECKPOINT = Format("checkpoint", 1)
AGENT = Format("agent", 1)
PLAYER = Format("player", 2)
LEARNER = Format("learner", 1)
PRINCIPLES = Format("principles", 1)
STRATEGY = Format("strategy", 2)
FULL_STRATEGY = Format("strategy", 1)  # Version 2 adds grown trees, and changes nothing for these.
IN_RUNS = CHECKPOINT, AGENT, PLAYER, LEARNER, PRINCIPLES, STRATEGY


def check_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this bluffbox reads up to {newest}; "
            "upgrade bluffbox to open it"
        )
