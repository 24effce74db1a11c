"""A whole policy as a principle: any `PolicyAgent` without memory, such as a trained network.

A response principle sees its hand only as a count toward one bid. A policy sees all that its player
does, so it can describe anyone, but it must be asked about each hand and each simulated move.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import backend, instantiate
from bluffbox_common.blocks import update_where
from bluffbox_common.errors import InputError
from bluffbox_common.registry import Registry
from bluffbox_common.specs import Spec
from ni.agents.base import Agent, PolicyAgent, policy_of
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference import hands
from ni.naive.principles.written import Principle

AnyPrinciple = Principle | PolicyAgent
HANDS_AT_ONCE = 42  # It divides the 252 hands of five dice, and the 126 of four.

# NI is itself among the agents that have names, so this is imported on first use.
_NAMED: Registry[Callable[[str], Agent]] = Registry({"agent": "ni.play.registry:make_agent"})


def as_principle(given: Any) -> AnyPrinciple:
    """Takes a response principle, or a policy as an agent, its name, its class or its maker."""
    if isinstance(given, str):
        given = _NAMED["agent"](given)
    elif _makes_an_agent(given):
        path = f"{given.__module__}.{given.__qualname__}"
        given = instantiate.noted(spec := Spec.parse(path, ()), instantiate.made(spec, given))
    if isinstance(given, Agent) and not isinstance(given, PolicyAgent):
        raise InputError(
            f"{type(given).__name__} cannot be a principle, as it is not an ni.PolicyAgent and so "
            "states no probabilities; dice_fit can fit a principle to its games"
        )
    if not (isinstance(given, PolicyAgent) or callable(given)):
        raise InputError(f"a principle is a response function or an ni.PolicyAgent, not {given!r}")
    return given


def _makes_an_agent(given: Any) -> bool:
    if isinstance(given, type):
        return issubclass(given, Agent)
    return inspect.isfunction(given) and not inspect.signature(given).parameters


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


def split(
    principles: Sequence[AnyPrinciple],
) -> tuple[tuple[Principle, ...], tuple[PolicyAgent, ...], np.ndarray]:
    """Returns the response principles, the policies, and the places [K] of both, in that order."""
    order = np.argsort([isinstance(one, PolicyAgent) for one in principles], stable=True)
    responses = tuple(one for one in principles if not isinstance(one, PolicyAgent))
    return responses, tuple(one for one in principles if isinstance(one, PolicyAgent)), order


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
