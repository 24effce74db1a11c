"""Agents by name: `zi`, `ni:rollouts=256:power=2`, or the import path of a user's own."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Sequence
from typing import Any

from bluffbox_common.errors import InputError
from ni.agents import baselines, bots
from ni.agents.base import Agent
from ni.agents.equilibrium import Equilibrium
from ni.agents.plain import PythonBot
from ni.naive.agent import NI

BUILT_IN: dict[str, Callable[..., Agent]] = {
    "random": baselines.Random,
    "zi": baselines.ZI,
    "ei": baselines.EI,
    "ni": NI,
    "equilibrium": Equilibrium,
    **bots.TUNING,
    **bots.HELD_OUT,
}

_WORDS = {"true": True, "false": False, "none": None}


def make_agent(spec: str | Agent) -> Agent:
    """Returns the agent that `spec` names, as `name:option=value:option=value`.

    A name with a dot is the import path of an `Agent`, of something that makes one, or of a plain
    bot: a function of one `Turn`. An option that takes a function, such as NI's `phi`, takes an
    import path too.
    """
    if isinstance(spec, Agent):
        return spec
    if not isinstance(spec, str):
        raise InputError(f"an agent is a name or an ni.Agent, not {spec!r}")
    # A colon before a slash is a Windows drive's, not a separator.
    name, *settings = (part.strip() for part in re.split(r":(?![\\/])", spec))
    if name.lower() in BUILT_IN:
        maker: Any = BUILT_IN[name.lower()]
    elif "." in name:
        maker = _imported(name)
    else:
        raise InputError(
            f"there is no agent {name!r}; use one of {', '.join(BUILT_IN)}, "
            "or an import path such as my_module.MyAgent"
        )
    if isinstance(maker, Agent) and not settings:
        return maker
    if not callable(maker):
        raise InputError(f"{name} is not an ni.Agent class, or a function that returns an agent")
    if inspect.isfunction(maker) and not settings:
        parameters = inspect.signature(maker).parameters.values()
        if sum(parameter.default is parameter.empty for parameter in parameters) == 1:
            return PythonBot(maker)
    try:
        agent = maker(**_options(name, maker, settings))
    except InputError:
        raise
    except (TypeError, ValueError) as error:  # The user's own class refuses its options.
        raise InputError(f"cannot make the agent {spec!r}: {error}") from error
    if not isinstance(agent, Agent):
        raise InputError(f"{name} gave a {type(agent).__name__}, not an ni.Agent")
    return agent


def make_agents(specs: Sequence[str | Agent]) -> list[Agent]:
    """Returns an agent for each of `specs`. A name that is repeated is made once."""
    named = {
        spec: make_agent(spec) for spec in dict.fromkeys(s for s in specs if isinstance(s, str))
    }
    return [named[spec] if isinstance(spec, str) else make_agent(spec) for spec in specs]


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
        return _imported(text)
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


def _imported(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # Importing runs the user's module, which can raise anything.
        raise InputError(f"cannot import {path}: {type(error).__name__}: {error}") from error
