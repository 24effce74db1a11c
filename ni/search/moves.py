"""A policy's moves in many `Branches` at once.

Any policy is evaluated under `vmap`, over all the actions. A self-play network has a fast form: its
inputs come straight from the branches, and it stays among its own few moves.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import backend
from bluffbox_common.blocks import map_where
from ni.agents.base import PolicyAgent
from ni.agents.ensemble import Member
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference.hands import hands_of
from ni.search import branches as branching
from ni.search import policies
from ni.search.branches import Branches
from ni.search.policies import Stack
from ni.selfplay import features, network
from ni.selfplay.agent import SelfPlay
from ni.selfplay.clones import Clones

AT_ONCE = 64  # the positions that a CPU evaluates together


class Moves(NamedTuple):
    """M `actions` [M, N], and the `chances` [M, N] of each. The last two are the calls."""

    actions: Array
    chances: Array


def evaluator(
    rules: Rules, like: PolicyAgent, root: Observation, branches: Branches, hands: Array
) -> Callable[[PolicyAgent], Moves]:
    """Returns the function that gives the moves of any policy of the same class as `like`.

    Work that does not depend on the policy's weights is done here, once for all such policies.

    Args:
        rules: The rules.
        like: One of those policies.
        root: Its `seat` is to move.
        branches: N of them, or one for all the hands.
        hands: [F, N] What that player holds in each.
    """
    if type(like) in (SelfPlay, Clones):  # A subclass may have another policy.
        seen = features.inputs_at(rules, branching.network_table(rules, root, branches), hands)
        return lambda policy: Moves(seen.actions, _network_chances(rules, policy, root.seat, seen))

    def moves(policy: PolicyAgent) -> Moves:
        def chances(table: Observation, hand: Array) -> Array:
            return policies.chances(rules, policy, table, root.seat, hand)

        return over_all_actions(rules, chances, root, branches, hands)

    return moves


def over_all_actions(
    rules: Rules,
    chances: Callable[[Observation, Array], Array],
    root: Observation,
    branches: Branches,
    private: Array,
) -> Moves:
    """Applies `chances` [A] to each branch's observation and its column of `private` [..., N]."""

    def in_branch(branch: Branches, column: Array) -> Array:
        return chances(branching.observation(rules, root, branch), column)

    if len(branches.bid) == 1:
        only = jax.tree.map(lambda x: x[..., 0], branches)
        found = jax.vmap(in_branch, (None, -1), -1)(only, private)
    else:
        found = jax.vmap(in_branch, -1, -1)(branches, private)
    return Moves(jnp.arange(rules.num_actions)[:, None], found)


def likelihoods(
    rules: Rules,
    group: Sequence[PolicyAgent],
    observation: Observation,
    action: Array,
    possible: Array,
) -> tuple[Array, Array]:
    """Evaluates one of `policies.grouped` for the player to move, at the `possible` [H] hands.

    Returns:
        π(action | h) [M, H] for each policy of the group, and its chance [M, H] of any raise.
    """
    root, (lead, *members) = observation._replace(seat=observation.current_player), group
    table = branching.of(rules, root)

    def of_stack(stack: Stack, hands: Array) -> Array:
        moves_of = evaluator(rules, stack.member(0), root, table, hands)

        def of_member(number: Array) -> Array:
            actions, chances = moves_of(stack.member(number))
            return jnp.stack([jnp.sum(chances * (actions == action), 0), chances[:-2].sum(0)])

        return lax.map(of_member, jnp.arange(stack.size))

    def of_hands(hands: Array) -> Array:
        each = jnp.concatenate([of_stack(stack, hands) for stack in policies.stacks_of(lead)])
        return jnp.stack([each.mean(0), *(each[cast(Member, one).number] for one in members)], 1)

    every_hand = hands_of(rules, root.dice[root.seat]).T
    nothing = jnp.zeros((2, len(group), len(possible)), jnp.float32)
    block = AT_ONCE if backend.on_cpu() else None
    made, raises = map_where(possible, block, of_hands, every_hand, nothing)
    return made, raises


def _network_chances(rules: Rules, policy: Any, seat: Array, seen: features.Inputs) -> Array:
    player = policy.in_seat(rules, seat) if isinstance(policy, Clones) else policy
    logits = network.batched_logits(player.weights, seen)
    if player.greedy:
        return jax.nn.one_hot(logits.argmax(0), len(logits), axis=0) * seen.legal
    return jax.nn.softmax(logits, 0) * seen.legal
