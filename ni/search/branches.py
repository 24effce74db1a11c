"""A batch of continuations of one round, in a compact form that a CPU can vectorise over.

Each continuation is a *branch*. Branches differ only in their bids. So they share one
`Observation`, the *root*, which has the numbers of dice, the rules of the round and the player to
move. Batched arrays have the N branches on their last axis.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ni.game import engine
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.selfplay import features
from ni.selfplay.features import WORD_BITS


class Branches(NamedTuple):
    """The bids of N branches.

    Attributes:
        bid: [N] The standing bid.
        bid_bits: [P, W, F, N] The bids that each seat has made, packed into W words for each face
            by `features.quantity_bits`.
    """

    bid: Array
    bid_bits: Array


def of(rules: Rules, root: Observation) -> Branches:
    """Returns a batch of one branch, with the bids of the `root`."""
    bid_bits = features.quantity_bits(rules, root.bidders == np.arange(rules.players)[:, None])
    return Branches(root.bid[None], bid_bits[..., None])


def after_bids(rules: Rules, branches: Branches, seat: Array, bids: Array) -> Branches:
    """Returns the branches after `seat` has made `bids[n]` in each branch n."""
    quantity, face = (jnp.take(column, bids, mode="clip") for column in ladder(rules)[:2])
    word, bit = jnp.divmod(quantity - 1, WORD_BITS)
    words, faces, _ = np.indices((*branches.bid_bits.shape[1:3], 1), sparse=True)
    word, face, bit = lax.optimization_barrier((word, face, 1 << bit))
    seat_bits = branches.bid_bits[seat] | jnp.where((words == word) & (faces == face), bit, 0)
    bid_bits = jnp.broadcast_to(branches.bid_bits, (len(branches.bid_bits), *seat_bits.shape))
    return Branches(
        bids,
        lax.dynamic_update_index_in_dim(bid_bits, lax.optimization_barrier(seat_bits), seat, 0),
    )


def observation(rules: Rules, root: Observation, branch: Branches) -> Observation:
    """Returns the observation of one unbatched `branch`, from the root's seat."""
    word, bit = np.divmod(ladder(rules).quantity - 1, WORD_BITS)
    has_made = (branch.bid_bits[:, word, ladder(rules).face] >> bit) & 1  # [P, B]
    bidders = jnp.int8(sum((seat + 1) * row for seat, row in enumerate(has_made)) - 1)
    table = root._replace(bid=branch.bid, bidders=bidders)
    return engine.with_player_to_move(rules, table, root.current_player)


def public_features(rules: Rules, root: Observation, branches: Branches) -> features.PublicFeatures:
    """Returns `features.public_features` for every branch, computed from the packed bids."""
    bids = ladder(rules)
    is_above = bids.action > np.arange(NO_BID, rules.num_bids)[:, None, None]  # [B + 1, Q, F]
    next_quantity = np.int32(1 + np.sum(~is_above, 1))  # [B + 1, F]
    lowest = jnp.take(next_quantity.T, branches.bid + 1, 1, mode="clip")

    # If the lowest raise on a face is illegal, so are all higher ones. So it is enough to check
    # one raise for each face, and the two calls.
    faces = np.arange(rules.faces)
    next_bid = bids.action[np.minimum(next_quantity, len(bids.action)) - 1, faces]
    calls = np.tile([rules.liar_action, rules.exact_action], (len(next_bid), 1))
    moves = jnp.take(np.int32(np.hstack([next_bid, calls]).T), branches.bid + 1, 1, mode="clip")

    def apply_rules(branch: Branches, moves: Array) -> tuple[Array, Array]:
        table = observation(rules, root, branch)
        return engine.wilds_off(rules, table), engine.is_allowed(rules, table, moves)

    wilds_off, is_legal = jax.vmap(apply_rules, -1, -1)(branches, moves)
    members = features.groups(root.dice, root.seat)[..., None, None, None]
    return features.PublicFeatures(
        seat=root.seat,
        dice=root.dice,
        palifico=root.palifico,
        wilds_off=wilds_off,
        bid=branches.bid,
        bid_bits=functools.reduce(
            jnp.add, map(jnp.multiply, members.swapaxes(0, 1), branches.bid_bits)
        ),
        lowest=jnp.where(is_legal[:-2], lowest, len(bids.action) + 1),
        may_call=is_legal[-2:],
    )
