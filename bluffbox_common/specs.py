"""Things named in text, as `name:option=value:option=value`. A name may be an import path."""

import inspect
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bluffbox_common import sources
from bluffbox_common.errors import InputError

_WORDS = {"true": True, "false": False, "none": None}


def split(spec: str) -> tuple[str, list[str]]:
    """Returns the name and the settings. A colon before a slash is a Windows drive's."""
    name, *settings = (part.strip() for part in re.split(r":(?![\\/])", spec))
    return name, settings


def is_import_path(name: str) -> bool:
    return "." in name and all(part.isidentifier() for part in name.split("."))


def sole_argument(function: Any) -> str | None:
    """Returns the name of a plain function's one required argument, if that is what it is."""
    if not inspect.isfunction(function):
        return None
    parameters = inspect.signature(function).parameters.values()
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    return required[0] if len(required) == 1 else None


def made(name: str, maker: Callable[..., Any], settings: list[str], *arguments: Any) -> Any:
    """Calls `maker` with the `settings` as keyword arguments."""
    options = _options(name, maker, settings)
    try:
        return maker(*arguments, **options)
    except InputError:
        raise
    except (TypeError, ValueError) as error:  # The user's own class refuses its options.
        raise InputError(f"cannot make {':'.join([name, *settings])!r}: {error}") from error


def _options(name: str, maker: Callable[..., Any], settings: list[str]) -> dict[str, Any]:
    parameters = inspect.signature(maker).parameters
    options = {}
    for setting in settings:
        option, equals, text = (part.strip() for part in setting.partition("="))
        if option not in parameters:
            known = f"its options are {', '.join(parameters)}" if parameters else "it takes none"
            raise InputError(f"{name} has no option {option!r}; {known}")
        if not equals or not text:
            raise InputError(f"the option {option} needs a value, as in {name}:{option}=VALUE")
        if option in options:
            raise InputError(f"the option {option} of {name} is given twice")
        options[option] = _value(parameters[option], text)
    return options


def _value(parameter: inspect.Parameter, text: str) -> Any:
    """Reads an option's text as the kind of value that its annotation or default suggests."""
    annotation = parameter.annotation
    kind = getattr(annotation, "__name__", "") if isinstance(annotation, type) else str(annotation)
    if annotation is parameter.empty:
        kind = type(parameter.default).__name__
    if "Callable" in kind and "." in text:
        return imported(text)
    if kind.startswith("str"):
        return text
    if kind == "bool":
        if text.lower() not in ("true", "false", "1", "0"):
            raise InputError(f"{parameter.name} must be true or false, not {text!r}")
        return text.lower() in ("true", "1")
    try:
        number = float(text)
    except ValueError:
        if kind in ("int", "float") or (kind == "float | None" and text.lower() != "none"):
            raise InputError(f"{parameter.name} must be a number, not {text!r}") from None
        return _WORDS.get(text.lower(), text)
    return int(number) if number.is_integer() and not kind.startswith("float") else number


def imported(path: str) -> Any:
    try:
        found = (sources.gate.get() or pkgutil.resolve_name)(path)
    except InputError:
        raise
    except Exception as error:  # Importing runs the user's module, which can raise anything.
        raise InputError(f"cannot import {path}: {type(error).__name__}: {error}") from error
    if file := getattr(inspect.getmodule(found), "__file__", None):
        sources.note(Path(file))
    return found
