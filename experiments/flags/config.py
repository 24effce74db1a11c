"""Settings as frozen dataclasses. Each field is a flag, and checks itself."""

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

AUTO = "auto"  # How a flag spells None: the value is chosen to suit the other settings.
TENSORBOARD_HELP = "Also write the curve for TensorBoard as it comes, in the folder tensorboard."

# A `result` setting decides the result. A `speed` one is stored but may change on a resume, and a
# `launch` one is not stored.
Role = Literal["result", "speed", "launch"]
Field = dataclasses.Field[Any]


@dataclasses.dataclass(frozen=True)
class Setting:
    """What a setting accepts. With `joiner`, a flag that is given twice keeps both values.

    With `importable`, an import path may stand for a number or a choice. `anchor` makes the paths
    in a value absolute, for storing.
    """

    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: Sequence[str] = ()
    role: Role = "result"
    joiner: str = ""
    importable: bool = False
    anchor: Callable[[str], str] = str


def setting(
    default: Any, help: str, *limits: Any, needs: Sequence[Condition] = (), **details: Any
) -> Any:
    """Declares a flag. It is refused if it is given without all that it `needs`."""
    return conditions.option(default, *needs, setting=Setting(help, *limits, **details))


def also_needing(base: type, name: str, *needs: Condition) -> Any:
    """Declares a flag of a `base` class again, with further conditions."""
    (field,) = (field for field in dataclasses.fields(base) if field.name == name)
    needs = *needs, *field.metadata["needs"]
    return conditions.option(field.default, *needs, setting=setting_of(field))


def _used(flag: str, what: str) -> Condition:
    """Returns the condition of a flag that every `Config` has, and that some commands never use."""
    return Condition(f"a command that {what}", lambda config: flag not in config.unused)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """What every command takes. A field may be given as text, as a flag would give it."""

    command: ClassVar[str]
    positional: ClassVar[str] = ""  # The setting that takes arguments without a flag.
    # The settings below that it has no use for. Its help leaves them out. A script may give --seed
    # to every command, so only those that ask for a file are refused.
    unused: ClassVar[tuple[str, ...]] = ()

    seed: int = setting(0, "The seed of every random number.", 0, 2**32 - 1)
    out: str | None = setting(None, "The run folder; by default a new one in runs/.", role="launch")
    resume: bool = setting(False, "Continue the run in --out.", role="launch")
    checkpoint_seconds: float = setting(15.0, "Seconds between checkpoints.", 0, role="launch")
    allow: str = setting(
        "",
        "Import paths that a stored run or a flagfile may call, with commas, beside agent classes "
        "and your own code.",
        role="launch",
        joiner=",",
    )
    plot: bool = setting(True, "Draw the run's plots.", role="speed")
    plot_format: str = setting(
        "png",
        "With pdf or svg, each plot is also drawn in that form, at a paper's column width.",
        choices=("png", "pdf", "svg"),
        needs=[
            _used("plot_format", "draws plots"),
            Condition("--plot", lambda config: config.plot),
        ],
        role="speed",
    )
    tex: bool = setting(
        False,
        "Also write each table for LaTeX, with booktabs.",
        role="speed",
        needs=[_used("tex", "writes tables")],
    )

    def __new__(cls, **given: Any) -> Self:
        config = super().__new__(cls)
        vars(config)["_given"] = tuple(given)
        return config

    @property
    def given(self) -> dict[str, Any]:
        """The settings that were named, and not left to their defaults."""
        return {name: getattr(self, name) for name in vars(self)["_given"]}

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))
        if self.resume and self.out is None:
            raise InputError("--resume needs --out, the folder of the run to continue")

    def refuse_idle(self, named: Container[str]) -> None:
        """Refuses any of the `named` flags that can have no effect, unless it has its default."""
        conditions.refuse_idle(self, named=named, prefix="--")

    def differs(self, earlier: Mapping[str, str]) -> str | None:
        """Returns the name of a stored setting that has another value here, if any has."""
        settings, own = settings_of(type(self)), self.stored()
        for name, text in earlier.items():
            if name not in own or settings[name].anchor(str(text)) != own[name]:
                return name
        return None

    def stored(self, *roles: Role) -> dict[str, str]:
        """Returns the settings of those roles, or else all that are stored, as flag text."""
        return {
            name: setting.anchor(as_text(getattr(self, name)))
            for name, setting in settings_of(type(self)).items()
            if setting.role in (roles or ("result", "speed"))
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class Simulation(Config):
    """What every command that can use several devices takes."""

    devices: int | None = setting(
        None, "Devices to use, over all processes.", 1, 1024, role="speed"
    )
    processes: int = setting(1, "Processes or hosts that run this command.", 1, 1024, role="launch")
    process_id: int = setting(0, "This process's number. Number 0 writes.", 0, role="launch")
    coordinator: str | None = setting(
        None,
        "HOST:PORT at which process 0 listens.",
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
        """Whether the devices order its sums, so that a resume may not change their number."""
        return False

    def stored(self, *roles: Role) -> dict[str, str]:
        fixed = self.sums_over_devices and "result" in roles
        return super().stored(*roles) | ({"devices": as_text(self.devices)} if fixed else {})


def setting_of(field: Field) -> Setting:
    return field.metadata["setting"]


def settings_of(kind: type[Config]) -> dict[str, Setting]:
    return {field.name: setting_of(field) for field in dataclasses.fields(kind)}


def as_text(value: object) -> str:
    return AUTO if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def absolute_or_auto(text: str) -> str:
    return text if text == AUTO else absolute(text)


def kind_of(field: Field) -> type:
    return (typing.get_args(field.type) or (field.type,))[0]


def accepted(field: Field) -> str:
    setting = setting_of(field)
    return _values(setting, kind_of(field)) + (", or an import path" if setting.importable else "")


def _values(setting: Setting, kind: type) -> str:
    if setting.choices:
        return f"one of {', '.join(setting.choices)}"
    if kind not in (int, float):
        return "true or false" if kind is bool else "one line of text"
    number = "a whole number" if kind is int else "a number"
    if setting.high < math.inf:
        return f"{number} from {setting.low:,} to {setting.high:,}"
    return number if setting.low == -math.inf else f"{number} of at least {setting.low:,}"


def whole(text: str) -> int:
    """Reads 1000000, 1_000_000, 1,000,000 or 1e6."""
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


def listed(text: str) -> list[str]:
    """Returns the parts of a value that has commas between them."""
    return [part.strip() for part in text.split(",") if part.strip()]


def _checked(field: Field, given: Any) -> Any:
    setting, optional = setting_of(field), bool(typing.get_args(field.type))
    if optional and (given is None or str(given).strip().lower() == AUTO):
        return None
    if (
        setting.importable
        and isinstance(given, str)
        and is_import_path(given.split(":")[0].split("=")[-1].strip())
    ):
        return given.strip()
    try:
        return _converted(kind_of(field), given, setting)
    except (ValueError, TypeError):
        raise InputError(f"--{field.name} must be {accepted(field)}, not {given!r}") from None


def _converted(kind: type, value: Any, setting: Setting) -> Any:
    """Parses a value with absl's parser for its kind, which raises a ValueError if it is wrong."""
    if kind is str and isinstance(value, list | tuple):
        return (setting.joiner or ",").join(_converted(str, part, setting) for part in value)
    text = str(value).strip()
    if kind is bool:
        return flags.BooleanParser().parse(text)
    if kind is not str:
        number = whole(text) if kind is int else float(value)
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
def about(*names: str) -> Iterator[None]:
    """Names the flags that an InputError raised inside is about."""
    try:
        yield
    except InputError as error:
        prefix = f"{', '.join(f'--{name}' for name in names)}: "
        raise InputError(prefix + str(error).removeprefix(prefix)) from error


def absolute(path: str) -> str:
    """Makes a path absolute, so that config.flags repeats the run from any folder."""
    return os.path.abspath(os.path.expanduser(path))
