"""A `Config` as absl flags. They live in a registry of their own, so commands never clash."""

import dataclasses
import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from bluffbox_common import conditions
from bluffbox_common.errors import InputError
from experiments.flags import flagfile
from experiments.flags.config import Config, kind_of, setting_of


class Parsed(NamedTuple):
    """A command line.

    Attributes:
        given: All the settings that it names, by name.
        typed: Those that are on the line itself.
        flagfiles: The files that hold the others. They may be a stranger's.
    """

    given: dict[str, Any]
    typed: dict[str, Any]
    flagfiles: list[Path]


def parse(kind: type[Config], arguments: Sequence[str]) -> Parsed:
    expanded = flagfile.expand(arguments)
    given = _given(kind, [argument.text for argument in expanded])
    by_file = {
        file: _given(kind, [argument.text for argument in expanded if argument.file == file])
        for file in dict.fromkeys(argument.file for argument in expanded)
    }
    typed = by_file.pop(None, {})
    files = {file: own for file, own in by_file.items() if file is not None}
    for file, own in files.items():
        if "allow" in own:
            raise InputError(f"{file} has --allow, which counts only on the command line itself")
    # A run's own file lists every flag, and so also those that do not apply to it.
    written = [own for file, own in files.items() if not flagfile.run_header(file)]
    if len(written) < len(files):
        for name in conditions.idle(kind(**given)).keys() - set(typed).union(*written):
            given.pop(name, None)
    return Parsed(given, typed, list(files))


def _given(kind: type[Config], arguments: Sequence[str]) -> dict[str, Any]:
    registry = flags.FlagValues()
    for field in dataclasses.fields(kind):
        setting = setting_of(field)
        if kind_of(field) is bool and field.default is not None:
            flags.DEFINE_boolean(field.name, None, setting.help, registry)
        elif setting.joiner:
            flags.DEFINE_multi_string(field.name, None, setting.help, registry)
        else:
            flags.DEFINE_string(field.name, None, setting.help, registry)
    try:
        _, *stray = registry([kind.command, *(_spelled(kind, text) for text in arguments)])
    except flags.UnrecognizedFlagError as error:
        close = difflib.get_close_matches(error.flagname, list(registry), 1)
        hint = f"did you mean --{close[0]}?" if close else "--help lists its flags"
        raise InputError(f"{kind.command} has no flag --{error.flagname}; {hint}") from None
    except flags.IllegalFlagValueError as error:
        raise InputError(
            f"{str(error).split(': ')[0].removeprefix('flag ')} must be true or false"
        ) from None
    except flags.Error as error:
        raise InputError(str(error)) from None
    given = {name: registry[name].value for name in registry if registry[name].present}
    if stray and not kind.positional:
        raise InputError(
            f"unexpected argument {stray[0]!r}; write flags as --name=value, switches as --name "
            "or --name=false, and put quotes round a value that has spaces"
        )
    return given | ({kind.positional: stray} if stray else {})


def _spelled(kind: type[Config], argument: str) -> str:
    """Takes --batch-size for --batch_size, and lets a switch that may be `auto` stand alone."""
    argument = re.sub(r"^--([\w-]+)", lambda m: f"--{m[1].replace('-', '_').lower()}", argument)
    for field in dataclasses.fields(kind):
        if kind_of(field) is bool and argument in (f"--{field.name}", f"--no{field.name}"):
            return f"--{field.name}={argument == f'--{field.name}'}"
    return argument
