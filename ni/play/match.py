"""Whole games between agents, many at a time, as one compiled loop."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.compiling import compiled
from bluffbox_common.errors import InputError
from bluffbox_common.integers import game_numbers
from ni.agents.base import Agent, Memory
from ni.core import game
from ni.core.rules import Rules
from ni.play import luck, relay
from ni.play.lineup import Lineup, Roster
from ni.play.relay import Pause, Relay
from ni.play.teams import Team


class Games(NamedTuple):
    """The ends of G games between P agents.

    Attributes:
        state: [G] by seat
        seats: [G, P] where each agent sat
        moves: [G]
        actions: [G, history] the first of them, padded with -1
        memories: [G] for each agent
    """

    state: game.State
    seats: Array
    moves: Array
    actions: Array
    memories: tuple[Memory, ...]


class Progress(NamedTuple):
    """G games under way. Each team's memories are [G, M], and `watched` is a sum over rounds."""

    state: game.State
    memories: list[Memory]
    moves: Array
    actions: Array
    watched: Array


def seating(players: int, key: Array, index: Array) -> tuple[Array, Array]:
    """Returns the seat [P] of each agent, and the opening seat, in game `index`.

    Each run of P games puts every agent in every seat, and each run of P² does so for every
    opener. Who follows whom matters too, so each run of P² has its own random order.
    """
    first = index - index % players**2
    lots = jax.random.bits(
        jax.random.fold_in(_game_key(key, first, "seating"), 1), (players,), "u4"
    )
    # The order that sorts the lots. With so few, counting is far quicker than sorting.
    agents, lots = np.arange(players), lax.optimization_barrier(lots)
    before = jnp.where(agents < agents[:, None], lots <= lots[:, None], lots < lots[:, None])
    order = jnp.sum(agents * (before.sum(1) == agents[:, None]), 1, jnp.int32)
    return (order + index) % players, index // players % players


def play_games(
    rules: Rules, agents: Sequence[str | Agent], key: Array, indices: ArrayLike, history: int = 0
) -> Games:
    """Plays the games numbered `indices` [G], each a function of `key` and its number alone.

    A negative number is padding, and is not played. Check `state.illegal` in the result. A game
    that calza keeps alive stops at 10,000 moves or more, with `state.terminated` false.
    """
    return play_lineup(rules, history, Lineup.of(rules, agents), key, game_numbers(indices, 31))[0]


def start_game(rules: Rules, key: Array, index: Array) -> tuple[game.State, Array]:
    """Returns the first state of game `index`, and the seat [P] of each agent."""
    seats, opener = seating(rules.players, key, index)
    return game.init(rules, _game_key(key, index, "dice"), opener), seats


@compiled(static=2)
def play_lineup(
    rules: Rules,
    history: int,
    lineup: Lineup,
    key: Array,
    indices: Array,
    earlier: Memory = None,
    relayed: Relay | None = None,
) -> tuple[Games, Pause | None]:
    """`earlier` [G] is the first agent's memory of any game before against the same players.

    With `relayed`, the games stop where a plain-Python bot is to move.
    """
    if (given := len(lineup.team_of)) != rules.players:
        raise InputError(f"the rules seat {rules.players} players, but {given} were given")
    state, seats, keys = _start(rules, key, indices)
    members = [np.flatnonzero(np.equal(lineup.team_of, n)) for n in range(len(lineup.packed))]
    teams = [
        Team(rules, one, seats[:, own]) for one, own in zip(lineup.packed, members, strict=True)
    ]
    memories = [team.start() for team in teams]
    if earlier is not None:
        chex.assert_size(members[0], 1)
        memories[0] = jax.vmap(functools.partial(teams[0].agent.next_game, rules))(earlier)
    end, paused = _play_out(rules, history, teams, memories, state, keys, relayed)
    by_agent = {
        int(n): pytrees.rows(memory, (slice(None), at))
        for own, memory in zip(members, end.memories, strict=True)
        for at, n in enumerate(own)
    }
    kept = tuple(by_agent[n] for n in range(rules.players))
    return Games(end.state, seats, end.moves, end.actions, kept), paused


def play_tables(
    rules: Rules,
    history: int,
    roster: Roster,
    key: Array,
    indices: Array,
    tables: Array,
    relayed: Relay | None = None,
) -> tuple[Games, Array, Pause | None]:
    """Plays each game between entrants of its own, `tables` [G, P], as `play_lineup` would.

    It keeps no memories. The second result is the `luck` [G, N] of each table's first entrant.
    """
    state, seats, keys = _start(rules, key, indices)
    teams = [Team(rules, *team) for team in roster.seated(tables, seats)]
    memories = [team.start() for team in teams]
    watch = jax.vmap(functools.partial(luck.of_roll, rules))
    end, paused = _play_out(
        rules,
        history,
        teams,
        memories,
        state,
        keys,
        relayed,
        lambda state: watch(state, seats[:, 0]),
    )
    return Games(end.state, seats, end.moves, end.actions, ()), end.watched, paused


def _start(rules: Rules, key: Array, indices: Array) -> tuple[game.State, Array, Array]:
    """Returns the games, each agent's seat [G, P], and the key [G] of the agents' moves."""
    state, seats = jax.vmap(lambda index: start_game(rules, key, index))(indices)
    keys = jax.vmap(lambda index: _game_key(key, index, "agents"))(indices)
    return state._replace(terminated=indices < 0), seats, keys


def _play_out(
    rules: Rules,
    history: int,
    teams: list[Team],
    memories: list[Memory],
    state: game.State,
    keys: Array,
    relayed: Relay | None,
    watch: Callable[[game.State], Array] = lambda state: state.dice[:, :0],
) -> tuple[Progress, Pause | None]:
    """Plays to the end, or with `relayed` to a pause. `watch` gives [G, N] as a round opens."""

    def turn(progress: Progress) -> Progress:
        state, memories, moves, log, watched = progress
        playing = ~state.terminated
        turn_keys = jax.vmap(jax.random.fold_in)(keys, moves)
        opening = playing & (state.bid == game.NO_BID)
        actions = jnp.zeros_like(moves)
        for n, team in enumerate(teams):
            memories[n] = team.tell("start_round", memories[n], state, opening)
            if relayed is None or not relay.is_relayed(team.agent):
                actions += team.act(memories[n], state, turn_keys)
        if relayed is not None:
            actions = jnp.where(relay.team_to_ask(teams, state) >= 0, relayed.actions, actions)
        actions = lax.optimization_barrier(actions)  # Or each field of the state picks them again.
        after = jax.vmap(functools.partial(game.step, rules))(state, actions)
        moved = playing & ~after.illegal
        called = moved & (actions >= rules.num_bids)
        for n, team in enumerate(teams):
            memories[n] = team.tell("observe", memories[n], state, moved, actions)
            memories[n] = team.tell("showdown", memories[n], state, called, state.hands)
        if history:  # Every game still under way has made the same number of moves.
            log = log.at[:, moves.max()].set(jnp.where(moved, actions, -1), mode="drop")
        return Progress(
            after, memories, moves + playing, log, watched + opening[:, None] * watch(state)
        )

    def going_on(progress: Progress) -> Array:
        within_limit = progress.moves.max(initial=0) < game.longest_game(rules)
        return ~progress.state.terminated.all() & within_limit

    def unpaused(carry: tuple[Progress, bool]) -> Array:
        progress, answered = carry
        return going_on(progress) & (
            answered | jnp.all(relay.team_to_ask(teams, progress.state) < 0)
        )

    moves, log = jnp.zeros(len(keys), jnp.int32), jnp.full((len(keys), history), -1, jnp.int32)
    progress = Progress(state, memories, moves, log, 0 * watch(state))
    if relayed is None:
        return _by_game(teams, lax.while_loop(going_on, turn, progress)), None
    if relayed.progress is not None:
        resumed = _by_row(relayed.progress)
        over = resumed.state.terminated | state.terminated  # Padding may have a real game's row.
        resumed = resumed._replace(
            state=resumed.state._replace(terminated=over, key=state.key),
            moves=resumed.moves * ~state.terminated,
        )
        progress, _ = lax.while_loop(unpaused, lambda x: (turn(x[0]), False), (resumed, True))
    turn_keys = jax.vmap(jax.random.fold_in)(keys, progress.moves)
    end = _by_game(teams, progress)
    keyless = end._replace(state=end.state._replace(key=end.moves))  # NumPy cannot hold a key.
    return end, relay.pause(teams, keyless, going_on(end), end.state, turn_keys)


def _by_game(teams: list[Team], progress: Progress) -> Progress:
    def split(team: Team, memory: Memory) -> Memory:
        shape = len(progress.moves), team.members
        return jax.tree.map(lambda x: x.reshape(*shape, *x.shape[1:]), memory)

    return progress._replace(memories=list(map(split, teams, progress.memories)))


def _by_row(progress: Progress) -> Progress:
    """A `Team` keeps its memories as rows [G · M]."""
    return progress._replace(
        memories=jax.tree.map(lambda x: lax.collapse(x, 0, 2), progress.memories)
    )


def _game_key(key: Array, index: Array, use: str) -> Array:
    uses = "dice", "agents", "seating"
    return jax.random.fold_in(jax.random.fold_in(key, index), uses.index(use))
