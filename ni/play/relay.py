"""Compiled games that pause for the moves of plain-Python bots.

JAX never caches a program that has a Python callback. So the program here returns to the host when
a bot is to move, and takes the bot's move as an argument of the next call. This program is cached,
and does not change when the bot is edited.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees, streams
from bluffbox_common.pytree_base import with_fields
from ni.agents.base import Agent, Memory
from ni.agents.plain import PythonBot
from ni.game import engine
from ni.game.rules import Rules
from ni.play.batched import BatchedAgent
from ni.play.match import Match, MatchState


class Pause(NamedTuple):
    """The data that the host needs from G paused games. It omits the other agents' memories.

    Attributes:
        bot_memories: For each group of bots, their memories [G, M]. Any other group has None.
        continues: [G] Whether any game in the same batch has moves left.
        bot_to_move: [G] Whether a bot is to move.
        group: [G] That bot's group in the `Lineup`.
        member: [G] The bot's index in its group. With `group`, it indexes `bot_memories`.
        observation: [G] The bot's observation.
        seed: [G] The seed of the bot's random generator.
    """

    bot_memories: list[Memory]
    continues: Array
    bot_to_move: Array
    group: Array
    member: Array
    observation: engine.Observation
    seed: Array


def is_relayed(agent: Agent) -> bool:
    return type(agent) is PythonBot


def play_to_pause(match: Match, match_state: MatchState, actions: Array) -> MatchState:
    """Plays the bots' `actions` [G], and continues until a bot is to move again."""
    groups = [
        _with_actions(group, actions) if is_relayed(group.agent) else group
        for group in match.groups
    ]
    with_actions = dataclasses.replace(match, groups=groups)

    def unpaused(carry: tuple[MatchState, bool]) -> Array:
        match_state, has_actions = carry
        return match.continues(match_state) & (
            has_actions | ~_bot_to_move(match, match_state).any()
        )

    return lax.while_loop(
        unpaused, lambda x: (with_actions.step(x[0]), False), (match_state, True)
    )[0]


def pause_at(match: Match, match_state: MatchState) -> Pause:
    state, continues = match_state.state, match.continues(match_state)
    to_move = jnp.concatenate(
        [group.seats == state.current_player[:, None] for group in match.groups], 1
    )
    places = [
        (n, member) for n, group in enumerate(match.groups) for member in range(group.members)
    ]
    group, member = jnp.array(places)[to_move.argmax(1)].T
    memories = zip(match.groups, match.memories_by_game(match_state), strict=True)
    return Pause(
        bot_memories=[
            memory if is_relayed(batched.agent) else None for batched, memory in memories
        ],
        continues=jnp.broadcast_to(continues, match_state.moves.shape),
        bot_to_move=continues & _bot_to_move(match, match_state),
        group=group,
        member=member,
        observation=jax.vmap(engine.observe)(state, state.current_player),
        seed=streams.bits(match.turn_keys(match_state)),
    )


def bot_actions(
    rules: Rules, entrants: Sequence[Agent], movers: np.ndarray, paused: Pause
) -> np.ndarray:
    """Returns the action [G] of each bot that is to move. `movers` [G] indexes the `entrants`."""
    actions = np.zeros(len(movers), np.int32)
    bot_ids = np.stack([movers, paused.group, paused.member], 1)
    for entrant, group, member in np.unique(bot_ids[paused.bot_to_move], axis=0).tolist():
        rows = np.flatnonzero(paused.bot_to_move & np.all(bot_ids == (entrant, group, member), 1))
        bot = entrants[entrant]
        memories = pytrees.rows(paused.bot_memories[group], np.s_[:, member])
        assert isinstance(bot, PythonBot)
        actions[rows] = bot.ask(rules, rows, paused.observation, np.asarray(paused.seed), memories)
    return actions


def _with_actions(bots: BatchedAgent, actions: Array) -> BatchedAgent:
    """Returns a copy of a group that plays the given `actions` [G]."""
    return with_fields(bots, act=lambda _, state, keys: jnp.where(bots.has_turn(state), actions, 0))


def _bot_to_move(match: Match, match_state: MatchState) -> Array:
    turns = [group.has_turn(match_state.state) for group in match.groups if is_relayed(group.agent)]
    return jnp.any(jnp.stack(turns), 0)
