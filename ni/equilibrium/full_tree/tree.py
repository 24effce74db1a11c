"""The public tree of one round between two players, and the passes over it.

A node is the set of bids made so far, as a bit mask over the B possible bids. The number of bids
says whose turn it is. So for a given player the lowest bit follows from the others, and is dropped.
Each player then has N = 2^(B - 1) nodes.

The standing bid is the latest bid, which the player to move must raise or call. The nodes whose
standing bid is b form the block [2^(b - 1), 2^b). The parent of a block's i-th node is the other
player's node i. So a pass costs one array operation for each bid. For player 0, the opener, node 0
is the root. For player 1, node 0 is the history that has only the lowest bid.

Arrays have shape [H, N], where H is the number of a player's hands. K is the number of kinds of
call. The passes take `xp`, which is `numpy` or `jax.numpy`, so that CFR runs compiled in float32
and its results are evaluated in float64.
"""

import functools
import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ni.game import engine
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference.hands import enumerate_hands

Tensor = Any  # An array of `xp`.


class Moves(NamedTuple):
    """A number for each of a player's moves, such as its probability."""

    raises: Tensor  # [H, N] indexed by the opponent's node to which the raise leads
    calls: Tensor  # [K, H, N] liar and, if the rules have it, the exact call


def blocks(rules: Rules) -> list[slice]:
    """Returns, for each bid, the slice of the nodes at which it is the standing bid."""
    return [slice(2**bid // 2, 2**bid) for bid in range(rules.num_bids)]


def hands(rules: Rules, player: int) -> tuple[np.ndarray, np.ndarray]:
    return enumerate_hands(rules.dice[player], rules.faces)


def shapes(rules: Rules, player: int) -> Moves:
    dice = rules.dice[player]
    raises = math.comb(dice + rules.faces - 1, dice), 2 ** (rules.num_bids - 1)
    return Moves(raises, (1 + (rules.exact != "none"), *raises))


def legal(rules: Rules, player: int) -> Moves:
    """Returns masks of the legal raises [N] and the legal calls [N]."""
    raises, calls = np.ones((2, 2 ** (rules.num_bids - 1)), bool)
    if player == 0:
        calls[0] = False
        openings = [block.start for block in blocks(rules)]
        raises[openings] = rules.effective.wild_opening | ~ladder(rules).on_wild
    else:
        raises[0] = False  # Nothing leads to the root.
    if not rules.effective.wild_bids:
        bids = _history_masks(rules, 1 - player)
        opened_wild = bids & -bids & _wild_bid_mask(rules) != 0
        raises &= opened_wild & rules.effective.wild_opening | ~_wilds_off(rules, 1 - player)
    return Moves(raises, calls)


def information_states(rules: Rules) -> int:
    """Counts the (hand, history) pairs at which a player moves."""
    if not rules.effective.wild_bids:  # Here a raise is legal only from a node that can be reached.
        nodes = [int(legal(rules, 1 - player).raises.sum()) + (player == 0) for player in (0, 1)]
        return sum(nodes[player] * shapes(rules, player).raises[0] for player in (0, 1))
    illegal_openings = ladder(rules).on_wild & (not rules.effective.wild_opening)
    nodes = [1, 0]
    for higher_bids in rules.num_bids - 1 - np.flatnonzero(~illegal_openings):
        nodes = [nodes[0] + 2 ** int(higher_bids) // 2, nodes[1] + (2 ** int(higher_bids) + 1) // 2]
    return sum(nodes[player] * shapes(rules, player).raises[0] for player in (0, 1))


def to_children(xp: ModuleType, rules: Rules, by_node: Tensor) -> Tensor:
    """Repeats each node's entry for every raise from it."""
    return xp.concatenate([by_node[:, : b.stop - b.start] for b in blocks(rules)], 1)


def normalise(xp: ModuleType, rules: Rules, player: int, weights: Moves) -> Moves:
    """Returns the policy that is proportional to `weights`, or uniform where all are zero."""
    allowed = legal(rules, player)
    calls = np.tile(allowed.calls, (len(weights.calls), 1, 1))
    num_legal = _totals(np, rules, Moves(allowed.raises[None].astype(np.int8), calls))
    total = _totals(xp, rules, weights)
    # One array serves both cases: a negative divisor stands for a uniform choice.
    divisor = xp.where(total > 0, total, -num_legal.astype(np.float32))

    def share(weight: Tensor, divisor: Tensor, is_legal: np.ndarray) -> Tensor:
        return xp.where(divisor > 0, weight, -is_legal.astype(np.float32)) / divisor

    return Moves(
        share(weights.raises, to_children(xp, rules, divisor), allowed.raises),
        share(weights.calls, divisor, allowed.calls),
    )


def reach(xp: ModuleType, rules: Rules, player: int, policy: Moves) -> tuple[Tensor, Tensor]:
    """Returns a player's reach probabilities [H, N], at its own nodes and at the opponent's.

    A reach probability is the probability of the player's hand and of its own moves so far.
    """
    node_reach = xp.asarray(hands(rules, player)[1][:, None], policy.raises.dtype)
    raise_reach = node_reach * policy.raises[:, :1] if player == 0 else node_reach
    for block in blocks(rules)[1:]:
        raised = node_reach * policy.raises[:, block]
        node_reach, raise_reach = (
            xp.concatenate([node_reach, raise_reach], 1),
            xp.concatenate([raise_reach, raised], 1),
        )
    return node_reach, raise_reach


def values(
    xp: ModuleType,
    rules: Rules,
    player: int,
    policy: Moves | None,
    raise_reach: Tensor,
    call_reach: Tensor,
) -> tuple[Tensor, Tensor, Moves]:
    """Returns a player's counterfactual values: at the root [H], at its nodes, and per move.

    Args:
        policy: The player's policy, or None for a best response.
        raise_reach: The opponent's reach [H′, N] at the player's nodes.
        call_reach: The opponent's reach [K, H′, N] after each of the opponent's calls.
    """
    calls, other_turn = _terminal_values(xp, rules, player, raise_reach, call_reach, False)
    if rules.bids_end_wilds:
        calls_no_wilds, other_no_wilds = _terminal_values(
            xp, rules, player, raise_reach, call_reach, True
        )
        calls = xp.where(_wilds_off(rules, player), calls_no_wilds, calls)
        other_turn = xp.where(_wilds_off(rules, 1 - player), other_no_wilds, other_turn)
    allowed = legal(rules, player)

    def include(own_turn: Tensor, raised: Tensor, block: slice) -> Tensor:
        if policy is None:
            return xp.maximum(own_turn, xp.where(allowed.raises[block], raised, -np.inf))
        return own_turn + policy.raises[:, block] * raised

    if policy is None:
        own_turn = xp.where(allowed.calls, calls.max(0), -np.inf)
    else:
        own_turn = (policy.calls * calls).sum(0)
    own_parts, other_parts = [], []
    for block in blocks(rules)[:0:-1]:
        own_parts.append(own_turn[:, block])
        other_parts.append(other_turn[:, block])
        own_turn = include(own_turn[:, : block.start], other_parts[-1], block)
        other_turn = other_turn[:, : block.start] + own_parts[-1]
    if player == 0:
        own_turn = include(own_turn, other_turn, slice(0, 1))
    root = own_turn if player == 0 else other_turn + own_turn
    raises = xp.concatenate([other_turn, *other_parts[::-1]], 1)
    return root[:, 0], xp.concatenate([own_turn, *own_parts[::-1]], 1), Moves(raises, calls)


def _terminal_values(
    xp: ModuleType,
    rules: Rules,
    player: int,
    raise_reach: Tensor,
    call_reach: Tensor,
    wilds_off: bool,
) -> tuple[Tensor, Tensor]:
    """Returns the player's values for its own calls [K, H, N] and the opponent's calls [H, N]."""
    einsum = functools.partial(xp.einsum, **({} if xp is np else {"precision": "highest"}))
    own_payoffs, opponent_payoffs = (
        _payoffs(rules, p, wilds_off).astype(raise_reach.dtype) for p in (player, 1 - player)
    )
    parts = list(enumerate(blocks(rules)))
    calls = [einsum("khg,gn->khn", own_payoffs[b], raise_reach[:, at]) for b, at in parts]
    opponent_calls = [
        einsum("kgh,kgn->hn", opponent_payoffs[b], call_reach[..., at]) for b, at in parts
    ]
    return xp.concatenate(calls, 2), -xp.concatenate(opponent_calls, 1)


def _history_masks(rules: Rules, player: int) -> np.ndarray:
    """Returns the bit mask [N] of the bids at each of a player's nodes, with the lowest bit."""
    nodes = np.arange(2 ** (rules.num_bids - 1))
    return 2 * nodes + (np.bitwise_count(nodes) + player) % 2


def _wild_bid_mask(rules: Rules) -> int:
    return sum(1 << bid for bid in np.flatnonzero(ladder(rules).on_wild).tolist())


def _wilds_off(rules: Rules, player: int) -> np.ndarray:
    """Returns a mask [N] of the nodes whose history has a bid on the wild face."""
    return _history_masks(rules, player) & _wild_bid_mask(rules) != 0


def _totals(xp: ModuleType, rules: Rules, moves: Moves) -> Tensor:
    """Sums over the moves at each node."""
    total = moves.raises[:, :1]
    for block in blocks(rules)[1:]:
        total = xp.pad(total + moves.raises[:, block], ((0, 0), (0, block.start)))
    return total + moves.calls.sum(0)


@functools.cache
def _payoffs(rules: Rules, caller: int, wilds_off: bool) -> np.ndarray:
    """Returns the caller's payoff ±1 [B, K, H, H′], by bid, call, own hand and opponent's hand."""
    bids = ladder(rules)
    own_matches, opponent_matches = (
        engine.matching_dice(rules, hands(rules, p)[0], wilds_off) for p in (caller, 1 - caller)
    )
    surplus = np.moveaxis(
        (own_matches[:, None] + opponent_matches)[..., bids.face] - bids.quantity, 2, 0
    )
    is_right = np.stack([surplus < 0, surplus == 0], 1)[:, : shapes(rules, caller).calls[0]]
    return 2.0 * is_right - 1
