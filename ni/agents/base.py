"""What an agent is: pure functions over its own memory."""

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
    """A player, written for one game; tournaments add `jit` and `vmap`.

    An agent that remembers nothing needs only `act`. Make yours a frozen dataclass, whose fields
    become its options. It is then a pytree: its arrays are the leaves, and all else is static. So
    `jit`, `vmap` and `grad` work on it, and new weights need no new compilation. An array that the
    agent reads in Python needs `dataclasses.field(metadata={"static": True})`.
    """

    games_at_once: ClassVar[int] = 32  # The games that a tournament on a CPU gives it at a time.
    games_on_gpu: ClassVar[int] = 512  # The same on a GPU.
    acts_cheaply: ClassVar[bool] = False  # No memory, and acting costs less than picking its games.

    def for_rules(self, rules: Rules) -> Self:
        """Returns the agent with whatever it works out in advance. It runs before compiling."""
        return self

    def start(self, rules: Rules) -> Memory:
        """Returns the memory at the start of a game."""
        return ()

    def next_game(self, rules: Rules, memory: Memory) -> Memory:
        """Returns the memory for another game against the same opponents, in the same order."""
        return self.start(rules)

    def draw_for_game(self, rules: Rules, memory: Memory, key: Array) -> Memory:
        """Adds what it draws at random for a whole game. It follows `start` or `next_game`."""
        return memory

    def start_round(self, rules: Rules, memory: Memory, observation: Observation) -> Memory:
        """Sees the new roll."""
        return memory

    def observe(
        self, rules: Rules, memory: Memory, observation: Observation, action: Array
    ) -> Memory:
        """Sees any player's move, calls included; `observation` is from before it."""
        return memory

    def showdown(
        self, rules: Rules, memory: Memory, observation: Observation, hands: Array
    ) -> Memory:
        """Sees the hands [P, F] after a call; `observation` is from before the call."""
        return memory

    def counted(
        self, rules: Rules, memory: Memory, observation: Observation, counts: Array
    ) -> Memory:
        """In a `Seat`, hears in place of a showdown how many dice count toward the called bid.

        `counts` [all the dice + 1] is true for each number that it may be.
        """
        return memory

    @abc.abstractmethod
    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        """Returns a legal action."""


class PolicyAgent(Agent):
    """An agent that states its action probabilities, so that it can be analysed exactly."""

    @abc.abstractmethod
    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        """Returns the probability [A] of each action."""

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        return sample(key, policy_of(self, rules, memory, observation))


def policy_of(agent: PolicyAgent, rules: Rules, memory: Memory, observation: Observation) -> Array:
    """Returns the agent's policy, and refuses one that is for a game of another size."""
    chances = agent.policy(rules, memory, observation)
    if jnp.shape(chances) != (rules.num_actions,):
        raise InputError(
            f"the policy of {type(agent).__name__} has the shape {jnp.shape(chances)}, but these "
            f"rules have {rules.num_actions} actions"
        )
    return chances


class Use(NamedTuple):
    """How an agent is about to be used. That decides which of its options have an effect.

    Attributes:
        rules: The rules.
        no_series: Why its memory does not go on from game to game, or nothing if it does.
        reports_values: Whether its values of the moves may be read, and not only its choice.
    """

    rules: Rules
    no_series: str = ""
    reports_values: bool = False

    def check(self, agents: Iterable[Agent]) -> None:
        """Refuses any option of the `agents` that would have no effect."""
        for agent in agents:
            conditions.refuse_idle(agent, self, prefix=f"{type(agent).__name__}'s ")
