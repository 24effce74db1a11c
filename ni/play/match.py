"""Whole games between agents, many at a time, as one compiled loop."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees, streams
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import game_numbers
from bluffbox_common.lineup import Lineup
from ni.agents.base import Agent, Memory, Use
from ni.game import engine
from ni.game.rules import Rules
from ni.play import luck
from ni.play.batched import BatchedAgent, lineup_of, member_at
from ni.play.registry import make_agents
from ni.play.rotation import USUAL, Rotation, seating


class Games(NamedTuple):
    """The ends of G games between P agents.

    Attributes:
        state: [G] by seat
        seats: [G, P] where each agent sat
        moves: [G]
        actions: [G, history] the first of them, padded with -1
        memories: [G] for each agent
        opener: [G] the seat that opened the first round
    """

    state: engine.State
    seats: Array
    moves: Array
    actions: Array
    memories: tuple[Memory, ...]
    opener: Array


class Progress(NamedTuple):
    """G games under way.

    Attributes:
        state: [G]
        memories: [G · M] for each group
        moves: [G]
        actions: [G, history] as in `Games`
        luck: [G, N] of the entrant in the first place, summed over the rounds, if it is measured
    """

    state: engine.State
    memories: list[Memory]
    moves: Array
    actions: Array
    luck: Array | None


class Earlier(NamedTuple):
    """What G games of a series go on from.

    Attributes:
        memories: [G, M] For each group, as the game before left them, with keys as integers.
        exists: Whether there was one. If not, the memories only give their shapes, so that the
            first game of a series needs no program of its own.
    """

    memories: list[Memory]
    exists: ArrayLike


@dataclasses.dataclass(frozen=True)
class Match:
    """What stays fixed while G games are played. It is made inside compiled code.

    Attributes:
        rules: The rules.
        groups: The agents, by their group in the `Lineup`.
        first: [G] The first state of each game.
        seats: [G, P] The seat of each place at the table.
        seeds: [G] Of the keys of the agents' moves.
    """

    rules: Rules
    groups: list[BatchedAgent]
    first: engine.State
    seats: Array
    seeds: streams.Seed

    @classmethod
    def of(
        cls,
        rules: Rules,
        lineup: Lineup[Agent],
        key: Array,
        indices: Array,
        tables: Array,
        rotation: Rotation = USUAL,
    ) -> Self:
        """Deals the games `indices` [G] to the entrants `tables` [G or 1, P]. -1 is padding."""
        if (given := tables.shape[1]) != rules.players:
            raise InputError(f"the rules seat {rules.players} players, but {given} were given")
        first, seats = jax.vmap(lambda index: start_game(rules, key, index, rotation))(indices)
        seeds = streams.seed_of(streams.child(_use_key(key, "agents"), indices))
        numbers = range(len(lineup.groups))
        groups = [BatchedAgent(rules, lineup, group, tables, seats) for group in numbers]
        return cls(rules, groups, first._replace(terminated=indices < 0), seats, seeds)

    def start(
        self, history: int, earlier: Earlier | None = None, with_luck: bool = False
    ) -> Progress:
        games = len(self.seats)
        if earlier is None:
            memories = [group.start() for group in self.groups]
        else:
            pairs = zip(self.groups, earlier.memories, strict=True)
            memories = [group.next_game(own, jnp.asarray(earlier.exists)) for group, own in pairs]
        keys = streams.child(streams.key_of(self.seeds), 0)
        return Progress(
            state=self.first,
            memories=[
                group.draw_for_game(own, keys)
                for group, own in zip(self.groups, memories, strict=True)
            ],
            moves=jnp.zeros(games, jnp.int32),
            actions=jnp.full((games, history), -1, jnp.int32),
            luck=jnp.zeros((games, luck.MEASURES), jnp.int32) if with_luck else None,
        )

    def play_out(self, progress: Progress) -> Progress:
        return lax.while_loop(self.goes_on, self.turn, progress)

    def goes_on(self, progress: Progress) -> Array:
        within_limit = progress.moves.max(initial=0) < engine.longest_game(self.rules)
        return ~progress.state.terminated.all() & within_limit

    def turn(self, progress: Progress) -> Progress:
        """Makes one move in every game that is not over."""
        state, memories, moves, log, luck_so_far = progress
        playing = ~state.terminated
        opening = playing & (state.bid == engine.NO_BID)

        actions, keys = jnp.zeros_like(moves), self.turn_keys(progress)
        for n, group in enumerate(self.groups):
            memories[n] = group.tell("start_round", memories[n], state, opening)
            actions += group.act(memories[n], state, keys)
        actions = lax.optimization_barrier(actions)  # Or each field of the state picks them again.
        after = jax.vmap(functools.partial(engine.step, self.rules))(state, actions)

        moved = playing & ~after.illegal
        called = moved & (actions >= self.rules.num_bids)
        for n, group in enumerate(self.groups):
            memories[n] = group.tell("observe", memories[n], state, moved, actions)
            memories[n] = group.tell("showdown", memories[n], state, called, state.hands)

        if log.size:  # Every game still under way has made the same number of moves.
            log = log.at[:, moves.max()].set(jnp.where(moved, actions, -1), mode="drop")
        if luck_so_far is not None:
            of_roll = jax.vmap(functools.partial(luck.of_roll, self.rules))
            luck_so_far += opening[:, None] * of_roll(state, self.seats[:, 0])
        return Progress(after, memories, moves + playing, log, luck_so_far)

    def turn_keys(self, progress: Progress) -> Array:
        return streams.for_move(self.seeds, progress.moves)

    def by_game(self, progress: Progress) -> list[Memory]:
        """Returns the memories [G, M] of each group."""

        def of_group(group: BatchedAgent, memory: Memory) -> Memory:
            return jax.tree.map(
                lambda rows: rows.reshape(*group.seats.shape, *rows.shape[1:]), memory
            )

        return list(map(of_group, self.groups, progress.memories))


def play_games(
    rules: Rules, agents: Sequence[str | Agent], key: Array, indices: ArrayLike, history: int = 0
) -> Games:
    """Plays the games numbered `indices` [G], each a function of `key` and its number alone.

    A negative number is padding, and is not played. Check `state.illegal` in the result. A game
    that calza keeps alive stops at 10,000 moves or more, with `state.terminated` false.

    Args:
        rules: The rules.
        agents: An agent or its name for each of the P seats. They take the seats in rotation.
        key: The key of the whole tournament.
        indices: [G] The numbers of the games.
        history: How many of the first actions of each game to keep.

    Returns:
        The final `state` [G]; `seats` [G, P], where each agent sat; the number of `moves` [G];
        the `actions` [G, history], padded with -1; each agent's `memories` [G]; and the seat of the
        first `opener` [G]. `steps_of` turns them into the state before each move.
    """
    Use(rules, "play_games plays each game on its own").check(made := make_agents(agents))
    lineup = lineup_of(rules, made)
    return _play_games(rules, history, lineup, key, game_numbers(indices, 31))


@jit(static=("rules", "history"), tuning=SMALL_OPERATIONS)
def _play_games(
    rules: Rules, history: int, lineup: Lineup[Agent], key: Array, indices: Array
) -> Games:
    entrants = range(len(lineup))
    match = Match.of(rules, lineup, key, indices, jnp.array([entrants]))
    end = match.play_out(match.start(history))
    by_game, members = (
        match.by_game(end),
        (member_at(lineup, entrants, place) for place in entrants),
    )
    memories = tuple(pytrees.rows(by_game[group], np.s_[:, member]) for group, member in members)
    return Games(end.state, match.seats, end.moves, end.actions, memories, match.first.opener)


def start_game(
    rules: Rules, key: Array, index: Array, rotation: Rotation = USUAL
) -> tuple[engine.State, Array]:
    """Returns the first state of game `index`, and the seat [P] of each agent."""
    seats, opener = seating(rules.players, _use_key(key, "seating"), index, rotation)
    return engine.init(rules, dice_key(key, index), opener), seats


def dice_key(key: Array, index: ArrayLike) -> Array:
    return streams.child(_use_key(key, "dice"), index)


def _use_key(key: Array, use: str) -> Array:
    return streams.child(key, ("dice", "agents", "seating").index(use))
