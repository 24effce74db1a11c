"""Saves any agent to a folder, whose path can then be used as the agent's name."""

import os

from bluffbox_common import formats, saved_objects
from bluffbox_common.errors import InputError
from ni.agents.base import Agent
from ni.selfplay.agent import SelfPlay


def save_agent(agent: Agent, folder: str | os.PathLike[str]) -> None:
    """Saves an agent to a folder. `make_agent` and every command accept the folder as its name.

    Arrays and other fields are stored by value. Classes and functions are stored by import path, so
    they must be defined at the top level of a module that can be imported at load time.

    Args:
        agent: Any agent. It may hold arrays, numbers, strings, tuples, lists, dicts, dataclasses,
            and Equinox or Flax modules. Any mapping is loaded as a dict.
        folder: The folder, which is created if necessary. An agent already saved there is replaced.
    """
    if not isinstance(agent, Agent):
        raise InputError(f"save_agent takes an ni.Agent, not {type(agent).__name__}")
    if type(agent) is SelfPlay and not agent.greedy:  # `dice_fit --start` accepts this format.
        agent.save(saved_objects.new_file(folder, formats.AGENT))
    else:
        saved_objects.save(agent, folder)
