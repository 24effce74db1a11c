"""Which policy each simulated player follows, given the principle and the hand that it drew."""

import functools
from collections.abc import Sequence
from typing import cast

import jax
import jax.numpy as jnp
from jax import Array

from bluffbox_common import pytrees
from ni.agents.base import PolicyAgent
from ni.agents.ensemble import Ensemble, Member
from ni.game.rules import Rules
from ni.inference import hands
from ni.naive.decision import Decision, Draws
from ni.naive.rollout import PolicyFn
from ni.search import policies
from ni.search.policies import AnyPrinciple
from ni.search.weighted import Players, Stack


def of_draws(
    rules: Rules,
    decision: Decision,
    draws: Draws,
    family: Sequence[PolicyAgent],
    own_principle: AnyPrinciple | None,
    by_responses: PolicyFn,
    key: Array,
) -> Players:
    """Returns the players of those `draws`.

    To evaluate all of an ensemble at every move would be slow. So in each draw, one of its members
    plays in its place.

    Args:
        rules: The rules.
        decision: Its `joint` has the response principles, and then the `family`.
        draws: The principles and the hands.
        family: The policies that an opponent might follow.
        own_principle: NI's own. By default it is the first of the `family`.
        by_responses: How a player moves who follows a response principle.
        key: It picks the members of ensembles.
    """
    seen, seats = decision.observation, decision.seats
    theirs = jax.vmap(pytrees.rows)(hands.hands_of(rules, seen.dice[seats[1:]]), draws.hand)
    dealt = jnp.concatenate([jnp.broadcast_to(seen.hand, theirs[:1].shape), theirs])

    def as_function(agent: PolicyAgent) -> PolicyFn:
        return lambda table, position, draw: policies.chances(
            rules, agent, table, seats[position], dealt[position, draw]
        )

    def member_of(stacked: PolicyAgent, number: Array | int) -> PolicyFn:
        return as_function(pytrees.rows(stacked, number))

    # A principle stands for a range of the numbered policies: a first one, and how many.
    stacks: list[Stack] = []
    ranges: list[tuple[int, int]] = []
    has_own_policy = isinstance(own_principle, PolicyAgent)
    for lead, *members in policies.grouped([*family, *[own_principle] * has_own_policy]):  # type: ignore[list-item]
        first = sum(stack.size for stack in stacks)
        if isinstance(lead, Ensemble):
            pairs = zip(lead.stacks, lead.sizes, strict=True)
            stacks += [Stack(size, functools.partial(member_of, one)) for one, size in pairs]
            ranges += [(first, sum(lead.sizes))]
            ranges += [(first + cast(Member, member).number, 1) for member in members]
        else:
            stacks.append(Stack(1, lambda _, agent=lead: as_function(agent)))  # type: ignore[misc]
            ranges.append((first, 1))

    responding = sum(stack.size for stack in stacks), 1
    own = ranges[0] if own_principle is None else ranges[-1] if has_own_policy else responding
    if decision.principles or own == responding:
        stacks.append(Stack(1, lambda _: by_responses))
    by_principle = jnp.array([*[responding] * len(decision.principles), *ranges], jnp.int32)
    firsts, sizes = jnp.unstack(by_principle[draws.principle].at[0].set(jnp.array(own)), axis=2)
    # The members take turns from a random start, which spreads them evenly over the draws.
    turns = jax.random.randint(key, (rules.players, 1), 0, 2**20) + jnp.arange(firsts.shape[1])
    return Players(stacks, firsts + turns % sizes)
