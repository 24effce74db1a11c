"""Plays a batch of whole games between agents, in one compiled loop."""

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
from ni.agents.base import Agent, Memory, PlayContext
from ni.game import engine
from ni.game.rules import Rules
from ni.play import control_variates
from ni.play.batched import BatchedAgent, lineup_of, member_at
from ni.play.registry import make_agents
from ni.play.rotation import DEFAULT_ROTATION, Rotation, seating


class Games(NamedTuple):
    """The results of G games between P agents.

    Attributes:
        state: [G] The final state of each game, in which players are indexed by seat.
        seats: [G, P] The seat of each agent.
        moves: [G] The number of moves.
        actions: [G, history] The first actions of each game, padded with -1.
        memories: For each agent, its final memories [G].
        opener: [G] The seat that bid first in the first round.
    """

    state: engine.State
    seats: Array
    moves: Array
    actions: Array
    memories: tuple[Memory, ...]
    opener: Array


class MatchState(NamedTuple):
    """The loop state of G games in progress.

    Attributes:
        state: [G] The state of each game.
        memories: For each group of the `Lineup`, the memories [G · M] of its M members.
        moves: [G] The number of moves so far.
        actions: [G, history] As in `Games`.
        control_variates: [G, N] The first agent's `control_variates.of_roll`, summed over the
            rounds, or None if they are not computed.
    """

    state: engine.State
    memories: list[Memory]
    moves: Array
    actions: Array
    control_variates: Array | None


class PreviousGame(NamedTuple):
    """The memories that G games inherit from the previous game of their series.

    A series is a sequence of games between the same agents, who keep their memories.

    Attributes:
        memories: For each group, its memories [G, M] after the previous game. Random keys are
            stored as integers.
        exists: Whether there was a previous game. If not, only the shapes of `memories` are used,
            so that the first game of a series needs no separate compilation.
    """

    memories: list[Memory]
    exists: ArrayLike


@dataclasses.dataclass(frozen=True)
class Match:
    """The data that stays fixed while G games are played. It is created inside compiled code.

    Attributes:
        rules: The rules.
        groups: The agents, by their group in the `Lineup`.
        first: [G] The first state of each game.
        seats: [G, P] The seat of each agent, in the order of the game's row in `tables`.
        seeds: [G] The seeds from which the agents' keys for each move are derived.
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
        rotation: Rotation = DEFAULT_ROTATION,
    ) -> Self:
        """Sets up the games numbered `indices` [G], where -1 is padding.

        `tables` [G or 1, P] lists the agents of each game, as indices into the `lineup`.
        """
        if (num_agents := tables.shape[1]) != rules.players:
            raise InputError(
                f"the rules are for {rules.players} players, but {num_agents} agents were given"
            )
        first, seats = jax.vmap(lambda index: start_game(rules, key, index, rotation))(indices)
        seeds = streams.seed_of(streams.fold_in(_key_for(key, "agents"), indices))
        numbers = range(len(lineup.groups))
        groups = [BatchedAgent(rules, lineup, group, tables, seats) for group in numbers]
        return cls(rules, groups, first._replace(terminated=indices < 0), seats, seeds)

    def start(
        self,
        history: int,
        previous: PreviousGame | None = None,
        with_control_variates: bool = False,
    ) -> MatchState:
        games = len(self.seats)
        if previous is None:
            memories = [group.start() for group in self.groups]
        else:
            pairs = zip(self.groups, previous.memories, strict=True)
            memories = [
                group.next_game(memory, jnp.asarray(previous.exists)) for group, memory in pairs
            ]
        keys = streams.fold_in(streams.key_of(self.seeds), 0)
        return MatchState(
            state=self.first,
            memories=[
                group.draw_for_game(memory, keys)
                for group, memory in zip(self.groups, memories, strict=True)
            ],
            moves=jnp.zeros(games, jnp.int32),
            actions=jnp.full((games, history), -1, jnp.int32),
            control_variates=jnp.zeros((games, control_variates.NUM_FEATURES), jnp.int32)
            if with_control_variates
            else None,
        )

    def play_out(self, match_state: MatchState) -> MatchState:
        return lax.while_loop(self.continues, self.step, match_state)

    def continues(self, match_state: MatchState) -> Array:
        within_limit = match_state.moves.max(initial=0) < engine.move_limit(self.rules)
        return ~match_state.state.terminated.all() & within_limit

    def step(self, match_state: MatchState) -> MatchState:
        """Makes one move in every game that is not over."""
        state, memories, moves, history, variate_sums = match_state
        playing = ~state.terminated
        opening = playing & (state.bid == engine.NO_BID)

        actions, keys = jnp.zeros_like(moves), self.turn_keys(match_state)
        for n, group in enumerate(self.groups):
            memories[n] = group.update_memory("start_round", memories[n], state, opening)
            actions += group.act(memories[n], state, keys)
        actions = lax.optimization_barrier(actions)  # Or XLA recomputes them for each field.
        after = jax.vmap(functools.partial(engine.step, self.rules))(state, actions)

        moved = playing & ~after.illegal
        called = moved & (actions >= self.rules.num_bids)
        for n, group in enumerate(self.groups):
            memories[n] = group.update_memory("observe", memories[n], state, moved, actions)
            memories[n] = group.update_memory("showdown", memories[n], state, called, state.hands)

        if history.size:  # Every game still under way has made the same number of moves.
            history = history.at[:, moves.max()].set(jnp.where(moved, actions, -1), mode="drop")
        if variate_sums is not None:
            of_roll = jax.vmap(functools.partial(control_variates.of_roll, self.rules))
            variate_sums += opening[:, None] * of_roll(state, self.seats[:, 0])
        return MatchState(after, memories, moves + playing, history, variate_sums)

    def turn_keys(self, match_state: MatchState) -> Array:
        return streams.for_move(self.seeds, match_state.moves)

    def memories_by_game(self, match_state: MatchState) -> list[Memory]:
        """Returns the memories [G, M] of each group."""

        def of_group(group: BatchedAgent, memory: Memory) -> Memory:
            return jax.tree.map(
                lambda rows: rows.reshape(*group.seats.shape, *rows.shape[1:]), memory
            )

        return list(map(of_group, self.groups, match_state.memories))


def play_games(
    rules: Rules, agents: Sequence[str | Agent], key: Array, indices: ArrayLike, history: int = 0
) -> Games:
    """Plays a batch of whole games between `agents`, and returns the results.

    Each game depends only on `key` and its number, and not on the rest of the batch. Check
    `state.illegal` in the result: it marks the games that ended with an illegal move. Under calza
    rules a game can last for ever, so it is cut off at a limit of at least 10,000 moves, with
    `state.terminated` false.

    Args:
        rules: The rules.
        agents: P agents, or their names. Their seats rotate from game to game.
        key: The random key of the whole tournament.
        indices: [G] The numbers of the games to play. A negative number is padding, and is not
            played.
        history: How many of the first actions of each game to record.

    Returns:
        A named tuple. `state` [G] is the final state. `seats` [G, P] is the seat of each agent.
        `moves` [G] is the number of moves. `actions` [G, history] is padded with -1. `memories` has
        each agent's final memories [G]. `opener` [G] is the seat that bid first. Pass the tuple to
        `steps_of` to get the state before each move.
    """
    entrants = make_agents(agents)
    PlayContext(rules, "play_games plays each game on its own").check(entrants)
    lineup = lineup_of(rules, entrants)
    return _play_games(rules, history, lineup, key, game_numbers(indices, 31))


@jit(static=("rules", "history"), tuning=SMALL_OPERATIONS)
def _play_games(
    rules: Rules, history: int, lineup: Lineup[Agent], key: Array, indices: Array
) -> Games:
    entrants = range(len(lineup))
    match = Match.of(rules, lineup, key, indices, jnp.array([entrants]))
    end = match.play_out(match.start(history))
    by_game = match.memories_by_game(end)
    members = (member_at(lineup, entrants, place) for place in entrants)
    memories = tuple(pytrees.rows(by_game[group], np.s_[:, member]) for group, member in members)
    return Games(end.state, match.seats, end.moves, end.actions, memories, match.first.opener)


def start_game(
    rules: Rules, key: Array, index: Array, rotation: Rotation = DEFAULT_ROTATION
) -> tuple[engine.State, Array]:
    """Returns the first state of game `index`, and the seat [P] of each agent."""
    seats, opener = seating(rules.players, _key_for(key, "seating"), index, rotation)
    return engine.init(rules, dice_key(key, index), opener), seats


def dice_key(key: Array, index: ArrayLike) -> Array:
    return streams.fold_in(_key_for(key, "dice"), index)


def _key_for(key: Array, purpose: str) -> Array:
    return streams.fold_in(key, ("dice", "agents", "seating").index(purpose))
