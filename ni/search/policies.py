"""Policies as principles: any `PolicyAgent` without memory, such as a trained network.

A response principle sees its hand only as the number of dice that match one bid. A policy sees its
player's whole observation, so it is more expressive. But it is also more expensive: NI must
evaluate it for each hand and at each simulated move.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from bluffbox_common.products import not_overwritten
from ni.agents.base import PolicyAgent, policy_of
from ni.agents.ensemble import Ensemble, Member
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.naive.principles.written import Principle
from ni.search.blind import BlindBidder

AnyPrinciple = Principle | PolicyAgent


def for_rules(rules: Rules, principle: Any) -> Any:
    """Prepares a policy for `rules`, and raises `InputError` if it has a memory.

    A principle that is not a policy is returned unchanged.
    """
    if not isinstance(principle, PolicyAgent):
        return principle
    ready = principle.for_rules(rules)
    _no_memory(rules, ready)
    return ready


def _no_memory(rules: Rules, policy: PolicyAgent) -> Any:
    """Returns the policy's initial memory. Raises `InputError` unless that memory is empty."""
    if jax.tree.leaves(memory := policy.start(rules)):
        raise InputError(
            f"{type(policy).__name__} cannot be a principle, as it has a memory whose contents NI "
            "cannot know; use dice_fit to fit a principle to its games"
        )
    return memory


class PrinciplesByKind(NamedTuple):
    """A family's principles, sorted by kind: response principles, policies, and any blind bidder.

    `order` [K] has the index in the family of each sorted principle.
    """

    responses: tuple[Principle, ...]
    policies: tuple[PolicyAgent, ...]
    has_blind: bool
    order: np.ndarray

    def groups(self) -> list[tuple[tuple[PolicyAgent, ...], np.ndarray]]:
        """Returns each group of `grouped` policies, with their indices in the family."""
        groups = grouped(self.policies)
        ends = np.cumsum([len(self.responses), *map(len, groups)])
        return list(zip(groups, np.split(self.order, ends)[1:-1], strict=True))

    def in_family_order(self, tables: Sequence[Array]) -> Array:
        """Joins `tables` [H, ...], whose columns are sorted by kind, in the family's order."""
        runs: dict[int, Array] = {}  # Copying contiguous columns is much faster than a gather.
        ends = np.cumsum([table.shape[1] for table in tables])
        for table, indices in zip(tables, np.split(self.order, ends[:-1]), strict=True):
            gaps = np.flatnonzero(np.diff(indices) != 1) + 1
            runs |= zip(indices[[0, *gaps]], jnp.split(table, gaps, 1), strict=True)
        in_order = lax.optimization_barrier([runs[index] for index in sorted(runs)])
        return not_overwritten(jnp.hstack(in_order))


def split(principles: Sequence[AnyPrinciple | BlindBidder]) -> PrinciplesByKind:
    kinds = [
        2 if isinstance(principle, BlindBidder) else isinstance(principle, PolicyAgent)
        for principle in principles
    ]
    return PrinciplesByKind(
        responses=tuple(
            principle
            for principle in principles
            if not isinstance(principle, PolicyAgent | BlindBidder)
        ),
        policies=tuple(principle for principle in principles if isinstance(principle, PolicyAgent)),
        has_blind=2 in kinds,
        order=np.argsort(kinds, stable=True),
    )


def grouped(policies: Sequence[PolicyAgent]) -> list[tuple[PolicyAgent, ...]]:
    """Groups each ensemble with the members listed directly after it. Other policies stay alone."""
    groups: list[tuple[PolicyAgent, ...]] = []
    for policy in policies:
        if groups and isinstance(policy, Member) and policy.ensemble is groups[-1][0]:
            groups[-1] += (policy,)
        else:
            groups.append((policy,))
    return groups


class Stack(NamedTuple):
    """`size` policies with the same tree structure, so that they share one compiled program.

    `member(i)` returns policy i.
    """

    size: int
    member: Callable[[Array | int], PolicyAgent]


def stacks_of(policy: PolicyAgent) -> list[Stack]:
    """Returns the stacks of an ensemble's members. Any other policy gives one stack of size 1."""
    if not isinstance(policy, Ensemble):
        return [Stack(1, lambda _: policy)]
    pairs = zip(policy.sizes, policy.stacks, strict=True)
    return [Stack(size, functools.partial(pytrees.rows, stacked)) for size, stacked in pairs]


def chances(
    rules: Rules, policy: PolicyAgent, table: Observation, seat: Array, hand: Array
) -> Array:
    """Returns the policy's probabilities [A] for `seat`, who is to move and holds `hand` [F].

    Illegal moves get 0, and the rest are normalised.
    """
    observation = table._replace(seat=seat, current_player=seat, hand=hand)
    raw_chances = policy_of(policy, rules, _no_memory(rules, policy), observation)
    legal_chances = jnp.where(table.legal_action_mask, jnp.float32(raw_chances), 0)
    return legal_chances / jnp.maximum(legal_chances.sum(), 1e-30)
