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
    barred = ladder(rules).on_wild & (not rules.effective.wild_opening)
    nodes = [1, 0]
    for above in rules.num_bids - 1 - np.flatnonzero(~barred):
        nodes = [nodes[0] + 2 ** int(above) // 2, nodes[1] + (2 ** int(above) + 1) // 2]
    return sum(nodes[player] * shapes(rules, player).raises[0] for player in (0, 1))


def to_children(xp: ModuleType, rules: Rules, by_node: Tensor) -> Tensor:
    """Repeats each node's entry for every raise from it."""
    return xp.concatenate([by_node[:, : b.stop - b.start] for b in blocks(rules)], 1)


def normalise(xp: ModuleType, rules: Rules, player: int, weights: Moves) -> Moves:
    """Returns the policy that is proportional to `weights`, or uniform where all are zero."""
    allowed = legal(rules, player)
    calls = np.tile(allowed.calls, (len(weights.calls), 1, 1))
    choices = _totals(np, rules, Moves(allowed.raises[None].astype(np.int8), calls))
    total = _totals(xp, rules, weights)
    # One array serves both cases: a negative divisor stands for a uniform choice.
    divisor = xp.where(total > 0, total, -choices.astype(np.float32))

    def share(weight: Tensor, divisor: Tensor, exists: np.ndarray) -> Tensor:
        return xp.where(divisor > 0, weight, -exists.astype(np.float32)) / divisor

    return Moves(
        share(weights.raises, to_children(xp, rules, divisor), allowed.raises),
        share(weights.calls, divisor, allowed.calls),
    )


def reach(xp: ModuleType, rules: Rules, player: int, policy: Moves) -> tuple[Tensor, Tensor]:
    """Returns a player's reach probabilities [H, N], at its own nodes and at the opponent's.

    A reach probability is the probability of the player's hand and of its own moves so far.
    """
    own = xp.asarray(hands(rules, player)[1][:, None], policy.raises.dtype)
    other = own * policy.raises[:, :1] if player == 0 else own
    for block in blocks(rules)[1:]:
        raised = own * policy.raises[:, block]
        own, other = xp.concatenate([own, other], 1), xp.concatenate([other, raised], 1)
    return own, other


def values(
    xp: ModuleType, rules: Rules, player: int, policy: Moves | None, waiting: Tensor, ending: Tensor
) -> tuple[Tensor, Tensor, Moves]:
    """Returns a player's counterfactual values: at the root [H], at its nodes, and per move.

    Args:
        policy: The player's policy, or None for a best response.
        waiting: The opponent's reach [H′, N] at the player's nodes.
        ending: The opponent's reach [K, H′, N] after each of the opponent's calls.
    """
    calls, other = _terminal_values(xp, rules, player, waiting, ending, False)
    if rules.bids_end_wilds:
        plain_calls, plain_other = _terminal_values(xp, rules, player, waiting, ending, True)
        calls = xp.where(_wilds_off(rules, player), plain_calls, calls)
        other = xp.where(_wilds_off(rules, 1 - player), plain_other, other)
    allowed = legal(rules, player)

    def include(own: Tensor, raised: Tensor, block: slice) -> Tensor:
        if policy is None:
            return xp.maximum(own, xp.where(allowed.raises[block], raised, -np.inf))
        return own + policy.raises[:, block] * raised

    if policy is None:
        own = xp.where(allowed.calls, calls.max(0), -np.inf)
    else:
        own = (policy.calls * calls).sum(0)
    own_parts, other_parts = [], []
    for block in blocks(rules)[:0:-1]:
        own_parts.append(own[:, block])
        other_parts.append(other[:, block])
        own = include(own[:, : block.start], other_parts[-1], block)
        other = other[:, : block.start] + own_parts[-1]
    if player == 0:
        own = include(own, other, slice(0, 1))
    root = own if player == 0 else other + own
    raises = xp.concatenate([other, *other_parts[::-1]], 1)
    return root[:, 0], xp.concatenate([own, *own_parts[::-1]], 1), Moves(raises, calls)


def _terminal_values(
    xp: ModuleType, rules: Rules, player: int, waiting: Tensor, ending: Tensor, wilds_off: bool
) -> tuple[Tensor, Tensor]:
    """Returns the player's values for its own calls [K, H, N] and the opponent's calls [H, N]."""
    product = functools.partial(xp.einsum, **({} if xp is np else {"precision": "highest"}))
    mine, theirs = (
        _payoffs(rules, p, wilds_off).astype(waiting.dtype) for p in (player, 1 - player)
    )
    parts = list(enumerate(blocks(rules)))
    calls = [product("khg,gn->khn", mine[b], waiting[:, at]) for b, at in parts]
    other = [product("kgh,kgn->hn", theirs[b], ending[..., at]) for b, at in parts]
    return xp.concatenate(calls, 2), -xp.concatenate(other, 1)


def _history_masks(rules: Rules, player: int) -> np.ndarray:
    """Returns the whole mask [N] of each node of a player, its lowest bit included."""
    nodes = np.arange(2 ** (rules.num_bids - 1))
    return 2 * nodes + (np.bitwise_count(nodes) + player) % 2


def _wild_bid_mask(rules: Rules) -> int:
    return sum(1 << bid for bid in np.flatnonzero(ladder(rules).on_wild).tolist())


def _wilds_off(rules: Rules, player: int) -> np.ndarray:
    """Returns which nodes [N] have a bid on the wild face."""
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
    own, other = (
        engine.matching_dice(rules, hands(rules, p)[0], wilds_off) for p in (caller, 1 - caller)
    )
    spare = np.moveaxis((own[:, None] + other)[..., bids.face] - bids.quantity, 2, 0)
    right = np.stack([spare < 0, spare == 0], 1)[:, : shapes(rules, caller).calls[0]]
    return 2.0 * right - 1
