"""What a response principle may look at: public information, for each number of matching dice."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ni.core.game import NO_BID, Observation
from ni.core.ladder import ladder
from ni.core.rules import Rules
from ni.inference import hands, odds, reading


class View(NamedTuple):
    """One player's view. Odds are [C, B]: the player holds c dice that count toward bid b.

    In a rollout, beliefs stay as they were at the decision but for the bid that a player faces.
    `faced` and `followed` carry that news; for a real move they equal `read`, which has it already.
    """

    fair: odds.Odds  # if the unseen dice are fair
    read: odds.Odds  # given the bids so far
    faced: odds.Odds  # given also that the previous player has just made this bid
    followed: odds.Odds  # given also that it has just bid one fewer of this face
    backers: Array  # [B] the other players who have bid on its face in this round
    backers_faced: Array  # [B] the same, once the previous player has just bid on that face
    call_chance: Array  # [B] ZI's guess at the chance that the bid is called
    held: Array  # [C, 1] 0, 1, 2, ...
    quantity: Array  # [B]
    die_chance: Array  # [B] the chance that one die counts toward the bid
    on_wild: Array  # [B]
    dice: Array  # [] the player's own
    in_play: Array  # [] everyone's
    opening: Array  # [] whether the player opens the round


def at_bids(view: View, bids: Array) -> View:
    """Returns the view of just some `bids`."""
    general = {name: getattr(view, name) for name in ("held", "dice", "in_play", "opening")}
    left_out: dict[str, Any] = dict.fromkeys(general)
    by_bid = view._replace(**left_out)
    return jax.tree.map(lambda x: x.take(bids, -1, mode="clip"), by_bid)._replace(**general)


def view_of(rules: Rules, table: Observation, chances: Array, player: Array) -> View:
    """Returns `player`'s view, if it takes the hands to be distributed as `chances` [P, F, C]."""
    bids, in_play = ladder(rules), table.dice.sum()
    unseen = reading.unseen_moments(rules, chances, jnp.arange(rules.players) == player)
    read = odds.normal_odds(rules, *unseen)
    backers = _backers(rules, table, jnp.arange(rules.players) != player)
    return View(
        fair=odds.fair_odds(rules, in_play - table.dice[player], table.palifico),
        read=read,
        faced=read,
        followed=read,
        backers=backers,
        backers_faced=backers,
        call_chance=odds.call_chance(rules, in_play, table.palifico),
        held=jnp.float32(hands.match_counts(rules)[:, None]),
        quantity=jnp.float32(bids.quantity),
        die_chance=jnp.float32(odds.die_chance(rules))[table.palifico.astype(jnp.int32)],
        on_wild=bids.on_wild & ~table.palifico,
        dice=table.dice[player],
        in_play=in_play,
        opening=table.bid == NO_BID,
    )


def rollout_view(
    rules: Rules,
    table: Observation,
    beliefs: Array,
    chances: Array,
    player: Array,
    bidder: Array,
    react: bool,
) -> View:
    """Returns a `player`'s view later in the round, given its `beliefs` and their `chances`."""
    view = view_of(rules, table, chances, player)._replace(opening=jnp.bool_(False))
    if not react:
        return view
    bids, seats = ladder(rules), jnp.arange(rules.players)
    rest = reading.unseen_moments(rules, chances, (seats == player) | (seats == bidder))
    told = reading.after_bidding(rules, beliefs, chances, table, bidder)
    mean, variance = rest.mean + told.mean, rest.variance + told.variance
    below = bids.action[np.maximum(bids.quantity - 2, 0), bids.face]
    return view._replace(
        faced=odds.normal_odds(rules, mean, variance),
        followed=odds.normal_odds(rules, mean[below], variance[below]),
        backers_faced=_backers(rules, table, (seats != player) & (seats != bidder)) + 1,
    )


def _backers(rules: Rules, table: Observation, counted: Array) -> Array:
    """Returns, for each bid [B], how many `counted` [P] players have bid on its face."""
    bids = ladder(rules)
    backed = jnp.any(table.bidders[bids.action][..., None] == jnp.arange(rules.players), axis=0)
    return jnp.sum(backed & counted, 1, dtype=jnp.float32)[bids.face]
