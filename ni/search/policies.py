"""A whole policy as a principle: any `PolicyAgent` without memory, such as a trained network.

A response principle sees its hand only as a count toward one bid. A policy sees all that its player
does, so it can describe anyone, but it must be asked about each hand and each simulated move.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import backend
from bluffbox_common.blocks import update_where
from bluffbox_common.errors import InputError
from ni.agents.base import PolicyAgent, policy_of
from ni.agents.ensemble import Member
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference import hands
from ni.naive.principles.written import Principle
from ni.search import blind
from ni.search.blind import BlindBidder

AnyPrinciple = Principle | PolicyAgent
HANDS_AT_ONCE = 42  # It divides the 252 hands of five dice, and the 126 of four.


def for_rules(rules: Rules, principle: Any) -> Any:
    """Makes a policy ready for `rules`, and refuses one with a memory. Anything else stays."""
    if not isinstance(principle, PolicyAgent):
        return principle
    ready = principle.for_rules(rules)
    _no_memory(rules, ready)
    return ready


def _no_memory(rules: Rules, policy: PolicyAgent) -> Any:
    """Returns its memory, which must be empty."""
    if jax.tree.leaves(memory := policy.start(rules)):
        raise InputError(
            f"{type(policy).__name__} cannot be a principle, as it has a memory and NI cannot know "
            "what that holds; dice_fit can fit a principle to its games"
        )
    return memory


class Kinds(NamedTuple):
    """A family's principles by kind. `order` [K] has their places in the family, in this order."""

    responses: tuple[Principle, ...]
    policies: tuple[PolicyAgent, ...]
    has_blind: bool
    order: np.ndarray


def split(principles: Sequence[AnyPrinciple | BlindBidder]) -> Kinds:
    kinds = [
        2 if isinstance(one, BlindBidder) else isinstance(one, PolicyAgent) for one in principles
    ]
    return Kinds(
        responses=tuple(
            one for one in principles if not isinstance(one, PolicyAgent | BlindBidder)
        ),
        policies=tuple(one for one in principles if isinstance(one, PolicyAgent)),
        has_blind=2 in kinds,
        order=np.argsort(kinds, stable=True),
    )


def grouped(policies: Sequence[PolicyAgent]) -> list[tuple[PolicyAgent, ...]]:
    """Puts an ensemble in one group with its members that follow it, and any other policy alone."""
    groups: list[tuple[PolicyAgent, ...]] = []
    for policy in policies:
        if groups and isinstance(policy, Member) and policy.ensemble is groups[-1][0]:
            groups[-1] += (policy,)
        else:
            groups.append((policy,))
    return groups


def chances(
    rules: Rules, policy: PolicyAgent, table: Observation, seat: Array, hand: Array
) -> Array:
    """Returns the chance [A] of each legal move of `seat`, who is to move and holds `hand` [F]."""
    return group_chances(rules, (policy,), table, seat, hand)[0]


def group_chances(
    rules: Rules, group: Sequence[Any], table: Observation, seat: Array, hand: Array
) -> Array:
    """Returns the same [M, A] for each policy of a group, from one evaluation."""
    seen, (first, *members) = table._replace(seat=seat, current_player=seat, hand=hand), group
    if members:
        each = first.each(rules, seen)
        stated = jnp.stack([each.mean(0), *(each[member.number] for member in members)])
    else:
        stated = policy_of(first, rules, _no_memory(rules, first), seen)[None]
    legal = jnp.where(table.legal_action_mask, jnp.float32(stated), 0)
    return legal / jnp.maximum(legal.sum(1, keepdims=True), 1e-30)


def likelihoods(
    rules: Rules,
    group: Sequence[PolicyAgent],
    observation: Observation,
    action: Array,
    possible: Array,
) -> tuple[Array, Array]:
    """Returns π(action | h) for the player to move, at the hands that are `possible` [H].

    Returns:
        That of each policy in the group [H, M], and that of the first one's `BlindBidder` [H].
    """
    seat = observation.current_player
    every_hand = hands.hands_of(rules, observation.dice[seat])

    def of_hand(row: Array, _: object) -> tuple[Array, Array]:
        found = group_chances(rules, group, observation, seat, every_hand[row])
        return found[:, action], found[0, : rules.num_bids].sum()

    block = min(HANDS_AT_ONCE, len(possible)) if backend.on_cpu() else None
    nothing = jnp.zeros((len(possible), len(group)), jnp.float32)
    made, raises = update_where(possible, block, of_hand, (nothing, nothing[:, 0]))
    prior = hands.prior(rules, observation.dice[seat])
    return made, blind.likelihood(rules, action, made[:, 0], raises, prior)
