"""The names of the built-in agents. This module imports no JAX, so the flags can import it."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from bluffbox_common.registry import Registry
from bluffbox_common.specs import Spec

if TYPE_CHECKING:
    from ni.agents.base import Agent

BUILT_IN: Registry[Callable[..., "Agent"]] = Registry(
    {
        "random": "ni.agents.baselines:Random",
        "zi": "ni.agents.baselines:ZI",
        "ei": "ni.agents.baselines:EI",
        "ni": "ni.play.naive_intelligence:NI",
        "selfplay": "ni.selfplay.agent:load",
        "networks": "ni.selfplay.agent:networks",
        "equilibrium": "ni.agents.equilibrium:Equilibrium",
        "generated": "ni.agents.generated:Generated.of",
        "population": "ni.fitting.population:make",
        "threshold": "ni.agents.bots:Threshold",
        "bluffer": "ni.agents.bots:Bluffer",
        "creeper": "ni.agents.bots:Creeper",
        "jumper": "ni.agents.bots:Jumper",
        "counter": "ni.agents.bots:Counter",
        "echo": "ni.agents.bots:Echo",
        "skeptic": "ni.agents.bots:Skeptic",
        "gambler": "ni.agents.bots:Gambler",
        "sandbagger": "ni.agents.bots:Sandbagger",
        "joiner": "ni.agents.bots:Joiner",
    }
)
# The loader for each kind of saved agent.
SAVED: Registry[Callable[..., "Agent"]] = Registry(
    {
        "learner": "ni.play.learner:load",
        "network": "ni.selfplay.agent:load",
        "strategy": "ni.agents.equilibrium:Equilibrium",
    }
)


def parse(text: str | os.PathLike[str]) -> Spec:
    return Spec.parse(text, BUILT_IN)
