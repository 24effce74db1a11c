"""Manages a run folder: creates and locks it, writes files atomically, and marks it finished."""

import contextlib
import contextvars
import dataclasses
import datetime
import functools
import itertools
import json
import os
import shlex
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import jax
import numpy as np

from bluffbox_common.contexts import temporarily_set
from bluffbox_common.errors import InputError
from bluffbox_common.storage import atomic
from experiments.flags.config import Config, as_text, settings_of
from experiments.output import dialogue, latex, terminal, tidy
from experiments.runs import devices, inputs, provenance, stored
from experiments.runs.stored import FinishedRun, Result

LOCK, SOFT_LOCK = ".lock", ".running"

ResultCallback = Callable[[Path, Result], None]

_dry_run = contextvars.ContextVar("dry_run", default=False)
_result_callback = contextvars.ContextVar[ResultCallback | None]("result_callback", default=None)


@dataclasses.dataclass
class Run:
    """A run in progress. `execute` passes it to a command, which writes its outputs through it.

    `folder` is None in every process but process 0, and then nothing is written.
    """

    config: Config
    folder: Path | None
    timings: dict[str, float] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)
    log_checksum: int = 0  # the CRC-32 of the game log so far
    pending_plots: list[Callable[[], None]] = dataclasses.field(default_factory=list)

    def write(self, name: str, content: str | Callable[[BinaryIO], object]) -> None:
        """Writes a file atomically. `content` is text, or a function that writes to the file."""
        if self.folder is not None:
            with atomic(self.folder / name) as file:
                if isinstance(content, str):
                    file.write(content.encode())
                else:
                    content(file)

    def table(self, name: str, rows: tidy.Rows, shown: terminal.Table | None = None) -> None:
        """Writes the rows as a CSV file, unless there are none.

        With --tex, it also writes a LaTeX table: `shown` if it is given, or else the rows.
        """
        if rows := list(rows):
            self.write(f"{name}.csv", tidy.text_of(rows))
            if self.config.tex:
                self.write(f"{name}.tex", latex.text_of(shown or latex.table_of(name, rows)))

    def plot(self, name: str, draw: Callable[..., None], *data: object, **size: float) -> None:
        """Queues `draw(figure, *data)`. At the end it is saved as PNG and in --plot_format."""

        def save(folder: Path) -> None:
            from experiments.output import plots

            for kind in dict.fromkeys(("png", self.config.plot_format)):
                with atomic(folder / f"{name}.{kind}") as file:
                    plots.render(file, kind, draw, *data, **size)

        if self.folder is not None and self.config.plot:
            self.pending_plots.append(functools.partial(save, self.folder))


def execute(config: Config, work: Callable[[Run], Result]) -> FinishedRun:
    """Calls `work` in the run's folder. Resuming a finished run returns the stored result."""
    if _dry_run.get():
        return FinishedRun({}, None, [])
    began, clock = datetime.datetime.now(datetime.UTC), time.perf_counter()
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(_claimed(config)) if jax.process_index() == 0 else None
        done = folder is not None and (folder / stored.RESULT).exists()
        checksum = zlib.crc32(json.dumps(config.stored()).encode())
        first_done, first_checksum = devices.broadcast_from_first(
            (np.bool_(done), np.uint32(checksum))
        )
        done = bool(first_done)
        if checksum != first_checksum:
            raise InputError("this process and process 0 were given different flags")
        run, callback = Run(config, folder), _result_callback.get()
        stack.enter_context(on_result(None))  # Nested runs do not show their results.
        if not done:
            try:
                result = {"command": config.command, **work(run)}
            except dialogue.InputEnded:
                return FinishedRun({}, folder, [f"The input ended. {_resume_hint(config, folder)}"])
            timings = {"seconds": time.perf_counter() - clock, **run.timings}
            run_info = {"started": began.isoformat(timespec="seconds"), "resumed": config.resume}
            run_info |= {"started_by": stored.started_by(folder)} if folder else {}
            _finish(run, result, run_info | {"timings": timings}, callback)
        if folder is None:
            return FinishedRun({} if done else result, None, [])
        result = stored.read_json(folder / stored.RESULT, "result")
        if result.get("command") != config.command:
            raise InputError(
                f"{folder / stored.RESULT} is not the result of a {config.command} run"
            )
        (folder / stored.CHECKPOINT).unlink(missing_ok=True)
    return FinishedRun(result, folder, [*run.notes, f"Saved in {folder}"])


def _finish(
    run: Run, result: Result, run_info: dict[str, Any], callback: ResultCallback | None
) -> None:
    """Shows the result before drawing the slow plots. The run is saved even if showing fails."""
    text = stored.json_text("result", result)
    try:
        if callback and run.folder is not None:
            callback(run.folder, json.loads(text))
    finally:
        for draw in run.pending_plots:
            draw()
        run.write(
            stored.PROVENANCE, stored.json_text("provenance", run_info | provenance.describe())
        )
        run.write(stored.RESULT, text)  # This file marks the run as finished.


def on_result(callback: ResultCallback | None) -> contextlib.AbstractContextManager[None]:
    """In this context, a run passes its folder and result to `callback` as soon as it has them."""
    return temporarily_set(_result_callback, callback)


def dry_run() -> contextlib.AbstractContextManager[None]:
    """In this context, a command's `run` checks its settings and does no work."""
    return temporarily_set(_dry_run, True)


def subrun_settings(run: Run, name: str) -> dict[str, Any]:
    """Returns the launch settings of a run in a subfolder, which resumes with its parent."""
    settings = settings_of(type(run.config))
    launch = {
        name: getattr(run.config, name) for name in settings if settings[name].role == "launch"
    }
    return launch | {"out": os.path.abspath(f"{run.folder}/{name}"), "resume": True}


@contextlib.contextmanager
def _claimed(config: Config) -> Iterator[Path]:
    folder = Path(config.out).expanduser() if config.out else _new_folder(config.command)
    existed = bool(config.out) and folder.exists()
    if existed and not folder.is_dir():
        raise InputError(f"--out={folder} is a file; give a folder")
    folder.mkdir(parents=True, exist_ok=True)
    lock = _locked(folder)
    is_new = False
    try:
        if is_new := not any((folder / name).exists() for name in stored.RUN_FILES):
            if any((digests := inputs.digests()).values()):
                Run(config, folder).write(stored.INPUTS, stored.json_text("inputs", digests))
            Run(config, folder).write(stored.CONFIG, stored.config_text(config))
        else:
            _check_resume(config, folder)
        for leftover in folder.glob(".*.partial"):
            leftover.unlink()
        yield folder
    except KeyboardInterrupt:
        raise KeyboardInterrupt(_resume_hint(config, folder)) from None
    except OSError:
        raise  # Once the disk problem is fixed, the same run can be resumed.
    except Exception:
        # If the run failed before it saved any work, clean up, so the corrected command can run.
        has_saved_work = any((folder / name).exists() for name in stored.WORK_FILES)
        if is_new and not has_saved_work and not any(folder.glob(f"*/{stored.CONFIG}")):
            for name in (stored.CONFIG, stored.INPUTS, LOCK, SOFT_LOCK):
                (folder / name).unlink(missing_ok=True)
            if not existed and not any(folder.iterdir()):
                folder.rmdir()
        raise
    finally:
        lock.release()


def _locked(folder: Path) -> filelock.BaseFileLock:
    """Locks the folder. If the file system has no locks, a marker file names the process."""
    lock: filelock.BaseFileLock = filelock.FileLock(folder / LOCK)
    remedy = ""
    if not _can_lock(folder):
        lock = filelock.SoftFileLock(folder / SOFT_LOCK)
        remedy = f"; if that process has ended, delete {folder / SOFT_LOCK}"
    try:
        lock.acquire(timeout=0.3)  # Clearing a dead process's marker takes a second attempt.
    except filelock.Timeout:
        raise InputError(f"another process is running in {folder}{remedy}") from None
    return lock


def _can_lock(folder: Path) -> bool:
    """Tests whether the file system has locks, on a new file that no other process can hold."""
    if os.name != "posix":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def _resume_hint(config: Config, folder: Path | None) -> str:
    return f"Continue with: bluffbox {config.command} --resume --out={shlex.quote(str(folder))}"


def _check_resume(config: Config, folder: Path) -> None:
    if not config.resume:
        raise InputError(f"{folder} already holds a run; add --resume, or choose another --out")
    # A flag that did not exist when the run started counts as having its default.
    defaults = {field.name: as_text(field.default) for field in dataclasses.fields(config)}
    stored_flags = defaults | stored.settings(folder, type(config))
    requested = config.stored("result")
    if name := config.first_difference({name: stored_flags[name] for name in requested}):
        raise InputError(
            f"--{name}={requested[name]} conflicts with the run in {folder}, which has "
            f"--{name}={stored_flags[name]}; drop the flag, or choose another --out"
        )
    if (folder / stored.RESULT).exists():
        _refuse_new_outputs(config, folder, stored_flags)
    else:
        inputs.check(folder)


def _refuse_new_outputs(config: Config, folder: Path, stored_flags: dict[str, str]) -> None:
    """Refuses new outputs for a finished run, because the state that they need is deleted."""
    files = {
        "tex": "*.tex",
        "plot": "*.png",
        "plot_format": f"*.{config.plot_format}",
        "tensorboard": stored.TENSORBOARD,
    }
    for name, requested in config.stored().items():
        is_new = name in files and requested not in ("false", stored_flags[name])
        if is_new and not any(folder.rglob(files[name])):
            flagfile_argument = shlex.quote(f"--flagfile={folder / stored.CONFIG}")
            raise InputError(
                f"the run in {folder} has ended, so --{name} cannot add files to it; repeat the "
                f"run with: bluffbox {config.command} {flagfile_argument} --{name}={requested}"
            )


def _new_folder(command: str) -> Path:
    stem = f"{command}-{datetime.datetime.now():%Y%m%d-%H%M%S}"
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder
