"""Parses the text that names an agent or a player: `Label=name:option=value:option=value`."""

import dataclasses
import enum
import os
import re
import zipfile
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple, Self

from bluffbox_common.errors import InputError, printable


class Kind(enum.Enum):
    """What a name stands for."""

    BUILT_IN = enum.auto()
    SAVED = enum.auto()  # a run's folder, or its file
    USER_CODE = enum.auto()  # an import path
    UNKNOWN = enum.auto()


class SpecOption(NamedTuple):
    name: str
    value: str  # empty if none was given


@dataclasses.dataclass(frozen=True)
class Spec:
    """A name and its options. Parsing one imports nothing and opens no run.

    Attributes:
        kind: What the name stands for.
        name: The built-in name, the path or the import path.
        options: The options, in the order given.
        text: The whole spec as text. It is exactly as typed, unless the spec has been changed.
        label: What to call it in tables and plots, if that was given.
    """

    kind: Kind
    name: str
    options: tuple[SpecOption, ...]
    text: str
    label: str = ""

    @classmethod
    def parse(cls, given: str | os.PathLike[str], built_in: Container[str]) -> Self:
        """Parses `given`, trying a `built_in` name first, then a path, then an import path."""
        if not isinstance(given, str):
            return cls(Kind.SAVED, os.fspath(given), (), os.fspath(given))
        unlabelled = cls._unlabelled(given, built_in)
        if unlabelled.kind is Kind.UNKNOWN and (
            match := re.fullmatch(r"([^=:]*[^=:\s])\s*=(.+)", given)
        ):
            named = cls._unlabelled(match[2].strip(), built_in)
            # A missing folder such as runs/rate=0.1 must not be read as a label.
            if named.kind is not Kind.UNKNOWN or not re.search(r"[\\/]", match[1]):
                return dataclasses.replace(named, text=given, label=printable(match[1].strip()))
        return unlabelled

    @classmethod
    def _unlabelled(cls, text: str, built_in: Container[str]) -> Self:
        parts = re.split(r":(?![\\/])", text)  # A colon before a slash ends a Windows drive.
        name = parts[0].strip()
        if name.lower() in built_in:
            return cls(Kind.BUILT_IN, name, _options(parts[1:]), text)
        for cut in range(len(parts), 0, -1):  # A path may have colons of its own.
            if _is_saved(path := ":".join(parts[:cut]).strip()):
                return cls(Kind.SAVED, path, _options(parts[cut:]), text)
        is_code = is_import_path(name) and not name.endswith(".npz")
        return cls(Kind.USER_CODE if is_code else Kind.UNKNOWN, name, _options(parts[1:]), text)

    @property
    def built_in(self) -> str | None:
        """The name in its registry's spelling, if it is built in."""
        return self.name.lower() if self.kind is Kind.BUILT_IN else None

    @property
    def is_saved(self) -> bool:
        return self.kind is Kind.SAVED

    @property
    def is_user_code(self) -> bool:
        return self.kind is Kind.USER_CODE

    def has(self, option: str) -> bool:
        return any(name == option for name, _ in self.options)

    def with_option(self, name: str, value: object) -> Self:
        """Returns the spec with this option added last, replacing any option of the same name."""
        others = (option for option in self.options if option.name != name)
        return self._changed(self.name, (*others, SpecOption(name, str(value))))

    def renamed(self, name: str) -> Self:
        """Returns the spec with another name for the same thing."""
        return self._changed(name, self.options)

    def with_paths(
        self,
        change: Callable[[str], str],
        is_path: Callable[[SpecOption], bool] = lambda option: False,
    ) -> Self:
        """Applies `change` to a saved run's path, and to each option that `is_path` selects."""
        options = (
            SpecOption(option.name, change(option.value)) if is_path(option) else option
            for option in self.options
        )
        return self._changed(change(self.name) if self.is_saved else self.name, tuple(options))

    def _changed(self, name: str, options: tuple[SpecOption, ...]) -> Self:
        if (name, options) == (self.name, self.options):
            return self
        head = f"{self.label}={name}" if self.label else name
        text = ":".join([head, *map("=".join, options)])
        return dataclasses.replace(self, name=name, options=options, text=text)


def pool(text: str, built_in: Container[str]) -> list[str]:
    """Splits a pool such as `zi+ei+runs/a` into its members.

    A + does not split if it is part of a number, a label or a path that exists.
    """
    parts, members = re.split(r"\+(?![0-9.]+(?:$|[:+]))", text), []
    while parts:
        count = _parts_of_first(parts, built_in)
        members.append("+".join(parts[:count]).strip())
        parts = parts[count:]
    return members


def _parts_of_first(parts: list[str], built_in: Container[str]) -> int:
    """Returns how many of the `parts` between the + signs make up the first member of a pool."""
    for count in range(len(parts), 1, -1):
        spec = Spec.parse("+".join(parts[:count]), built_in)
        paths = [spec.name] if spec.is_saved else [option.value for option in spec.options]
        is_one_member = spec.kind is not Kind.UNKNOWN and "+" not in spec.label
        if is_one_member and any("+" in path and _is_saved(path) for path in paths):
            return count
    rest = "+".join(parts)
    if not (label := re.match(r"[^=:]*\+[^=:]*(?==)", rest)):
        return 1
    *before, last = label[0].split("+")
    if any(Spec.parse(part, built_in).kind is not Kind.UNKNOWN for part in before if part.strip()):
        first = before[0].strip()
        raise InputError(
            f"{rest!r} could be one agent with the label {label[0]!r}, or a pool; take the + out "
            f"of the label, or label each member, as in {first}={first}+{last.strip()}=..."
        )
    return len(before) + _parts_of_first(
        ["label" + parts[len(before)], *parts[len(before) + 1 :]], built_in
    )


def is_import_path(name: str) -> bool:
    return "." in name and all(part.isidentifier() for part in name.split("."))


def _options(parts: Iterable[str]) -> tuple[SpecOption, ...]:
    halves = (part.partition("=") for part in parts)
    return tuple(SpecOption(name.strip(), value.strip()) for name, _, value in halves)


def _is_saved(path: str) -> bool:
    """Returns whether `path` is a folder or an archive.

    Any `.npz` file counts, even a damaged one, so that opening it can report what is wrong.
    """
    path = os.path.expanduser(path)
    if os.path.isfile(path):
        return path.endswith(".npz") or zipfile.is_zipfile(path)
    return os.path.isdir(path)
