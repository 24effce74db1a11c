"""The refusal of a file from a later release. It imports nothing heavy, as flags need it too."""

from pathlib import Path

from bluffbox_common.errors import InputError


def check_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this bluffbox reads up to {newest}; "
            "upgrade bluffbox to open it"
        )
