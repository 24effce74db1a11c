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
        member: [G] The bot's index in its group. `group` and `member` locate its memory in `logs`.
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


def play_to_pause(match: Match, progress: MatchState, answers: Array) -> MatchState:
    """Plays the bots' actions `answers` [G], and continues until a bot is to move again."""
    groups = [_with_actions(one, answers) if is_relayed(one.agent) else one for one in match.groups]
    answered = dataclasses.replace(match, groups=groups)

    def unpaused(carry: tuple[MatchState, bool]) -> Array:
        progress, has_answers = carry
        return match.continues(progress) & (has_answers | ~_bot_to_move(match, progress).any())

    return lax.while_loop(unpaused, lambda x: (answered.step(x[0]), False), (progress, True))[0]


def pause_at(match: Match, progress: MatchState) -> Pause:
    state, goes_on = progress.state, match.continues(progress)
    to_move = jnp.concatenate(
        [group.seats == state.current_player[:, None] for group in match.groups], 1
    )
    places = [
        (n, member) for n, group in enumerate(match.groups) for member in range(group.members)
    ]
    group, member = jnp.array(places)[to_move.argmax(1)].T
    memories = zip(match.groups, match.memories_by_game(progress), strict=True)
    return Pause(
        bot_memories=[memory if is_relayed(one.agent) else None for one, memory in memories],
        continues=jnp.broadcast_to(goes_on, progress.moves.shape),
        bot_to_move=goes_on & _bot_to_move(match, progress),
        group=group,
        member=member,
        observation=jax.vmap(engine.observe)(state, state.current_player),
        seed=streams.bits(match.turn_keys(progress)),
    )


def bot_actions(
    rules: Rules, entrants: Sequence[Agent], movers: np.ndarray, paused: Pause
) -> np.ndarray:
    """Returns the action [G] of each bot that is to move. `movers` [G] indexes the `entrants`."""
    answers = np.zeros(len(movers), np.int32)
    who = np.stack([movers, paused.group, paused.member], 1)
    for entrant, group, member in np.unique(who[paused.bot_to_move], axis=0).tolist():
        rows = np.flatnonzero(paused.bot_to_move & np.all(who == (entrant, group, member), 1))
        bot, logs = entrants[entrant], pytrees.rows(paused.bot_memories[group], np.s_[:, member])
        assert isinstance(bot, PythonBot)
        answers[rows] = bot.ask(rules, rows, paused.observation, np.asarray(paused.seed), logs)
    return answers


def _with_actions(bots: BatchedAgent, answers: Array) -> BatchedAgent:
    """Returns a copy of a group whose next actions [G] are known."""
    return with_fields(bots, act=lambda _, state, keys: jnp.where(bots.has_turn(state), answers, 0))


def _bot_to_move(match: Match, progress: MatchState) -> Array:
    turns = [group.has_turn(progress.state) for group in match.groups if is_relayed(group.agent)]
    return jnp.any(jnp.stack(turns), 0)
