"""An ensemble of policies, which plays their mean. Its members are evaluated together."""

import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from ni.agents.base import Memory, PolicyAgent, policy_of
from ni.game.engine import Observation
from ni.game.rules import Rules

MAX_MEMBERS = 32  # A limit on cost: after each bid, NI evaluates every member for every hand.


@dataclasses.dataclass(frozen=True)
class Ensemble(PolicyAgent):
    """The mean policy of N agents that have no memory.

    Attributes:
        stacks: The agents. Consecutive agents with the same tree structure have their arrays
            stacked, so that they compile once and share any computation that does not depend on
            their weights.
        sizes: The number of agents in each stack.
    """

    stacks: tuple[PolicyAgent, ...] = dataclasses.field(repr=False)
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, agents: Sequence[PolicyAgent]) -> Self:
        check_size(len(agents))
        groups = [list(group) for _, group in itertools.groupby(agents, _structure)]
        return cls(tuple(map(pytrees.stack, groups)), tuple(map(len, groups)))

    @property
    def members(self) -> tuple["Member", ...]:
        return tuple(Member(self, number) for number in range(sum(self.sizes)))

    def for_rules(self, rules: Rules) -> Self:
        pairs = zip(self.stacks, self.sizes, strict=True)
        agents = (pytrees.rows(stack, row) for stack, size in pairs for row in range(size))
        return self.of([agent.for_rules(rules) for agent in agents])

    def start(self, rules: Rules) -> Memory:
        """Returns the leaves of the members' memories. Valid members have none, so it is empty."""
        return tuple(
            jax.tree.leaves([pytrees.rows(stack, 0).start(rules) for stack in self.stacks])
        )

    def member_policies(self, rules: Rules, observation: Observation) -> Array:
        """Returns each member's policy [N, A]."""

        def policy(agent: PolicyAgent) -> Array:
            return policy_of(agent, rules, agent.start(rules), observation)

        pairs = zip(self.stacks, self.sizes, strict=True)
        return jnp.concatenate([jax.vmap(policy, axis_size=size)(stack) for stack, size in pairs])

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return self.member_policies(rules, observation).mean(0)


@dataclasses.dataclass(frozen=True)
class Member(PolicyAgent):
    """One policy of an `ensemble`, chosen by its index `number`."""

    ensemble: Ensemble = dataclasses.field(repr=False)
    number: int

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return self.ensemble.member_policies(rules, observation)[self.number]


def check_size(members: int) -> None:
    if not 1 <= members <= MAX_MEMBERS:
        raise InputError(f"a population must have 1 to {MAX_MEMBERS} networks, not {members:,}")


def _structure(agent: PolicyAgent) -> Hashable:
    leaves, structure = jax.tree.flatten(agent)
    return structure, tuple((np.shape(leaf), leaf.dtype) for leaf in leaves)
