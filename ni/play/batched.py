"""Applies each agent to only those games of a batch that need it.

A plain `vmap` would run every agent on every turn of every game, even in games that are over. Here
the games that need an agent are gathered into blocks. The block size does not depend on the batch
size, so an agent's results, rounding included, are the same in a batch of any size.

An entrant is one agent in a tournament's list. A table lists the entrants of one game, and a place
is an index into that list. The seat of each place changes from game to game.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import backend, pytrees
from bluffbox_common.blocks import update_where
from bluffbox_common.callbacks import clear_legal_unless
from bluffbox_common.integers import as_action
from bluffbox_common.lineup import Lineup, Tables
from bluffbox_common.pytrees import Tree
from ni.agents.base import Agent, Memory
from ni.agents.plain import PythonBot
from ni.game import engine
from ni.game.rules import Rules

# The limit on the agent memories in one block on a GPU. NI's computation needs about 5 times this.
BLOCK_BYTES = 2**29
# One memory this large already fills a CPU's SIMD vectors, so padding would be wasted.
LARGE_MEMORY_BYTES = 2**16


def memory_bytes(rules: Rules, agent: Agent) -> int:
    shapes = jax.eval_shape(functools.partial(agent.start, rules))
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(shapes))


def block_size(rules: Rules, agent: Agent) -> int:
    """Returns the number of rows to which `agent` is applied at a time."""
    row_bytes = memory_bytes(rules, agent)
    if backend.on_cpu():
        return 1 if row_bytes > LARGE_MEMORY_BYTES else agent.cpu_batch_size
    return max(min(BLOCK_BYTES // max(row_bytes, 1), agent.gpu_batch_size), 1)


def lineup_of(rules: Rules, entrants: Sequence[Agent], tables: Tables = ()) -> Lineup[Agent]:
    """Returns the `Lineup` of entrants who meet at the `tables`, or by default all at one table."""
    return Lineup.of([[agent.for_rules(rules)] for agent in entrants], tables)


def member_at(lineup: Lineup[Agent], table: Sequence[int], place: int) -> tuple[int, int]:
    """Returns the group of the entrant at `place` in a `table`, and its member index there."""
    groups = [lineup.pools[entrant][0].group for entrant in table]
    return groups[place], groups[:place].count(groups[place])


class BatchedAgent:
    """One group of a `Lineup`, playing in G games with up to M members in each. It is traced once.

    A group holds agents that differ only in their arrays. A row is one member in one game. Members
    are in the order of their places at the table.

    Args:
        rules: The rules.
        lineup: The entrants.
        group: The group's index in the lineup.
        tables: [G or 1, P] The entrant in each place.
        seats: [G, P] The seat of each place.

    Attributes:
        seats: [G, M] The seat of each member, or -1 in a game that it is not in.
        variant: [G · M] The index of each row's agent in the group's stacked arrays.
    """

    def __init__(
        self, rules: Rules, lineup: Lineup[Agent], group: int, tables: Array, seats: Array
    ):
        self.rules, self.stack, self.members = rules, lineup.groups[group], lineup.seats[group]
        self.agent, self.variants = lineup.agent(group), lineup.sizes[group]
        self.block = block_size(rules, self.agent)

        groups, variants = lineup.members()[:, tables]
        # Member m has the place at which the group's count reaches m + 1, if there is one.
        count = jnp.cumsum(groups == group, 1) * (groups == group)
        is_member = count[:, None] == np.arange(1, self.members + 1)[:, None]  # [G or 1, M, P]

        def of_members(by_place: Array) -> Array:
            return jnp.max(jnp.where(is_member, by_place[:, None], -1), 2)

        self.seats = of_members(seats)
        self.seat, self.row = self.seats.ravel(), jnp.arange(self.seats.size)
        self.game = jnp.repeat(jnp.arange(len(seats)), self.members)
        self.variant = jnp.broadcast_to(of_members(variants), self.seats.shape).ravel()

    def start(self) -> Memory:
        def memory_of(agent: Agent) -> Memory:
            return jax.tree.map(jnp.asarray, agent.start(self.rules))

        if self.variants > 1:
            return pytrees.rows(lax.map(memory_of, self.stack), self.variant)
        rows = len(self.seat)
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (rows, *x.shape)), memory_of(self.agent))

    def next_game(self, previous: Memory, due: Array) -> Memory:
        """Returns the memories carried over from `previous` [G, M] if `due`, or else new ones."""
        rows, new = jax.tree.map(lambda x: lax.collapse(x, 0, 2), previous), self.start()
        memory = jax.tree.map(functools.partial(jnp.where, due), pytrees.wrap_keys(rows, new), new)
        if not jax.tree.leaves(memory):
            return memory

        def update_row(agent: Agent, row: Array, row_memory: Memory) -> Memory:
            return agent.next_game(self.rules, row_memory)

        return self._update(due & (self.seat >= 0), update_row, memory)

    def draw_for_game(self, memory: Memory, keys: Array) -> Memory:
        """Calls each member's `draw_for_game` with its own key, derived from the game's key [G]."""
        if type(self.agent).draw_for_game is Agent.draw_for_game:  # There is nothing to compile.
            return memory

        def update_row(agent: Agent, row: Array, row_memory: Memory) -> Memory:
            key = jax.random.fold_in(keys[self.game[row]], self.seat[row])
            return agent.draw_for_game(self.rules, row_memory, key)

        return self._update(self.seat >= 0, update_row, memory)

    def has_turn(self, state: engine.State) -> Array:
        """Returns whether a member is to move in each game [G]."""
        return self._to_move(state).reshape(-1, self.members).any(1)

    def act(self, memory: Memory, state: engine.State, keys: Array) -> Array:
        """Returns the action [G] where a member is to move, and 0 elsewhere."""

        def act_in_row(agent: Agent, row: Array, _: Array) -> Array:
            observation, key = self._observe(state, row), keys[self.game[row]]
            return as_action(
                agent, agent.act(self.rules, pytrees.rows(memory, row), observation, key)
            )

        def call_bot(agent: Agent, due: Array, actions: Array) -> Array:
            """Calls a Python bot once for all rows. With blocks, it would be called on padding."""
            observations = jax.vmap(clear_legal_unless)(
                due, jax.vmap(self._observe, (None, 0))(state, self.row)
            )
            bot_actions = jax.vmap(functools.partial(agent.act, self.rules))(
                memory, observations, keys[self.game]
            )
            return jnp.where(due, bot_actions, actions)

        def act_unmasked(state: engine.State, key: Array) -> Array:
            return self.agent.act(self.rules, (), engine.observe(state, state.current_player), key)

        if self.agent.acts_cheaply and self.variants == 1:
            seats = self.seats.T
            due = functools.reduce(jnp.logical_or, seats == state.current_player)
            return jnp.where(due, jax.vmap(act_unmasked)(state, keys), 0)
        to_move, actions = self._to_move(state), jnp.zeros_like(self.seat)
        if isinstance(self.agent, PythonBot):
            actions = self._by_variant(to_move, call_bot, actions)
        else:
            actions = self._update(to_move, act_in_row, actions)
        return actions.reshape(-1, self.members).sum(1, dtype=jnp.int32)

    def update_memory(
        self, hook: str, memory: Memory, state: engine.State, due: Array, *hook_args: Array
    ) -> Memory:
        """Calls the method `hook` of each member with dice, in the games where `due` [G] is set."""
        if not jax.tree.leaves(memory):
            return memory

        def update_row(agent: Agent, row: Array, row_memory: Memory) -> Memory:
            arguments = self._observe(state, row), *pytrees.rows(hook_args, self.game[row])
            return getattr(agent, hook)(self.rules, row_memory, *arguments)

        due = due[self.game] & (self.seat >= 0) & (state.dice[self.game, self.seat] > 0)
        return self._update(due, update_row, memory)

    def _update(
        self, mask: Array, update: Callable[[Agent, Array, Tree], Tree], tree: Tree
    ) -> Tree:
        """Replaces row r of `tree` by update(its agent, r, the row) where `mask` is set."""

        def in_blocks(agent: Agent, due: Array, tree: Tree) -> Tree:
            return update_where(due, self.block, functools.partial(update, agent), tree)

        return self._by_variant(mask, in_blocks, tree)

    def _by_variant(
        self, mask: Array, change: Callable[[Agent, Array, Tree], Tree], tree: Tree
    ) -> Tree:
        """Applies change(agent, its rows of `mask`, tree) for each agent of the group."""
        if self.variants == 1:
            return change(self.agent, mask, tree)

        def one_variant(tree: Tree, indexed_agent: tuple[Array, Agent]) -> tuple[Tree, None]:
            variant, agent = indexed_agent
            return change(agent, mask & (self.variant == variant), tree), None

        return lax.scan(one_variant, tree, (jnp.arange(self.variants), self.stack))[0]

    def _to_move(self, state: engine.State) -> Array:
        """Returns whether it is the turn of each row."""
        return ~state.terminated[self.game] & (state.current_player[self.game] == self.seat)

    def _observe(self, state: engine.State, row: Array) -> engine.Observation:
        return engine.observe(pytrees.rows(state, self.game[row]), self.seat[row])
