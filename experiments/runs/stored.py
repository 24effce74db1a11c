"""Names the files of a run folder, and reads them back."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from bluffbox_common import VERSION, formats
from bluffbox_common.errors import InputError
from bluffbox_common.formats import TEXT_VERSIONS, check_version
from bluffbox_common.migrations import results
from experiments.flags import flagfile
from experiments.flags.config import Config, prefix_errors, settings_of

CONFIG, RESULT, PROVENANCE = formats.CONFIG_FILE, formats.RESULT_FILE, "provenance.json"
CHECKPOINT, GAMES, INPUTS = formats.CHECKPOINT.file, formats.GAMES_FILE, "inputs.json"
TENSORBOARD = "tensorboard"  # a folder
WORK_FILES = RESULT, PROVENANCE, GAMES, *(form.file for form in formats.RUN_FORMATS)
RUN_FILES = CONFIG, *WORK_FILES

Result = dict[str, Any]
C = TypeVar("C", bound=Config)


class FinishedRun(NamedTuple):
    """What a command's `run` returns: its result, its folder and notes for the user."""

    result: Result  # as in result.json, or empty if a person's input ended before the game did
    folder: Path | None  # None in the processes that do not write
    notes: list[str]  # lines for the terminal, such as the speed and the folder


def config_text(config: Config) -> str:
    header = f"# bluffbox {config.command}, version {TEXT_VERSIONS['config']}\n"
    return f"{header}# started by bluffbox {VERSION}\n{flagfile.format_flags(config.stored())}"


def started_by(folder: Path) -> str:
    """Returns the version of bluffbox that started a run. Only 0.1.0 did not record it."""
    text = flagfile.text_of(folder / CONFIG)
    match = re.search(r"^# started by bluffbox ([\w.+]+)", text, re.MULTILINE)
    return match[1] if match else "0.1.0"


def json_text(kind: str, content: dict[str, Any]) -> str:
    document = {"format": f"bluffbox {kind}", "version": TEXT_VERSIONS[kind], **content}
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def command_of(folder: Path) -> str:
    path = folder / CONFIG
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    if not (header := flagfile.run_header(path)):
        raise InputError(
            f"{path} is damaged or was not written by a run: its first line names no command"
        )
    return header.command


def settings(folder: Path, config_class: type[Config] | None = None) -> dict[str, str]:
    """Returns a run's settings as text. If `config_class` is given, the run must match it."""
    command, path = command_of(folder), folder / CONFIG
    values = dict(flag[2:].partition("=")[::2] for flag in flagfile.read(path))
    if config_class is not None:
        if command != config_class.command:
            raise InputError(f"{folder} holds a {command} run, not a {config_class.command} run")
        stored_names = {
            name for name, setting in settings_of(config_class).items() if setting.role != "launch"
        }
        if unknown := set(values) - stored_names:
            raise InputError(f"{path} is damaged: {command} has no flag --{min(unknown)}")
    return values


def with_resumed_settings(config: C) -> tuple[C, Path | None]:
    """On a resume, takes each setting that the user did not give from the run's folder.

    Returns the config and that folder. The folder is None if there is no run to resume.
    """
    if not config.resume:
        return config, None
    folder, config_class = Path(str(config.out)).expanduser(), type(config)
    if (folder / CONFIG).exists():
        values: dict[str, Any] = settings(folder, config_class) | config.given
        return config_class(**values), folder
    return config, None


def finished_run(start: str, config_class: type[Config]) -> tuple[Path, dict[str, str], Result]:
    """Returns the folder, the settings and the result of the run that `--start` names."""
    with prefix_errors("start"):
        flags = settings(folder := Path(start).expanduser().absolute(), config_class)
        if not (folder / RESULT).exists():
            raise InputError(f"the run in {folder} has not finished; finish it first with --resume")
        return folder, flags, read_json(folder / RESULT, "result")


def read_json(path: Path, kind: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}; finish the run with --resume")
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != f"bluffbox {kind}":
            raise InputError('its "format" field names another kind of file')
        version = int(content["version"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is not a bluffbox {kind}: {error}") from None
    check_version(path, version, TEXT_VERSIONS[kind])
    try:
        return results.migrated(version, content) if kind == "result" else content
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a complete {kind}: {error!r}") from None
