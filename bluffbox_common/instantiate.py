"""Builds the object that a `Spec` names: imports a user's code, and calls it with typed options."""

import inspect
import os
import sys
import typing
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import Any, TypeVar

from bluffbox_common import digests, shadowing, sources, trust
from bluffbox_common.errors import InputError
from bluffbox_common.specs import Spec, is_import_path

T = TypeVar("T")
_LITERALS = {"true": True, "false": False, "none": None}


def import_object(path: str) -> Any:
    """Returns the object at an import path, and records its modules as inputs of the run."""
    shadowing.refuse_if_shadowed(path)
    try:
        imported = trust.resolve(path)
    except InputError:
        raise
    except Exception as error:  # Importing runs the user's module, which can raise anything.
        hint = shadowing.hint(path, error.name if isinstance(error, ImportError) else None)
        raise InputError(f"cannot import {path}: {type(error).__name__}: {error}{hint}") from error
    if file := getattr(inspect.getmodule(imported), "__file__", None):
        sources.record_file(Path(file))
    sources.record_modules([path])
    return imported


def record_as_input(spec: Spec, value: T) -> T:
    """Records a digest of `value` as an input of the run, and returns `value`.

    The user's code made `value`, and may have read files that the run does not know of.
    """
    sources.record_object(spec.text, lambda: digests.of(value, _loaded_with(spec.name)))
    return value


def _loaded_with(path: str) -> list[ModuleType]:
    """Returns the user's modules that are loaded whenever `path` is."""
    return [
        sys.modules[name]
        for name in sources.user_modules([path], lazy=False)
        if name in sys.modules
    ]


def sole_argument(function: object) -> str | None:
    """Returns the name of a plain function's only required argument, or else None."""
    if not inspect.isfunction(function):
        return None
    parameters = inspect.signature(function).parameters.values()
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    return required[0] if len(required) == 1 else None


def build(spec: Spec, factory: Callable[..., T], *arguments: object) -> T:
    """Calls `factory` with the options of `spec` as keyword arguments."""
    options = _options(spec, factory)
    try:
        return factory(*arguments, **options)
    except InputError:
        raise
    except (TypeError, ValueError) as error:  # The user's own class rejects its options.
        raise InputError(f"cannot make {spec.text!r}: {error}") from error


def _options(spec: Spec, factory: Callable[..., object]) -> dict[str, object]:
    try:
        parameters, name = inspect.signature(factory, eval_str=True).parameters, spec.name
    except NameError:  # An annotation names a type that is imported only for type checking.
        parameters, name = inspect.signature(factory).parameters, spec.name
    options = {}
    for option, text in spec.options:
        if option not in parameters:
            known = f"its options are {', '.join(parameters)}" if parameters else "it takes none"
            raise InputError(f"{name} has no option {option!r}; {known}")
        if not text:
            raise InputError(f"the option {option} needs a value, as in {name}:{option}=VALUE")
        if option in options:
            raise InputError(f"the option {option} of {name} is given twice")
        options[option] = _value(parameters[option], text)
    return options


def _value(parameter: inspect.Parameter, text: str) -> object:
    """Parses an option's text as one of the types that the parameter accepts."""
    types, name = _accepted_types(parameter), parameter.name
    is_file = str in types and os.path.exists(os.path.expanduser(text))
    if Callable in types and is_import_path(text) and not is_file:
        return import_object(text)
    if types[0] is str:
        return text
    if types == [bool]:
        if text.lower() not in ("true", "false", "1", "0"):
            raise InputError(f"{name} must be true or false, not {text!r}")
        return text.lower() in ("true", "1")
    try:
        number = float(text)
    except ValueError:
        needs_number = set(types) <= {int, float, NoneType} and types != [NoneType]
        if needs_number and not (NoneType in types and text.lower() == "none"):
            raise InputError(f"{name} must be a number, not {text!r}") from None
        return _LITERALS.get(text.lower(), text)
    return int(number) if number.is_integer() and types[0] is not float else number


def _accepted_types(parameter: inspect.Parameter) -> list[Any]:
    """Returns the types in a parameter's annotation, or else the type of its default.

    Any function type is returned as `Callable`.
    """

    def types_in(annotation: Any) -> list[Any]:
        origin = typing.get_origin(annotation)
        if origin in (typing.Union, UnionType, tuple):
            return [kind for part in typing.get_args(annotation) for kind in types_in(part)]
        return [origin or annotation]

    if parameter.annotation is parameter.empty or isinstance(parameter.annotation, str):
        return [Callable if inspect.isroutine(parameter.default) else type(parameter.default)]
    types = types_in(parameter.annotation)
    return [tuple, *types] if typing.get_origin(parameter.annotation) is tuple else types
