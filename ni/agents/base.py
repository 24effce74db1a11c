"""The `Agent` interface: pure functions that update an agent's memory and choose its actions."""

import abc
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from bluffbox_common import conditions
from bluffbox_common.errors import InputError
from bluffbox_common.pytree_base import PyTree
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.game.sampling import sample

Memory = Any  # A pytree of arrays, whose shapes and dtypes never change.


class Agent(PyTree, abc.ABC):
    """The base class of Liar's Dice agents.

    Write the methods for one game, not for a batch. Callers add `jit` and `vmap`.

    An agent's memory is its recurrent state: a pytree of arrays whose shapes and dtypes never
    change. The methods are pure functions, so those that update the memory return the new value. An
    agent without memory needs only `act`.

    Make your agent a frozen dataclass. Its fields become its options, and it is a pytree: its
    arrays are the leaves, and everything else is static. So `jit`, `vmap` and `grad` work on it,
    and new weights need no recompilation. If Python code needs the concrete value of an array,
    declare that field with `dataclasses.field(metadata={"static": True})`.
    """

    cpu_batch_size: ClassVar[int] = 32  # The number of games per batch in a tournament on a CPU.
    gpu_batch_size: ClassVar[int] = 512  # The same on a GPU.
    # True if the agent has no memory, and it is cheaper to call `act` in every game of a batch than
    # to gather the games in which it is to move.
    acts_cheaply: ClassVar[bool] = False

    def for_rules(self, rules: Rules) -> Self:
        """Returns the agent with anything precomputed for `rules`. It runs before compilation."""
        return self

    def start(self, rules: Rules) -> Memory:
        """Returns the memory at the start of a game."""
        return ()

    def next_game(self, rules: Rules, memory: Memory) -> Memory:
        """Returns the memory for another game against the same opponents, in the same order."""
        return self.start(rules)

    def draw_for_game(self, rules: Rules, memory: Memory, key: Array) -> Memory:
        """Returns the memory with any random values that the agent samples once per game.

        It is called after `start` or `next_game`.
        """
        return memory

    def start_round(self, rules: Rules, memory: Memory, observation: Observation) -> Memory:
        """Returns the memory at the start of a round. `observation` has the agent's new hand."""
        return memory

    def observe(
        self, rules: Rules, memory: Memory, observation: Observation, action: Array
    ) -> Memory:
        """Returns the memory after any player's `action`, which may be a bid or a call.

        `observation` is from before the action.
        """
        return memory

    def showdown(
        self, rules: Rules, memory: Memory, observation: Observation, hands: Array
    ) -> Memory:
        """Returns the memory after a call has revealed all the `hands` [P, F].

        `observation` is from before the call.
        """
        return memory

    def counted(
        self, rules: Rules, memory: Memory, observation: Observation, counts: Array
    ) -> Memory:
        """Returns the memory after a call at which only a count is announced, and not the hands.

        `Seat.announce` calls this in place of `showdown`. The count is the number of dice that
        match the called bid, wilds included. `counts` [total dice + 1] is true for each value that
        the count may have.
        """
        return memory

    @abc.abstractmethod
    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        """Returns a legal action."""


class PolicyAgent(Agent):
    """An agent that exposes its action probabilities, so that it can be analysed exactly.

    Define `policy`. The inherited `act` samples from it.
    """

    @abc.abstractmethod
    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        """Returns the probability [A] of each action."""

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        return sample(key, policy_of(self, rules, memory, observation))


def policy_of(agent: PolicyAgent, rules: Rules, memory: Memory, observation: Observation) -> Array:
    """Returns the agent's policy [A], or raises an InputError if it has the wrong shape."""
    chances = agent.policy(rules, memory, observation)
    if jnp.shape(chances) != (rules.num_actions,):
        raise InputError(
            f"the policy of {type(agent).__name__} has the shape {jnp.shape(chances)}, but these "
            f"rules have {rules.num_actions} actions; return one probability for each action"
        )
    return chances


class PlayContext(NamedTuple):
    """The context in which an agent will play, which decides which of its options have an effect.

    Attributes:
        rules: The rules.
        no_series_reason: The reason why the agent's memory does not carry over between games, for
            error messages. It is empty if the memory does carry over.
        reports_values: Whether the caller may read the agent's action values, as well as its move.
    """

    rules: Rules
    no_series_reason: str = ""
    reports_values: bool = False

    def check(self, agents: Iterable[Agent]) -> None:
        """Raises an InputError if any of the `agents` sets an option that would have no effect."""
        for agent in agents:
            conditions.refuse_inactive(agent, self, prefix=f"{type(agent).__name__}'s ")
