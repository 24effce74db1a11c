"""Any agent in a folder, which then names it."""

import os

from bluffbox_common import formats, saved_objects
from bluffbox_common.errors import InputError
from ni.agents.base import Agent
from ni.selfplay.agent import SelfPlay


def save_agent(agent: Agent, folder: str | os.PathLike[str]) -> None:
    """Saves an agent, so that the folder names it in `make_agent` and in every command.

    It stores the arrays and the other fields, and each class and function by its import path. So
    those must be at the top level of a module, and that module must be at hand when it opens.

    Args:
        agent: Any agent. It may hold arrays, numbers, text, tuples, lists, dicts, dataclasses,
            and modules of Equinox or Flax. Any mapping comes back as a dict.
        folder: It is made if need be. An agent that was saved there before is replaced.
    """
    if not isinstance(agent, Agent):
        raise InputError(f"save_agent takes an ni.Agent, not {type(agent).__name__}")
    if type(agent) is SelfPlay and not agent.greedy:  # In this format, `dice_fit --start` takes it.
        agent.save(saved_objects.new_file(folder, formats.AGENT))
    else:
        saved_objects.save(agent, folder)
