"""Runs the fixed opponents of an `Env` in one game: their actions and their memory updates.

An opponent's place is its position after the learner's seat, counted from 0. Each group of the
`Lineup` has stacked memories, with one for each place that the group may fill.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.callbacks import clear_legal_unless
from bluffbox_common.integers import as_action
from bluffbox_common.lineup import Lineup
from ni.agents.base import Agent, Memory
from ni.game import engine
from ni.game.rules import Rules

Memories = tuple[Memory, ...]  # by group


class Seating(NamedTuple):
    """One game and its players: the learner's seat, and the opponents `drawn` from the pools."""

    rules: Rules
    lineup: Lineup[Agent]
    state: engine.State
    learner: Array
    drawn: Array | None


def start(seating: Seating, key: Array) -> Memories:
    rules, lineup = seating.rules, seating.lineup
    _, rows = lineup.members(seating.drawn)

    def initial_memory(group: int, place: int) -> Memory:
        agent = lineup.agent(group, rows[place])
        return agent.draw_for_game(rules, agent.start(rules), jax.random.fold_in(key, place))

    return tuple(
        pytrees.stack([initial_memory(group, place) for place in _places(lineup, group)])
        for group in range(len(lineup.groups))
    )


def act(seating: Seating, memories: Memories, key: Array) -> Array:
    """Returns the action of the opponent who is to move."""
    rules, lineup, state, learner, drawn = seating
    place = (state.current_player - learner - 1) % rules.players
    observation = engine.observe(state, state.current_player)

    def of_group(group: int, agent: Agent, is_chosen: Array) -> Array:
        memory = pytrees.rows(memories[group], jnp.sum(np.array(_places(lineup, group)) < place))
        return as_action(
            agent, agent.act(rules, memory, clear_legal_unless(is_chosen, observation), key)
        )

    return lineup.switch(lineup.members(drawn)[:, place], of_group)


def update_memories(
    seating: Seating, memories: Memories, hook: str, due: ArrayLike, *hook_args: Array
) -> Memories:
    """If `due` is true, calls the method `hook` of each opponent who has dice."""
    rules, lineup, state, learner, drawn = seating
    groups, rows = lineup.members(drawn)

    def update_group(group: int, stacked: Memory) -> Memory:
        def update_place(place_and_memory: tuple[Array, Memory]) -> Memory:
            place, memory = place_and_memory
            seat = (learner + 1 + place) % rules.players
            observation = engine.observe(state, seat)
            method = getattr(lineup.agent(group, rows[place]), hook)
            return lax.cond(
                due & (groups[place] == group) & (observation.dice[seat] > 0),
                lambda: method(rules, memory, observation, *hook_args),
                lambda: memory,
            )

        places = jnp.array(_places(lineup, group), jnp.int32)
        return lax.map(update_place, (places, stacked)) if jax.tree.leaves(stacked) else stacked

    return tuple(update_group(*group) for group in enumerate(memories))


def _places(lineup: Lineup[Agent], group: int) -> list[int]:
    return [
        n for n, pool in enumerate(lineup.pools) if any(member.group == group for member in pool)
    ]
