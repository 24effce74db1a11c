"""Compiled games that pause for the moves of plain-Python bots.

JAX never caches a program that calls back to Python. A program that returns when a bot is to move,
and takes that move as an argument, is cached, and stays the same when the bot is edited.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from ni.agents.base import Agent
from ni.agents.plain import PythonBot, seed_of
from ni.core import game
from ni.core.rules import Rules
from ni.play.teams import Team


class Relay(NamedTuple):
    """What G games go on from. Before their first move there is no `progress`."""

    progress: Any = None
    actions: Any = None  # [G] of the bots that were asked


class Pause(NamedTuple):
    """Where G games stopped.

    Attributes:
        progress: [G] What `Relay` takes back.
        going_on: [G] Whether any game beside it has moves left.
        team: [G] That of the bot which is to move, or -1.
        observation: [G] What it sees.
        seed: [G] Of its random numbers.
    """

    progress: Any
    going_on: Array
    team: Array
    observation: game.Observation
    seed: Array


def is_relayed(agent: Agent) -> bool:
    return type(agent) is PythonBot


def team_to_ask(teams: Sequence[Team], state: game.State) -> Array:
    """Returns the team [G] of the bot that is to move, or -1."""
    asked = jnp.full_like(state.current_player, -1)
    for n, team in enumerate(teams):
        if is_relayed(team.agent):
            asked = jnp.where(team.to_move(state).reshape(len(asked), -1).any(1), n, asked)
    return asked


def pause(
    teams: Sequence[Team], progress: Any, going_on: Array, state: game.State, keys: Array
) -> Pause:
    return Pause(
        progress,
        jnp.broadcast_to(going_on, keys.shape),
        jnp.where(going_on, team_to_ask(teams, state), -1),
        jax.vmap(game.observe)(state, state.current_player),
        jax.vmap(seed_of)(keys),
    )


def answer(rules: Rules, teams: Sequence[Any], paused: Pause) -> Relay:
    """Asks each bot that is to move. `teams` has each team's agent."""
    actions = np.zeros(len(paused.team), np.int32)
    for n in np.flatnonzero(paused.team >= 0):
        seen = pytrees.rows(paused.observation, n)
        actions[n] = teams[int(paused.team[n])].ask(rules, seen, paused.seed[n])
    return Relay(paused.progress, actions)
