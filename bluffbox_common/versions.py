"""The refusal of a file from a later release. It imports nothing heavy, as flags need it too."""

from pathlib import Path


def check_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise ValueError(
            f"{path} has format version {version}, and this bluffbox reads up to {newest}; "
            "upgrade bluffbox to open it"
        )
