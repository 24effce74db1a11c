"""Whole games between agents, many at a time, as one compiled loop.

A plain `vmap` would run every agent on every turn of every game, and keep running it in games
that are over. Instead each agent is applied only to the games that need it, gathered into blocks.
The block has one size whatever the batch, so an agent's arithmetic, rounding included, is the
same in a batch of any size.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.compiling import compiled
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_action, game_numbers
from ni.agents.base import Agent, Memory
from ni.core import game
from ni.core.rules import Rules
from ni.play.lineup import Lineup

ACCELERATOR_BLOCK = 512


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
    return play_lineup(rules, history, Lineup.of(rules, agents), key, game_numbers(indices, 31))


def start_game(rules: Rules, key: Array, index: Array) -> tuple[game.State, Array]:
    """Returns the first state of game `index`, and the seat [P] of each agent."""
    seats, opener = seating(rules.players, key, index)
    return game.init(rules, _game_key(key, index, "dice"), opener), seats


@compiled
def play_lineup(
    rules: Rules, history: int, lineup: Lineup, key: Array, indices: Array, earlier: Memory = None
) -> Games:
    """`earlier` [G] is the first agent's memory of any game before against the same players."""
    if (given := len(lineup.team_of)) != rules.players:
        raise InputError(f"the rules seat {rules.players} players, but {given} were given")
    state, seats = jax.vmap(lambda index: start_game(rules, key, index))(indices)
    keys = jax.vmap(lambda index: _game_key(key, index, "agents"))(indices)
    state = state._replace(terminated=indices < 0)
    members = [np.flatnonzero(np.equal(lineup.team_of, n)) for n in range(len(lineup.packed))]
    teams = [_Team(rules, *team, seats) for team in zip(lineup.teams(), members, strict=True)]

    def turn(carry: Any) -> Any:
        state, memories, moves, log = carry
        playing = ~state.terminated
        turn_keys = jax.vmap(jax.random.fold_in)(keys, moves)
        opening = playing & (state.bid == game.NO_BID)
        actions = jnp.zeros_like(moves)
        for n, team in enumerate(teams):
            memories[n] = team.tell(team.agent.start_round, memories[n], state, opening)
            actions += team.act(memories[n], state, turn_keys)
        actions = lax.optimization_barrier(actions)  # Or each field of the state picks them again.
        after = jax.vmap(functools.partial(game.step, rules))(state, actions)
        moved = playing & ~after.illegal
        called = moved & (actions >= rules.num_bids)
        for n, team in enumerate(teams):
            memories[n] = team.tell(team.agent.observe, memories[n], state, moved, actions)
            memories[n] = team.tell(team.agent.showdown, memories[n], state, called, state.hands)
        if history:  # Every game still under way has made the same number of moves.
            log = log.at[:, moves.max()].set(jnp.where(moved, actions, -1), mode="drop")
        return after, memories, moves + playing, log

    def going_on(carry: Any) -> Array:
        state, _, moves, _ = carry
        return ~state.terminated.all() & (moves.max(initial=0) < game.longest_game(rules))

    log = jnp.full((len(indices), history), -1, jnp.int32)
    start = (
        state,
        [team.start(earlier if n == lineup.team_of[0] else None) for n, team in enumerate(teams)],
        jnp.zeros_like(indices),
        log,
    )
    state, memories, moves, log = lax.while_loop(going_on, turn, start)
    by_agent: dict[int, Memory] = {}
    for team, memory in zip(teams, memories, strict=True):
        by_agent |= team.split(memory)
    return Games(state, seats, moves, log, tuple(by_agent[n] for n in range(rules.players)))


def _game_key(key: Array, index: Array, use: str) -> Array:
    uses = "dice", "agents", "seating"
    return jax.random.fold_in(jax.random.fold_in(key, index), uses.index(use))


class _Team:
    """The copies of one agent, which are traced once. A row is one copy in one game."""

    def __init__(self, rules: Rules, agent: Agent, members: np.ndarray, seats: Array):
        self.rules, self.agent, self.members = rules, agent, members
        self.block = agent.games_at_once if jax.default_backend() == "cpu" else ACCELERATOR_BLOCK
        self.seat = seats[:, self.members].reshape(-1)
        self.game = jnp.repeat(jnp.arange(len(seats)), len(self.members))

    def start(self, earlier: Memory) -> Memory:
        if earlier is not None:
            chex.assert_size(self.members, 1)
            return jax.vmap(functools.partial(self.agent.next_game, self.rules))(earlier)
        memory = jax.tree.map(jnp.asarray, self.agent.start(self.rules))
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (len(self.seat), *x.shape)), memory)

    def split(self, memory: Memory) -> dict[int, Memory]:
        rows = {int(n): slice(at, None, len(self.members)) for at, n in enumerate(self.members)}
        return {n: pytrees.rows(memory, own) for n, own in rows.items()}

    def act(self, memory: Memory, state: game.State, keys: Array) -> Array:
        """Returns the action [G] where a member is to move, and 0 elsewhere."""

        def one(row: Array, _: Array) -> Array:
            observation, key = self._observe(state, row), keys[self.game[row]]
            return as_action(
                self.agent, self.agent.act(self.rules, pytrees.rows(memory, row), observation, key)
            )

        def in_any_game(state: game.State, key: Array) -> Array:
            return self.agent.act(self.rules, (), game.observe(state, state.current_player), key)

        if self.agent.acts_cheaply:
            seats = self.seat.reshape(-1, len(self.members)).T
            due = functools.reduce(jnp.logical_or, seats == state.current_player)
            return jnp.where(due, jax.vmap(in_any_game)(state, keys), 0)
        to_move = ~state.terminated[self.game] & (state.current_player[self.game] == self.seat)
        actions = _update_where(to_move, self.block, one, jnp.zeros_like(self.seat))
        return actions.reshape(-1, len(self.members)).sum(1, dtype=jnp.int32)

    def tell(
        self, hook: Callable[..., Memory], memory: Memory, state: game.State, due: Array, *news: Any
    ) -> Memory:
        """Applies one of the agent's hooks, in the `due` [G] games in which it still has dice."""
        if not jax.tree.leaves(memory):
            return memory

        def one(row: Array, own: Memory) -> Memory:
            return hook(
                self.rules, own, self._observe(state, row), *pytrees.rows(news, self.game[row])
            )

        due = due[self.game] & (state.dice[self.game, self.seat] > 0)
        return _update_where(due, self.block, one, memory)

    def _observe(self, state: game.State, row: Array) -> game.Observation:
        return game.observe(pytrees.rows(state, self.game[row]), self.seat[row])


def _update_where(mask: Array, block: int, update: Callable[[Array, Any], Any], tree: Any) -> Any:
    """Replaces row r of `tree` by update(r, row) where `mask` is set, a block at a time."""
    (chosen,) = jnp.nonzero(mask, size=len(mask) + block, fill_value=len(mask))

    def one_row(n: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        new = update(chosen[n], carry[1])
        tree = jax.tree.map(
            lambda x, y: lax.dynamic_update_index_in_dim(x, y, chosen[n], 0), carry[0], new
        )
        # Reading the next row only now keeps the compiler from copying the whole of `tree`.
        return tree, pytrees.rows(tree, chosen[n + 1])

    def one_block(n: Array, tree: Any) -> Any:
        rows = lax.dynamic_slice_in_dim(chosen, n * block, block)
        real = jnp.where(rows < len(mask), rows, rows[0])
        new = jax.vmap(update)(real, pytrees.rows(tree, real))
        # A repeatable GPU writes rows one by one unless they all differ, the dropped ones too.
        rows = jnp.where(rows < len(mask), rows, len(mask) + jnp.arange(block))
        return jax.tree.map(
            lambda x, y: x.at[rows].set(y, mode="drop", unique_indices=True), tree, new
        )

    if block == 1:  # Without `vmap`, a `cond` runs one branch and a loop stops when it can.
        return lax.fori_loop(0, mask.sum(), one_row, (tree, pytrees.rows(tree, chosen[0])))[0]
    return lax.fori_loop(0, (mask.sum() + block - 1) // block, one_block, tree)
