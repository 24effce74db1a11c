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
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference import hands
from ni.naive.principles.written import Principle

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
    """A family's response principles and its policies. `order` [K] has their places, in turn."""

    responses: tuple[Principle, ...]
    policies: tuple[PolicyAgent, ...]
    order: np.ndarray


def split(principles: Sequence[AnyPrinciple]) -> Kinds:
    return Kinds(
        responses=tuple(one for one in principles if not isinstance(one, PolicyAgent)),
        policies=tuple(one for one in principles if isinstance(one, PolicyAgent)),
        order=np.argsort([isinstance(one, PolicyAgent) for one in principles], stable=True),
    )


def chances(
    rules: Rules, policy: PolicyAgent, table: Observation, seat: Array, hand: Array
) -> Array:
    """Returns the chance [A] of each legal move of `seat`, who is to move and holds `hand` [F]."""
    seen = table._replace(seat=seat, current_player=seat, hand=hand)
    stated = policy_of(policy, rules, _no_memory(rules, policy), seen)
    legal = jnp.where(table.legal_action_mask, jnp.float32(stated), 0)
    return legal / jnp.maximum(legal.sum(), 1e-30)


def likelihood(
    rules: Rules, policy: PolicyAgent, observation: Observation, action: Array, possible: Array
) -> Array:
    """Returns π(action | h) [H] for the player to move. It asks only about the `possible` [H]."""
    seat = observation.current_player
    every_hand = hands.hands_of(rules, observation.dice[seat])

    def of_hand(row: Array, _: Array) -> Array:
        return chances(rules, policy, observation, seat, every_hand[row])[action]

    block = min(HANDS_AT_ONCE, len(possible)) if backend.on_cpu() else None
    return update_where(possible, block, of_hand, jnp.zeros(len(possible), jnp.float32))
