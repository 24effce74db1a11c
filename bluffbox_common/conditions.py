"""Declares when an option has an effect, and rejects an option that is set but has none.

An option is a field of a dataclass: a command's flag, or a setting of an agent or a learner. Its
declaration lists the conditions that it needs. An option with an unmet condition is inactive.
This module does not import JAX, so the modules that define flags can use it.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Container, Iterable, Iterator
from numbers import Real
from typing import Any, NamedTuple

from bluffbox_common.contexts import temporarily_set
from bluffbox_common.errors import InputError


class Condition(NamedTuple):
    """A requirement of an option. It is met if `holds(settings)`, and `needs` describes it."""

    needs: str
    holds: Callable[[Any], object]


class ContextCondition(NamedTuple):
    """A requirement on where the settings are used. It is met if `holds(settings, context)`.

    It is checked only once the context is known. The text `needs` may contain `{context.NAME}`.
    """

    needs: str
    holds: Callable[[Any, Any], object]


AnyCondition = Condition | ContextCondition
_allowed = contextvars.ContextVar("allowed_inactive", default=frozenset[str]())


def option(default: Any, *needs: AnyCondition, **metadata: Any) -> Any:
    """Declares a dataclass field that has an effect only if all the conditions `needs` are met."""
    return dataclasses.field(default=default, metadata={"needs": needs, **metadata})


def inactive_options(settings: Any, context: object = None) -> dict[str, str]:
    """Returns the name of each option that can have no effect, with its first unmet condition."""
    unmet = {field.name: _unmet(field, settings, context) for field in _fields(settings)}
    return {name: needs for name, needs in unmet.items() if needs}


def refuse_inactive(
    settings: Any, context: object = None, named: Container[str] | None = None, prefix: str = ""
) -> None:
    """Raises an InputError if an option that can have no effect is not at its default.

    Args:
        settings: A dataclass.
        context: The value that is passed to each `ContextCondition`.
        named: The names of the options to check, or None to check all.
        prefix: The text before the option's name in the message.
    """
    for field in _fields(settings):
        value = getattr(settings, field.name)
        is_exempt = field.name in _allowed.get() or (named is not None and field.name not in named)
        is_array = hasattr(value, "aval")  # It may be traced, and then its value is not known.
        if is_exempt or is_array or _is_default(field, value):
            continue
        if needs := _unmet(field, settings, context):
            raise InputError(f"{prefix}{field.name} would have no effect: it needs {needs}")


@contextlib.contextmanager
def allowing_inactive(names: Iterable[str]) -> Iterator[None]:
    """Inside this context, the named options are accepted even if they have no effect.

    A stored run needs this, because it must load with all of its settings.
    """
    with temporarily_set(_allowed, _allowed.get() | set(names)):
        yield


def _fields(settings: Any) -> list[dataclasses.Field[Any]]:
    fields = dataclasses.fields(settings) if dataclasses.is_dataclass(settings) else ()
    return [field for field in fields if field.metadata.get("needs")]


def _is_default(field: dataclasses.Field[Any], value: object) -> bool:
    return value is field.default or (isinstance(value, Real | str) and value == field.default)


def _unmet(field: dataclasses.Field[Any], settings: Any, context: object) -> str | None:
    for condition in field.metadata["needs"]:
        if isinstance(condition, Condition):
            if not condition.holds(settings):
                return condition.needs
        elif context is not None and not condition.holds(settings, context):
            return condition.needs.format(context=context)
    return None
