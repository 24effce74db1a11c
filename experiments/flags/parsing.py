"""Parses a command line with absl. Each parse has its own registry, so commands never clash."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from bluffbox_common import conditions
from bluffbox_common.errors import InputError
from experiments.flags import flagfile, hints
from experiments.flags.config import Config, checked_value, setting_of, settings_of, value_type


class Parsed(NamedTuple):
    """A parsed command line.

    Attributes:
        given: Every setting that the command line or its flagfiles give, by name.
        typed: The settings that were typed on the command line itself.
        flagfiles: The files that hold the other settings. They may come from an untrusted source.
    """

    given: dict[str, Any]
    typed: dict[str, Any]
    flagfiles: list[Path]


def parse(kind: type[Config], arguments: Sequence[str]) -> Parsed:
    expanded = flagfile.expand(arguments)
    given = _parse_flags(kind, [argument.text for argument in expanded])
    for name, value in given.items():
        text = ";".join(value) if isinstance(value, list) else str(value)
        hints.check_value(settings_of(kind), name, text)
    by_file = {
        file: _parse_flags(kind, [argument.text for argument in expanded if argument.file == file])
        for file in dict.fromkeys(argument.file for argument in expanded)
    }
    typed = by_file.pop(None, {})
    files = {file: values for file, values in by_file.items() if file is not None}
    for file, values in files.items():
        if "allow" in values:
            raise InputError(f"--allow is accepted only on the command line; remove it from {file}")
    # A run's config.flags lists every flag, even those that have no effect. Drop those here.
    hand_written = [values for file, values in files.items() if not flagfile.run_header(file)]
    from_user = set(typed).union(*hand_written)
    if len(hand_written) < len(files):
        for name in conditions.inactive_options(kind(**given)).keys() - from_user:
            given.pop(name, None)
    for field in dataclasses.fields(kind):
        if setting_of(field).is_folder and field.name in from_user:
            folder = checked_value(field, given[field.name])
            if folder is not None and not Path(folder).is_dir():
                raise InputError(f"--{field.name}={folder} is not a folder")
    return Parsed(given, typed, list(files))


@contextlib.contextmanager
def rewording_positional_errors(kind: type[Config], arguments: Sequence[str]) -> Iterator[None]:
    """Rewords an InputError about the positional argument, unless the user typed it as a flag.

    `bluffbox sweep compare` sets the flag `--swept`, but the user has never seen that name. So a
    message that starts with the flag describes the argument instead.
    """
    flag = f"--{kind.positional}"
    try:
        yield
    except InputError as error:
        was_typed = any(text.partition("=")[0] == flag for text in arguments)
        match = re.match(rf"{flag}(:? .*)", str(error), re.DOTALL)
        if not kind.positional or was_typed or not match:
            raise
        raise InputError(settings_of(kind)[kind.positional].summary + match[1]) from error


def _parse_flags(kind: type[Config], arguments: Sequence[str]) -> dict[str, Any]:
    registry = flags.FlagValues()
    for field in dataclasses.fields(kind):
        setting = setting_of(field)
        if value_type(field) is bool and field.default is not None:
            flags.DEFINE_boolean(field.name, None, setting.help, registry)
        elif setting.joiner:
            flags.DEFINE_multi_string(field.name, None, setting.help, registry)
        else:
            flags.DEFINE_string(field.name, None, setting.help, registry)
    try:
        _, *stray = registry([kind.command, *(_normalise_flag(kind, text) for text in arguments)])
    except flags.UnrecognizedFlagError as error:
        value = error.flagvalue.partition("=")[2]
        hint = hints.for_unknown_flag(settings_of(kind), error.flagname, value)
        hint = hint or "--help lists its flags"
        raise InputError(f"{kind.command} has no flag --{error.flagname}; {hint}") from None
    except flags.IllegalFlagValueError as error:
        raise InputError(
            f"{str(error).split(': ')[0].removeprefix('flag ')} must be true or false"
        ) from None
    except flags.Error as error:
        raise InputError(str(error)) from None
    given = {name: registry[name].value for name in registry if registry[name].present}
    if stray and kind.positional:
        takes_many = settings_of(kind)[kind.positional].joiner
        given[kind.positional], stray = (stray, []) if takes_many else (stray[0], stray[1:])
    if stray:
        raise InputError(
            f"unexpected argument {stray[0]!r}; write flags as --name=value, switches as --name "
            "or --name=false, and put quotes around a value that has spaces"
        )
    return given


def _normalise_flag(kind: type[Config], argument: str) -> str:
    """Normalises a flag: --batch-size becomes --batch_size, and a bare switch gets its value."""
    argument = re.sub(r"^--([\w-]+)", lambda m: f"--{m[1].replace('-', '_').lower()}", argument)
    for field in dataclasses.fields(kind):
        if value_type(field) is bool and argument in (f"--{field.name}", f"--no{field.name}"):
            return f"--{field.name}={argument == f'--{field.name}'}"
    return argument
