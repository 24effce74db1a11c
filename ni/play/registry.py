"""Agents by name: `zi`, `ni:rollouts=256:power=2`, or the import path of a user's own."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bluffbox_common import formats, instantiate, saved_objects, sweeps
from bluffbox_common.errors import InputError
from bluffbox_common.specs import Spec
from ni.agents.base import Agent, PolicyAgent
from ni.agents.ensemble import Ensemble, check_size
from ni.agents.plain import PythonBot
from ni.play import names
from ni.play.names import BUILT_IN, SAVED

AgentName = str | os.PathLike[str] | Agent  # or the agent itself


def make_agent(spec: AgentName) -> Agent:
    """Returns the agent that `spec` names, as `name:option=value:option=value`.

    A name with a dot is the import path of an `Agent`, of something that makes one, or of a plain
    bot: a function of one `Turn`. An option that takes a function, such as NI's `phi`, takes an
    import path too. The folder of a `dice_train` or `dice_solve` run, or of `save_agent`, names its
    agent. That of a sweep of `dice_train` names the mean of its networks.
    """
    if isinstance(spec, Agent):
        return spec
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"an agent is a name or an ni.Agent, not {spec!r}")
    parsed = names.parse(spec)
    if parsed.built_in:
        return instantiate.made(parsed, BUILT_IN[parsed.built_in])
    if parsed.is_saved:
        return instantiate.made(parsed, lambda: _saved(Path(parsed.name).expanduser()))
    if parsed.is_own_code:
        maker = instantiate.imported(parsed.name)
        return instantiate.noted(parsed, _imported(parsed, maker))
    raise InputError(
        f"there is no agent {parsed.name!r}; use one of {', '.join(BUILT_IN)}, "
        "a run folder, or an import path such as my_module.MyAgent"
    )


def make_agents(given: Sequence[AgentName]) -> list[Agent]:
    """Returns an agent for each of those `given`. A name that is repeated is made once."""
    named = {
        spec: make_agent(spec) for spec in dict.fromkeys(s for s in given if isinstance(s, str))
    }
    return [named[spec] if isinstance(spec, str) else make_agent(spec) for spec in given]


def _imported(spec: Spec, maker: Any) -> Agent:
    if isinstance(maker, Agent) and not spec.options:
        return maker
    if not callable(maker):
        raise InputError(
            f"{spec.name} is not an ni.Agent class, or a function that returns an agent"
        )
    if instantiate.sole_argument(maker) and not spec.options:
        return PythonBot(maker)
    agent = instantiate.made(spec, maker)
    if not isinstance(agent, Agent):
        raise InputError(f"{spec.name} gave a {type(agent).__name__}, not an ni.Agent")
    return agent


def _saved(path: Path) -> Agent:
    """Opens a run's folder or its file, by the kind of file that it has."""
    if file := formats.found_at(path, formats.PYTREE):
        return saved_objects.load(file, Agent)  # type: ignore[type-abstract]
    if file := formats.found_at(path, formats.LEARNER):
        return SAVED["learner"](file)
    if runs := sweeps.runs_in(path):
        return _ensemble(path, runs)
    files = formats.AGENT.file, formats.CHECKPOINT.file
    if path.name in files or any((path / file).exists() for file in files):
        return SAVED["network"](str(path))
    return SAVED["strategy"](str(path), fill_in=False)


def _ensemble(sweep: Path, runs: list[Path]) -> Agent:
    check_size(len(runs))
    agents = (_saved(run) for run in runs if _holds_policy(run))
    policies = [agent for agent in agents if isinstance(agent, PolicyAgent)]
    if len(policies) < len(runs):
        raise InputError(f"the sweep in {sweep} is no agent, as not all its runs trained a policy")
    return Ensemble.of(policies)


def _holds_policy(run: Path) -> bool:
    return any(formats.found_at(run, form) for form in (formats.AGENT, formats.LEARNER))
