"""Reads and writes flagfiles. The format is absl's, in any common encoding and line ending."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from bluffbox_common import formats
from bluffbox_common.errors import InputError
from bluffbox_common.migrations import flags as migrations

MAX_BYTES = 1_000_000

# These flags take paths or free text. In their values, "# " starts a comment, but "#x" does not.
_FREE_TEXT = (
    "out|title|player|opponent|start|run|runs|base|agent|agents|opponents|position|flagfile"
)
_FLAG = re.compile(
    rf"""\s* --?(?P<name>(?P<text>{_FREE_TEXT})(?![\w-])|[A-Za-z][\w-]*)
    (?: (?:\s*=\s*|\s+(?![\s\#]|--|$))
        (?: "(?P<double>(?:[^"]|"")*)" | '(?P<single>[^']*)' | [“‘](?P<curly>[^”’]*)[”’]
          | (?P<bare>.*?) ) )?
    (?= \s+--[A-Za-z] | \s+\#(?(bare)(?(text)(?!\S))) | \s*$ )""",
    re.VERBOSE,
)


class Argument(NamedTuple):
    text: str
    file: Path | None  # the flagfile that holds it, or None if it was typed


class RunHeader(NamedTuple):
    command: str
    version: int


def expand(arguments: Iterable[str], open_files: tuple[Path, ...] = ()) -> list[Argument]:
    """Replaces each `--flagfile=PATH` by the flags in that file.

    `open_files` holds the flagfiles that are being expanded, from the outermost to the innermost.
    """
    expanded, rest = [], iter(arguments)
    for argument in rest:
        name, equals, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            expanded.append(Argument(argument, open_files[-1] if open_files else None))
            continue
        if not (value := value if equals else next(rest, "")):
            raise InputError("--flagfile needs the path of a file")
        path = Path(value).expanduser()
        if path.resolve() in (outer.resolve() for outer in open_files):
            raise InputError(f"the flagfile {path} includes itself")
        if not (flags := read(path)):
            raise InputError(
                f"the flagfile {path} has no flags; write one per line, as in --seed=1"
            )
        expanded += expand(flags, (*open_files, path))
    return expanded


def run_header(path: Path) -> RunHeader | None:
    """Returns the command and format version if the file is a run's `config.flags`, or a copy."""
    if not (match := formats.CONFIG_HEADER.match(text_of(path))):
        return None
    formats.check_version(path, int(match[2]), formats.TEXT_VERSIONS["config"])
    return RunHeader(match[1], int(match[2]))


def read(path: Path) -> list[str]:
    """Returns a file's flags as `--name=value`. An earlier release's flags are migrated."""
    flags = _flags_in(path)
    if not (header := run_header(path)):
        return flags
    stored = dict(flag[2:].split("=", 1) for flag in flags if "=" in flag)
    migrated = migrations.migrated(*header, stored)
    if migrated == stored:
        return flags
    switches = (flag for flag in flags if "=" not in flag)  # A user may add these to a copy.
    return [*(f"--{name}={value}" for name, value in migrated.items()), *switches]


def options_in(path: Path) -> set[str]:
    """Returns the names of the options in a run's flag values, such as `power` in ni:power=2."""
    if not path.is_file() or not run_header(path):
        return set()
    values = (flag.partition("=")[2] for flag in read(path))
    return {name for value in values for name in re.findall(r"(\w+)\s*=", value)}


def _flags_in(path: Path) -> list[str]:
    """Parses a file into flags. Quotes and comments work as in a shell."""
    flags: list[str] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text_of(path)), 1):
        rest = line.strip().removesuffix(" \\")
        while rest and not rest.startswith(("#", "//")):
            if (
                not rest.startswith("--")
                and not _FLAG.match(rest)
                and flags
                and "=" not in flags[-1]
            ):
                rest = f"{flags.pop()}={rest}"  # absl takes the next line for a flag's value.
            if not (match := _FLAG.match(rest)):
                raise InputError(f"{path}, line {number}: expected --flag=value, not {rest[:40]!r}")
            if match["double"] is not None:
                values = [match["double"].replace('""', '"')]
            else:
                values = [v for v in match.group("single", "curly", "bare") if v is not None]
            if re.search("[\udc80-\udcff]", "".join(values)):
                raise InputError(
                    f"{path}, line {number}: the value of --{match['name']} is not UTF-8; save the "
                    "file as UTF-8"
                )
            flags.append("=".join([f"--{match['name']}", *values]))
            rest = rest[match.end() :].strip()
    return flags


def text_of(path: Path) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the flagfile {path}: {error.strerror}") from None
    try:  # An invalid byte is harmless in a comment, so keep it. `_flags_in` checks the values.
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError:
        text = "\0"
    if len(data) > MAX_BYTES or "\0" in text:
        raise InputError(
            f"{path} is not a flagfile: expected up to 1 MB of text, with one flag per line"
        )
    return text


def format_flags(values: Mapping[str, str]) -> str:
    def quoted(value: str) -> str:
        plain = not re.search(r"""^["'“‘#]|\s(#|--|\\$)""", value)
        return value if plain else '"' + value.replace('"', '""') + '"'

    return "".join(f"--{name}={quoted(value)}\n" for name, value in values.items())
