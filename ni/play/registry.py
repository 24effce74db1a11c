"""Agents by name: `zi`, `ni:rollouts=256:power=2`, or the import path of a user's own."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bluffbox_common import specs, storage
from bluffbox_common.errors import InputError
from ni.agents import baselines, bots
from ni.agents.base import Agent
from ni.agents.equilibrium import Equilibrium
from ni.agents.generated import Generated
from ni.agents.plain import PythonBot
from ni.naive.agent import NI
from ni.naive.population import Population
from ni.selfplay import agent as selfplay

BUILT_IN: dict[str, Callable[..., Agent]] = {
    "random": baselines.Random,
    "zi": baselines.ZI,
    "ei": baselines.EI,
    "ni": NI,
    "selfplay": selfplay.load,
    "generated": Generated.of,
    "population": lambda: Population.of(),
    "equilibrium": Equilibrium,
    **bots.TUNING,
    **bots.HELD_OUT,
}


def make_agent(spec: str | os.PathLike[str] | Agent) -> Agent:
    """Returns the agent that `spec` names, as `name:option=value:option=value`.

    A name with a dot is the import path of an `Agent`, of something that makes one, or of a plain
    bot: a function of one `Turn`. An option that takes a function, such as NI's `phi`, takes an
    import path too. The folder of a `dice_train` or `dice_solve` run names its agent.
    """
    if isinstance(spec, Agent):
        return spec
    if isinstance(spec, os.PathLike):
        return _saved(Path(spec))
    if not isinstance(spec, str):
        raise InputError(f"an agent is a name or an ni.Agent, not {spec!r}")
    name, settings = specs.split(spec)
    if name.lower() in BUILT_IN:
        maker: Any = BUILT_IN[name.lower()]
    elif spec.strip() and _is_saved(Path(spec.strip()).expanduser()):
        return _saved(Path(spec.strip()))
    elif "." in name:
        maker = specs.imported(name)
    else:
        raise InputError(
            f"there is no agent {name!r}; use one of {', '.join(BUILT_IN)}, "
            "a run folder, or an import path such as my_module.MyAgent"
        )
    if isinstance(maker, Agent) and not settings:
        return maker
    if not callable(maker):
        raise InputError(f"{name} is not an ni.Agent class, or a function that returns an agent")
    if specs.sole_argument(maker) and not settings:
        return PythonBot(maker)
    agent = specs.made(name, maker, settings)
    if not isinstance(agent, Agent):
        raise InputError(f"{name} gave a {type(agent).__name__}, not an ni.Agent")
    return agent


def make_agents(given: Sequence[str | Agent]) -> list[Agent]:
    """Returns an agent for each of those `given`. A name that is repeated is made once."""
    named = {
        spec: make_agent(spec) for spec in dict.fromkeys(s for s in given if isinstance(s, str))
    }
    return [named[spec] if isinstance(spec, str) else make_agent(spec) for spec in given]


def _is_saved(path: Path) -> bool:
    return os.path.isdir(path) or (path.suffix == ".npz" and os.path.exists(path))


def _saved(path: Path) -> Agent:
    path = path.expanduser()
    trained = path.name in (selfplay.FILE_NAME, storage.CHECKPOINT) or any(
        (path / name).exists() for name in (selfplay.FILE_NAME, storage.CHECKPOINT)
    )
    return selfplay.load(path) if trained else Equilibrium(str(path))
