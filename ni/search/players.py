"""Which policy each simulated player follows, given the principle and the hand that it drew."""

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
    """The simulated players of S draws, by position.

    Attributes:
        stacks: The policies, which are numbered through all the stacks in turn.
        by_responses: How a player moves who follows a response principle, if any may. It has the
            last number.
        follows: [P, S] The number of each player's policy.
        hands: [P, S, F]
    """

    stacks: list[Stack]
    by_responses: PolicyFn | None
    follows: Array
    hands: Array

    @property
    def firsts(self) -> np.ndarray:
        """The number of the first policy in each stack, and then that of `by_responses`."""
        return np.cumsum([0, *(stack.size for stack in self.stacks)])

    def policy(self, rules: Rules, table: Observation, position: Array, draw: Array) -> Array:
        """Returns the chances [A] of one player's moves in one draw."""
        number, hand = self.follows[position, draw], self.hands[position, draw]

        def by_stack(stack: Stack, first: int) -> PolicyFn:
            policy = stack.member(number - first)
            return lambda *_: policies.chances(rules, policy, table, table.current_player, hand)

        branches = list(map(by_stack, self.stacks, self.firsts))
        branches += [self.by_responses] if self.by_responses else []
        return lax.switch(jnp.sum(number >= self.firsts[1:]), branches, table, position, draw)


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

    # A principle stands for a range of the numbered policies: a first one, and how many.
    stacks: list[Stack] = []
    ranges: list[tuple[int, int]] = []
    own_policy = [own_principle] if isinstance(own_principle, PolicyAgent) else []
    for lead, *members in policies.grouped([*family, *own_policy]):
        first = sum(stack.size for stack in stacks)
        stacks += policies.stacks_of(lead)
        ranges += [(first, sum(stack.size for stack in stacks) - first)]
        ranges += [(first + cast(Member, member).number, 1) for member in members]

    responding = sum(stack.size for stack in stacks), 1
    own = ranges[0] if own_principle is None else ranges[-1] if own_policy else responding
    by_principle = jnp.array([*[responding] * len(decision.principles), *ranges], jnp.int32)
    firsts, sizes = jnp.unstack(by_principle[draws.principle].at[0].set(jnp.array(own)), axis=2)
    # The members take turns from a random start, which spreads them evenly over the draws.
    start = jnp.int32(streams.bits(key, jnp.arange(rules.players)[:, None]) >> 12)
    follows = firsts + (start + jnp.arange(firsts.shape[1])) % sizes
    may_respond = decision.principles or own == responding
    return Players(stacks, by_responses if may_respond else None, follows, dealt)
