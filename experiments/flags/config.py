"""Defines settings as frozen dataclasses. Each field is a flag, and its value is validated."""

import contextlib
import dataclasses
import decimal
import math
import os
import re
import typing
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

from absl import flags

from bluffbox_common import conditions
from bluffbox_common.conditions import Condition
from bluffbox_common.errors import InputError
from bluffbox_common.specs import is_import_path
from experiments.flags.hints import Guess

AUTO = "auto"  # A flag's text for None. The value is chosen to suit the other settings.
TENSORBOARD_HELP = (
    "Also log the learning curve for TensorBoard during training, in the run's subfolder "
    "tensorboard."
)

# A `result` setting is stored and determines the result. A `speed` setting is stored, but may
# change when a run is resumed. A `launch` setting is not stored.
Role = Literal["result", "speed", "launch"]
Field = dataclasses.Field[Any]


@dataclasses.dataclass(frozen=True)
class Setting:
    """The metadata of one flag: its help, the values that it accepts, and how it is stored.

    Attributes:
        help: The text for `--help` and the reference. Messages quote its first sentence.
        low: The smallest number accepted.
        high: The largest number accepted.
        choices: The only values accepted, if it is not empty.
        role: Whether the flag is stored, and whether it may change on a resume. See `Role`.
        joiner: If it is not empty, a repeated flag keeps all its values, joined by this text.
        importable: Whether an import path is accepted in place of a number or a choice.
        resolve_paths: Makes the paths in a value absolute, before the value is stored.
        guesses: What a user might type in place of this flag. See `hints`.
        is_folder: Whether a value that the user writes must be an existing folder. A stored value
            is not checked, because a run may have moved to another machine.
    """

    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: Sequence[str] = ()
    role: Role = "result"
    joiner: str = ""
    importable: bool = False
    resolve_paths: Callable[[str], str] = str
    guesses: Sequence[Guess] = ()
    is_folder: bool = False

    @property
    def summary(self) -> str:
        """The first sentence of the help, as a phrase that a message can quote."""
        sentence = self.help.partition(". ")[0].removesuffix(".")
        return sentence[0].lower() + sentence[1:]


def setting(
    default: Any, help: str, *limits: Any, needs: Sequence[Condition] = (), **details: Any
) -> Any:
    """Declares a flag. Giving the flag is an error unless every condition in `needs` holds."""
    return conditions.option(default, *needs, setting=Setting(help, *limits, **details))


def with_conditions(base: type, name: str, *needs: Condition) -> Any:
    """Redeclares a flag of the class `base`, with further conditions."""
    (field,) = (field for field in dataclasses.fields(base) if field.name == name)
    needs = *needs, *field.metadata["needs"]
    return conditions.option(field.default, *needs, setting=setting_of(field))


def _used(flag: str, what: str) -> Condition:
    """Returns the condition that a command does not list this common flag as `unused`."""
    return Condition(f"a command that {what}", lambda config: flag not in config.unused)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The flags that every command takes. A field also accepts text, as typed on a command line."""

    command: ClassVar[str]
    positional: ClassVar[str] = ""  # The setting that takes the positional arguments.
    # The common flags that this command ignores, and that its help leaves out. Giving one is an
    # error only if it asks for an output file, because a script may pass --seed to every command.
    unused: ClassVar[tuple[str, ...]] = ()

    seed: int = setting(0, "The seed of all random numbers.", 0, 2**32 - 1)
    out: str | None = setting(
        None, "The run folder. By default a new folder is made in runs/.", role="launch"
    )
    resume: bool = setting(False, "Continue the run in --out.", role="launch")
    checkpoint_seconds: float = setting(
        15.0, "The number of seconds between checkpoints.", 0, role="launch"
    )
    allow: str = setting(
        "",
        "Import paths that a stored run or a flagfile is allowed to call, separated by commas. "
        "Agent classes and your own code are already allowed.",
        role="launch",
        joiner=",",
    )
    plot: bool = setting(True, "Draw the run's plots.", role="speed")
    plot_format: str = setting(
        "png",
        "With pdf or svg, each plot is also saved in that format, at the width of a paper's "
        "column.",
        choices=("png", "pdf", "svg"),
        needs=[
            _used("plot_format", "draws plots"),
            Condition("--plot", lambda config: config.plot),
        ],
        role="speed",
    )
    tex: bool = setting(
        False,
        "Also write each table as LaTeX, with booktabs.",
        role="speed",
        needs=[_used("tex", "writes tables")],
    )

    def __new__(cls, **given: Any) -> Self:
        config = super().__new__(cls)
        vars(config)["_given"] = tuple(given)
        return config

    @property
    def given(self) -> dict[str, Any]:
        """The settings that the caller passed explicitly, by name."""
        return {name: getattr(self, name) for name in vars(self)["_given"]}

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, checked_value(field, getattr(self, field.name)))
        if self.resume and self.out is None:
            raise InputError("--resume needs --out, the folder of the run to continue")

    def refuse_inactive(self, named: Container[str]) -> None:
        """Raises an InputError if a flag in `named` has no effect and is not at its default."""
        conditions.refuse_inactive(self, named=named, prefix="--")

    def first_difference(self, earlier: Mapping[str, str]) -> str | None:
        """Returns the name of a setting in `earlier` whose value differs here, or None."""
        settings, current = settings_of(type(self)), self.stored()
        for name, text in earlier.items():
            if name not in current or settings[name].resolve_paths(str(text)) != current[name]:
                return name
        return None

    def stored(self, *roles: Role) -> dict[str, str]:
        """Returns the settings with these roles as flag text. By default, all stored settings."""
        return {
            name: setting.resolve_paths(as_text(getattr(self, name)))
            for name, setting in settings_of(type(self)).items()
            if setting.role in (roles or ("result", "speed"))
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class MultiDeviceConfig(Config):
    """The flags of every command that can use several devices."""

    devices: int | None = setting(
        None, "The total number of devices to use, over all processes.", 1, 1024, role="speed"
    )
    processes: int = setting(
        1,
        "The number of processes or hosts that run this command together.",
        1,
        1024,
        role="launch",
    )
    process_id: int = setting(
        0, "The index of this process. Only process 0 writes the run folder.", 0, role="launch"
    )
    coordinator: str | None = setting(
        None,
        "The address at which process 0 listens, as HOST:PORT.",
        role="launch",
        needs=[Condition("--processes", lambda config: config.processes > 1)],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.process_id >= self.processes:
            raise InputError(f"--process_id must be below --processes, which is {self.processes}")
        if self.processes > 1 and not re.fullmatch(r".+:[0-9]{1,5}", self.coordinator or ""):
            raise InputError("--processes needs --coordinator=HOST:PORT, the address of process 0")
        if (self.devices or 0) % self.processes:
            raise InputError(f"--devices must be a multiple of --processes={self.processes}")

    @property
    def sums_over_devices(self) -> bool:
        """Whether rounding depends on the number of devices. If so, a resume must keep it."""
        return False

    def stored(self, *roles: Role) -> dict[str, str]:
        devices_affect_result = self.sums_over_devices and "result" in roles
        return super().stored(*roles) | (
            {"devices": as_text(self.devices)} if devices_affect_result else {}
        )


def setting_of(field: Field) -> Setting:
    return field.metadata["setting"]


def settings_of(config_class: type[Config]) -> dict[str, Setting]:
    return {field.name: setting_of(field) for field in dataclasses.fields(config_class)}


def as_text(value: object) -> str:
    return AUTO if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def absolute_or_auto(text: str) -> str:
    return text if text == AUTO else absolute(text)


def value_type(field: Field) -> type:
    """Returns the type of a flag's value, such as `int` for `int | None`."""
    return (typing.get_args(field.type) or (field.type,))[0]


def describe_accepted(field: Field) -> str:
    """Describes the values that a flag accepts, for help and messages."""
    setting = setting_of(field)
    return _values(setting, value_type(field)) + (
        ", or an import path" if setting.importable else ""
    )


def _values(setting: Setting, kind: type) -> str:
    if setting.choices:
        return f"one of {', '.join(setting.choices)}"
    if kind not in (int, float):
        return "true or false" if kind is bool else "one line of text"
    number = "a whole number" if kind is int else "a number"
    if setting.high < math.inf:
        return f"{number} from {setting.low:,.15g} to {setting.high:,.15g}"
    return number if setting.low == -math.inf else f"{number} of at least {setting.low:,.15g}"


def parse_whole_number(text: str) -> int:
    """Parses a whole number, written as 1000000, 1_000_000, 1,000,000 or 1e6."""
    text = text.strip()
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", text):
        text = text.replace(",", "")
    try:
        number = decimal.Decimal(text)
        if number.adjusted() < 30 and number == number.to_integral_value():
            return int(number)
    except ArithmeticError:
        pass
    raise InputError(f"{text!r} is not a whole number")


def split_commas(text: str) -> list[str]:
    """Splits a comma-separated value, and drops the empty parts."""
    return [part.strip() for part in text.split(",") if part.strip()]


def checked_value(field: Field, value: Any) -> Any:
    """Returns a flag's parsed value, which is None for `auto`, or raises an InputError."""
    setting, optional = setting_of(field), bool(typing.get_args(field.type))
    if optional and (value is None or str(value).strip().lower() == AUTO):
        return None
    if (
        setting.importable
        and isinstance(value, str)
        and is_import_path(value.split(":")[0].split("=")[-1].strip())
    ):
        return value.strip()
    try:
        return _converted(value_type(field), value, setting)
    except (ValueError, TypeError):
        raise InputError(
            f"--{field.name} must be {describe_accepted(field)}, not {value!r}"
        ) from None


def _converted(kind: type, value: Any, setting: Setting) -> Any:
    """Parses a value with absl's parser for its type. An invalid value raises a ValueError."""
    if kind is str and isinstance(value, list | tuple):
        return (setting.joiner or ",").join(_converted(str, part, setting) for part in value)
    text = str(value).strip()
    if kind is bool:
        return flags.BooleanParser().parse(text)
    if kind is not str:
        number = parse_whole_number(text) if kind is int else float(value)
        if not math.isfinite(number):
            raise ValueError(text)
        parser = flags.IntegerParser if kind is int else flags.FloatParser
        return parser(setting.low, setting.high).parse(number)  # type: ignore[arg-type]
    if setting.choices:
        return flags.EnumParser(setting.choices, case_sensitive=False).parse(text.replace("-", "_"))
    if not isinstance(value, str | os.PathLike | Integral) or re.search("[\0\r\n]", text):
        raise ValueError(text)
    return text


@contextlib.contextmanager
def prefix_errors(*names: str) -> Iterator[None]:
    """Prefixes these flags' names to the message of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        prefix = f"{', '.join(f'--{name}' for name in names)}: " if names else ""
        raise InputError(prefix + str(error).removeprefix(prefix)) from error


def absolute(path: str) -> str:
    """Makes a path absolute, so that config.flags reproduces the run from any folder."""
    return os.path.abspath(os.path.expanduser(path))
