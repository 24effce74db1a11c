"""Evaluates a policy in a batch of `Branches`.

A general policy is evaluated under `vmap`, and gives a probability for every action. A self-play
network has a fast path: its inputs are computed directly from the branches, and the result covers
only the few moves that the network can make.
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

BLOCK_SIZE = 64  # The number of branches that a CPU evaluates in one block.


class MoveChances(NamedTuple):
    """M moves in each of N branches. The last two moves are liar and the exact call.

    Attributes:
        actions: [M, N] The action of each move, or [M, 1] if all the branches have the same
            actions.
        chances: [M, N] The probability of each move.
    """

    actions: Array
    chances: Array


def evaluator(
    rules: Rules, example: PolicyAgent, root: Observation, branches: Branches, hands: Array
) -> Callable[[PolicyAgent], MoveChances]:
    """Returns a function from a policy to its `MoveChances`, for policies of one class.

    Work that does not depend on a policy's weights is done here, once for all such policies.

    Args:
        rules: The rules.
        example: Any policy of that class.
        root: The observation that the branches share. Its `seat` is the player to move.
        branches: N branches, or one branch that all the hands share.
        hands: [F, N] The hand of the player to move, in each branch.
    """
    if type(example) in (SelfPlay, Clones):  # A subclass may override `policy`.
        inputs = features.inputs_with_hand(
            rules, branching.public_features(rules, root, branches), hands
        )
        return lambda policy: MoveChances(
            inputs.actions, _network_chances(rules, policy, root.seat, inputs)
        )

    def moves(policy: PolicyAgent) -> MoveChances:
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
) -> MoveChances:
    """Returns `chances(observation, column)` [A] for each branch, as `MoveChances`.

    `private` [..., N] has a column for each branch, such as the hand of the player to move.
    """

    def in_branch(branch: Branches, column: Array) -> Array:
        return chances(branching.observation(rules, root, branch), column)

    if len(branches.bid) == 1:
        branch = jax.tree.map(lambda x: x[..., 0], branches)
        by_action = jax.vmap(in_branch, (None, -1), -1)(branch, private)
    else:
        by_action = jax.vmap(in_branch, -1, -1)(branches, private)
    return MoveChances(jnp.arange(rules.num_actions)[:, None], by_action)


def likelihoods(
    rules: Rules,
    group: Sequence[PolicyAgent],
    observation: Observation,
    action: Array,
    possible: Array,
) -> tuple[Array, Array]:
    """Evaluates a `group` of M policies, from `policies.grouped`, for the player to move.

    A group is a single policy, or an ensemble followed by some of its members. Only the hands in
    the mask `possible` [H] are evaluated. The other hands get 0.

    Returns:
        π(action | h) [M, H] under each policy, and the probability [M, H] of any raise.
    """
    root, (first_policy, *members) = observation._replace(seat=observation.current_player), group
    root_branch = branching.of(rules, root)

    def of_stack(stack: Stack, hands: Array) -> Array:
        moves_of = evaluator(rules, stack.member(0), root, root_branch, hands)

        def of_member(number: Array) -> Array:
            actions, chances = moves_of(stack.member(number))
            return jnp.stack([jnp.sum(chances * (actions == action), 0), chances[:-2].sum(0)])

        return lax.map(of_member, jnp.arange(stack.size))

    def of_hands(hands: Array) -> Array:
        by_member = jnp.concatenate(
            [of_stack(stack, hands) for stack in policies.stacks_of(first_policy)]
        )
        return jnp.stack(
            [by_member.mean(0), *(by_member[cast(Member, member).number] for member in members)], 1
        )

    every_hand = hands_of(rules, root.dice[root.seat]).T
    zeros = jnp.zeros((2, len(group), len(possible)), jnp.float32)
    block_size = BLOCK_SIZE if backend.on_cpu() else None
    move_chance, raise_chance = map_where(possible, block_size, of_hands, every_hand, zeros)
    return move_chance, raise_chance


def _network_chances(rules: Rules, policy: Any, seat: Array, inputs: features.Inputs) -> Array:
    player = policy.in_seat(rules, seat) if isinstance(policy, Clones) else policy
    logits = network.batched_logits(player.weights, inputs)
    if player.greedy:
        return jax.nn.one_hot(logits.argmax(0), len(logits), axis=0) * inputs.legal
    return jax.nn.softmax(logits, 0) * inputs.legal
