"""Assigns a policy and a hand to each simulated player, from its drawn principle and hand."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees, streams
from ni.agents.base import PolicyAgent
from ni.agents.ensemble import Member
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference import hands
from ni.naive.decision import Decision, Draws
from ni.naive.rollout import PolicyFn
from ni.search import policies
from ni.search.policies import AnyPrinciple, Stack


class Players(NamedTuple):
    """The policy and hand of the player at each position, in each of S draws.

    Attributes:
        stacks: The policies, in stacks of one tree structure. They are indexed consecutively across
            the stacks.
        response_policy: The policy of the players who follow a response principle, or None if no
            player can. Its index comes after those of the stacks.
        policy_index: [P, S] The index of each player's policy.
        hands: [P, S, F] Each player's hand.
    """

    stacks: list[Stack]
    response_policy: PolicyFn | None
    policy_index: Array
    hands: Array

    @property
    def offsets(self) -> np.ndarray:
        """The index of the first policy in each stack, and then that of `response_policy`."""
        return np.cumsum([0, *(stack.size for stack in self.stacks)])

    def policy(self, rules: Rules, table: Observation, position: Array, draw: Array) -> Array:
        """Returns the probabilities [A] of the moves of one player in one draw."""
        index, hand = self.policy_index[position, draw], self.hands[position, draw]

        def by_stack(stack: Stack, offset: int) -> PolicyFn:
            policy = stack.member(index - offset)
            return lambda *_: policies.chances(rules, policy, table, table.current_player, hand)

        branches = list(map(by_stack, self.stacks, self.offsets))
        branches += [self.response_policy] if self.response_policy else []
        return lax.switch(jnp.sum(index >= self.offsets[1:]), branches, table, position, draw)


def of_draws(
    rules: Rules,
    decision: Decision,
    draws: Draws,
    family: Sequence[PolicyAgent],
    own_principle: AnyPrinciple | None,
    response_policy: PolicyFn,
    key: Array,
) -> Players:
    """Returns the simulated players of the `draws`.

    Evaluating a whole ensemble at every move would be slow. So in each draw, one member plays in
    place of the ensemble.

    Args:
        rules: The rules.
        decision: The last axis of its `joint` has the response principles, and then the `family`.
        draws: The drawn principles and hands.
        family: The policies that an opponent might follow.
        own_principle: NI's own principle. None means the first policy of the `family`.
        response_policy: The policy of the players who follow a response principle.
        key: The random key that picks the members of ensembles.
    """
    observation, seats = decision.observation, decision.seats
    opponent_hands = jax.vmap(pytrees.rows)(
        hands.hands_of(rules, observation.dice[seats[1:]]), draws.hand
    )
    all_hands = jnp.concatenate(
        [jnp.broadcast_to(observation.hand, opponent_hands[:1].shape), opponent_hands]
    )

    # Each principle maps to a range of policy indices, as (first index, length). The range of an
    # ensemble covers its members, and every other range has length 1.
    stacks: list[Stack] = []
    ranges: list[tuple[int, int]] = []
    own_policy = [own_principle] if isinstance(own_principle, PolicyAgent) else []
    for first_policy, *members in policies.grouped([*family, *own_policy]):
        first = sum(stack.size for stack in stacks)
        stacks += policies.stacks_of(first_policy)
        ranges += [(first, sum(stack.size for stack in stacks) - first)]
        ranges += [(first + cast(Member, member).number, 1) for member in members]

    response_range = sum(stack.size for stack in stacks), 1
    own_range = ranges[0] if own_principle is None else ranges[-1] if own_policy else response_range
    by_principle = jnp.array([*[response_range] * len(decision.principles), *ranges], jnp.int32)
    first_indices, sizes = jnp.unstack(
        by_principle[draws.principle].at[0].set(jnp.array(own_range)), axis=2
    )
    # Cycle through the members from a random start, which spreads them evenly over the draws.
    start = jnp.int32(streams.bits(key, jnp.arange(rules.players)[:, None]) >> 12)
    policy_index = first_indices + (start + jnp.arange(first_indices.shape[1])) % sizes
    needs_responses = decision.principles or own_range == response_range
    return Players(stacks, response_policy if needs_responses else None, policy_index, all_hands)
