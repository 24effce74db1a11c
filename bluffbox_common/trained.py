"""Opens the weights of a training run: its final file, or its checkpoint if it is unfinished."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bluffbox_common.errors import InputError
from bluffbox_common.formats import CHECKPOINT, Format
from bluffbox_common.migrations import flags as migrations
from bluffbox_common.storage import Archive


class TrainingArchive(NamedTuple):
    """The open archive of a training run.

    `metadata` is the file's header. For an `unfinished` run, it is the run's flags, as text.
    """

    archive: Archive
    metadata: dict[str, Any]
    unfinished: bool

    def weights(self, within: str, name: str, shape: tuple[int, ...]) -> jax.Array:
        """Returns the array `name`. In a checkpoint, it is under the learner's prefix `within`."""
        prefix = f"state.learner.{within}" if self.unfinished else ""
        return jnp.asarray(self.archive.weights(prefix + name, shape))


class TrainedFile(NamedTuple):
    """Describes the file, of format `form`, that a training `command` writes.

    `own_flag` is a flag that no other command has, so it identifies the command's checkpoints.
    """

    form: Format
    command: str
    own_flag: str

    def open(self, run: str | os.PathLike[str]) -> TrainingArchive:
        """Opens a run, given its folder or the file itself."""
        path = Path(run).expanduser()
        if not path.exists():
            raise InputError(f"there is no run folder or {self.form.kind} file {path}")
        if path.is_dir():
            names = self.form.file, CHECKPOINT.file
            if not (files := [path / name for name in names if (path / name).exists()]):
                raise InputError(
                    f"{path} has no {' or '.join(names)}; give the folder of a {self.command} run"
                )
            path = files[0]
        if path.name != CHECKPOINT.file:
            archive = Archive(path, self.form)
            return TrainingArchive(archive, archive.header, unfinished=False)
        archive = Archive(path, CHECKPOINT)
        with archive.reading():
            flags = migrations.migrated(self.command, archive.version, archive.header["settings"])
        if self.own_flag not in flags:
            raise InputError(f"{path.parent} is not a {self.command} run")
        settings = {flag: text for flag, text in flags.items() if text != "auto"}
        return TrainingArchive(archive, settings, unfinished=True)
