"""The base class of an agent that wraps another agent and changes part of its behaviour."""

import abc

from jax import Array

from ni.agents.base import Agent, Memory
from ni.game.engine import Observation
from ni.game.rules import Rules


class Wrapper(Agent):
    """Delegates `act` and the memory updates to an inner agent. A subclass overrides some of them.

    `for_rules` is not delegated. A subclass must override it if the inner agent needs it.
    """

    @abc.abstractmethod
    def _inner(self, rules: Rules) -> Agent:
        """Returns the agent that it wraps."""

    def start(self, rules: Rules) -> Memory:
        return self._inner(rules).start(rules)

    def next_game(self, rules: Rules, memory: Memory) -> Memory:
        return self._inner(rules).next_game(rules, memory)

    def draw_for_game(self, rules: Rules, memory: Memory, key: Array) -> Memory:
        return self._inner(rules).draw_for_game(rules, memory, key)

    def start_round(self, rules: Rules, memory: Memory, observation: Observation) -> Memory:
        return self._inner(rules).start_round(rules, memory, observation)

    def observe(
        self, rules: Rules, memory: Memory, observation: Observation, action: Array
    ) -> Memory:
        return self._inner(rules).observe(rules, memory, observation, action)

    def showdown(
        self, rules: Rules, memory: Memory, observation: Observation, hands: Array
    ) -> Memory:
        return self._inner(rules).showdown(rules, memory, observation, hands)

    def counted(
        self, rules: Rules, memory: Memory, observation: Observation, counts: Array
    ) -> Memory:
        return self._inner(rules).counted(rules, memory, observation, counts)

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        return self._inner(rules).act(rules, memory, observation, key)
