"""Creates agents by name: `zi`, `ni:rollouts=256:power=2`, or the import path of a user's agent."""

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
    """Returns the agent that `spec` describes, in the form `name:option=value:option=value`.

    The name may be:

    - A built-in agent, such as `ni` or `zi`.
    - An import path, which contains a dot. It leads to an `Agent`, to a class or function that
      creates an agent, or to a plain-Python bot, which is a function of one `Turn`.
    - The folder of a `dice_train` run, of a `dice_solve` run, or from `save_agent`.
    - The folder of a `dice_train` sweep, which gives the mean policy of its networks.

    An option whose value is a function, such as NI's `phi`, also takes an import path.
    """
    if isinstance(spec, Agent):
        return spec
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"an agent must be a name or an ni.Agent, not {spec!r}")
    parsed = names.parse(spec)
    if parsed.built_in:
        return instantiate.build(parsed, BUILT_IN[parsed.built_in])
    if parsed.is_saved:
        return instantiate.build(parsed, lambda: _saved(Path(parsed.name).expanduser()))
    if parsed.is_user_code:
        maker = instantiate.import_object(parsed.name)
        return instantiate.record_as_input(parsed, _imported(parsed, maker))
    raise InputError(
        f"there is no agent {parsed.name!r}; use one of {', '.join(BUILT_IN)}, "
        "a run folder, or an import path such as my_module.MyAgent"
    )


def make_agents(specs: Sequence[AgentName]) -> list[Agent]:
    """Returns an agent for each entry of `specs`. A repeated name is created only once."""
    named = {
        spec: make_agent(spec) for spec in dict.fromkeys(s for s in specs if isinstance(s, str))
    }
    return [named[spec] if isinstance(spec, str) else make_agent(spec) for spec in specs]


def _imported(spec: Spec, maker: Any) -> Agent:
    if isinstance(maker, Agent) and not spec.options:
        return maker
    if not callable(maker):
        raise InputError(
            f"{spec.name} is not an ni.Agent class, or a function that returns an agent"
        )
    if instantiate.sole_argument(maker) and not spec.options:
        return PythonBot(maker)
    agent = instantiate.build(spec, maker)
    if not isinstance(agent, Agent):
        raise InputError(f"{spec.name} returned a {type(agent).__name__}, not an ni.Agent")
    return agent


def _saved(path: Path) -> Agent:
    """Loads the agent in a run folder or file. The kind of file decides the loader."""
    if file := formats.find_file(path, formats.PYTREE):
        return saved_objects.load(file, Agent)  # type: ignore[type-abstract]
    if file := formats.find_file(path, formats.LEARNER):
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
        raise InputError(
            f"the sweep in {sweep} cannot be used as an agent, as not all its runs trained a policy"
        )
    return Ensemble.of(policies)


def _holds_policy(run: Path) -> bool:
    return any(formats.find_file(run, form) for form in (formats.AGENT, formats.LEARNER))
