"""Parses a sweep's grid, and builds the settings at each of its points."""

import dataclasses
import itertools
import math
from typing import Any

from bluffbox_common.errors import InputError
from bluffbox_common.specs import Spec
from experiments.flags import hints
from experiments.flags.config import Config, settings_of
from experiments.sweep import MAX_RUNS
from ni.learners.names import LEARNERS
from ni.play import names


def parse(text: str, split: bool = True) -> dict[str, list[str]]:
    """Parses text such as `learning_rate=0.1,0.2; agents=ni,zi|ni,ei` into each axis's values.

    If `split` is false, all the text after a name is one value.
    """
    axes = {}
    for part in filter(str.strip, text.split(";")):
        name, equals, values = (piece.strip() for piece in part.partition("="))
        name = name.lstrip("-").replace("-", "_")
        if not equals or not values:
            raise InputError(f"expected NAME=VALUE,VALUE and so on, not {part.strip()!r}")
        if name in axes:
            raise InputError(f"{name} is given twice")
        separator = "|" if "|" in values else ","
        if split and name == "agents" and separator == ",":
            raise InputError(
                "each value of agents is a line-up with commas, so put | between line-ups, as in "
                "agents=ni,zi|ni,ei; for a single line-up, use --set"
            )
        listed = (
            [value.strip() for value in values.split(separator) if value.strip()]
            if split
            else [values]
        )
        axes[name] = list(dict.fromkeys(listed or [values]))
    return axes


def points(axes: dict[str, list[str]], seeds: int) -> list[dict[str, str]]:
    if (runs := seeds * math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(
            f"the grid and --seeds give {runs:,} runs, but a sweep can have at most {MAX_RUNS:,}"
        )
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def settings_at(config_class: type[Config], point: dict[str, str]) -> dict[str, Any]:
    """Returns the command's flags at one point of the grid.

    A key NAME.OPTION in `point` sets that option of every agent or learner called NAME.
    """
    fields = {field.name: field for field in dataclasses.fields(config_class)}
    flags = {name: value for name, value in point.items() if "." not in name}
    settings = settings_of(config_class)
    for name, value in flags.items():
        if name not in fields:
            hint = hints.for_unknown_flag(settings, name, value, prefix="")
            hint = hint or "to set an agent's option, write AGENT.OPTION, as in ni.power"
            raise InputError(f"{config_class.command} has no flag {name}; {hint}")
        if name in ("seed", "devices") or settings[name].role == "launch":
            raise InputError(f"the sweep sets {name} for each run; see 'bluffbox sweep --help'")
        hints.check_value(settings, name, value, prefix="")
    agent_flag = next((name for name in ("agents", "agent", "learner") if name in fields), None)
    for name in (name for name in point if name not in flags):
        agent, _, option = name.rpartition(".")
        listed = (
            flags.get(agent_flag, str(fields[agent_flag].default)).split(",") if agent_flag else []
        )
        specs = [Spec.parse(text, {*names.BUILT_IN, *LEARNERS}) for text in listed]
        named = [agent in (spec.name, spec.label) for spec in specs]
        if agent_flag is None or not any(named):
            what = "learner" if agent_flag == "learner" else "agent"
            raise InputError(f"{name} sets an option of {agent}, but no {what} has that name")
        changed = (
            spec.with_option(option, point[name]) if is_named else spec
            for spec, is_named in zip(specs, named, strict=True)
        )
        flags[agent_flag] = ",".join(spec.text for spec in changed)
    return flags
