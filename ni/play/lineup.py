"""The agents of a tournament as a pytree, so that changing a number does not recompile."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from ni.agents.base import Agent
from ni.play.registry import make_agent


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Lineup:
    """Equal agents form a team, which is traced once."""

    numbers: tuple[dict[str, float], ...]  # each team's numeric options
    forms: tuple[Agent, ...] = dataclasses.field(metadata={"static": True})  # without them
    team_of: tuple[int, ...] = dataclasses.field(metadata={"static": True})  # for each agent

    @classmethod
    def of(cls, specs: Sequence[str | Agent]) -> "Lineup":
        agents = [make_agent(spec) for spec in specs]
        teams = list(dict.fromkeys(agents))
        numbers = tuple(agent._numbers() for agent in teams)
        forms = tuple(_with(a, dict.fromkeys(n)) for a, n in zip(teams, numbers, strict=True))
        return cls(numbers, forms, tuple(map(teams.index, agents)))

    def teams(self) -> list[Agent]:
        return [
            _with(form, numbers) for form, numbers in zip(self.forms, self.numbers, strict=True)
        ]


def _with(agent: Agent, options: Mapping[str, Any]) -> Agent:
    """Sets options without the agent's own checks, which cannot look at traced values."""
    agent = copy.copy(agent) if options else agent
    for name, value in options.items():
        object.__setattr__(agent, name, value)
    return agent
