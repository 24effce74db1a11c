"""What a response principle may look at: public information, for each number of matching dice."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ni.game import engine
from ni.game.calls import next_in
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import hands, odds, reading
from ni.inference.losses import own_row

USUAL_LEAP = 3


class History(NamedTuple):
    """The round so far, from one player's seat. Each field is [B], for that bid's face.

    Attributes:
        own: The player's own bids on the face.
        previous: Those of the player before it.
        following: Those of the player after it.
        opened: Whether the round opened on the face.
        length: The bids on any face.
        leap: The rungs that the latest raise skipped.
        players: Those who have dice.
    """

    own: Array
    previous: Array
    following: Array
    opened: Array
    length: Array
    leap: Array
    players: Array


class View(NamedTuple):
    """One player's view. Odds are [C, B]: the player holds c dice that count toward bid b.

    In a rollout, beliefs stay as they were at the decision but for the bid that a player faces.
    `faced` and `followed` carry that news; for a real move they equal `read`, which has it already.

    Attributes:
        fair: if the unseen dice are fair
        read: given the bids so far
        faced: given also that the previous player has just made this bid
        followed: given also that it has just bid one fewer of this face
        backers: [B] the other players who have bid on its face in this round
        backers_faced: [B] the same, once the previous player has just bid on that face
        call_chance: [B] ZI's guess at the chance that the bid is called
        held: [C, 1] 0, 1, 2, ...
        quantity: [B]
        die_chance: [B] the chance that one die counts toward the bid
        on_wild: [B]
        dice: [] the player's own
        in_play: [] everyone's
        opening: [] whether the player opens the round
        history: who has bid what
        history_faced: the same, once the previous player has just made this bid
    """

    fair: odds.Odds
    read: odds.Odds
    faced: odds.Odds
    followed: odds.Odds
    backers: Array
    backers_faced: Array
    call_chance: Array
    held: Array
    quantity: Array
    die_chance: Array
    on_wild: Array
    dice: Array
    in_play: Array
    opening: Array
    history: History
    history_faced: History


def side_by_side(views: View, bids: Array | None) -> View:
    """Returns N players' `views` of R `bids`, or of all, as one view of N · R bids.

    The first player's bids come first.
    """

    def join(table: Array) -> Array:
        table = jnp.moveaxis(table if bids is None else table.take(bids, -1, mode="clip"), 0, -2)
        return table.reshape(*table.shape[:-2], -1)

    count = views.quantity.shape[1] if bids is None else len(bids)
    general = {n: getattr(views, n).repeat(count) for n in ("dice", "in_play", "opening")}
    general["held"] = views.held[0]
    left_out: dict[str, Any] = dict.fromkeys(general)
    joined = jax.tree.map(join, views._replace(**left_out))._replace(**general)
    return jax.lax.optimization_barrier(joined)


def of_own_hand(rules: Rules, view: View, observation: Observation) -> View:
    """Returns the observer's `view` with one row, for the dice that it holds toward each bid."""

    def row(table: Array) -> Array:
        return own_row(rules, table, observation)[None]

    by_count = {name: getattr(view, name) for name in ("fair", "read", "faced", "followed", "held")}
    rows = jax.tree.map(row, jax.lax.optimization_barrier(by_count))
    if view.faced is view.read:
        rows["faced"] = rows["read"]
    return view._replace(**rows)


def view_of(rules: Rules, observation: Observation, chances: Array, player: Array) -> View:
    """Returns `player`'s view, if it takes the hands to be distributed as `chances` [P, F, C]."""
    bids, in_play = ladder(rules), observation.dice.sum()
    unseen = reading.unseen_moments(rules, chances, jnp.arange(rules.players) == player)
    read = odds.normal_odds(rules, *unseen)
    backers = _backers(rules, observation, jnp.arange(rules.players) != player)
    history = _history(rules, observation, player)
    return View(
        fair=odds.fair_odds(
            rules, in_play - observation.dice[player], engine.wilds_off(rules, observation)
        ),
        read=read,
        faced=read,
        followed=read,
        backers=backers,
        backers_faced=backers,
        call_chance=odds.call_chance(rules, in_play, engine.wilds_off(rules, observation)),
        held=jnp.float32(hands.match_counts(rules)[:, None]),
        quantity=jnp.float32(bids.quantity),
        die_chance=jnp.float32(odds.die_chance(rules))[
            engine.wilds_off(rules, observation).astype(jnp.int32)
        ],
        on_wild=bids.on_wild & ~engine.wilds_off(rules, observation),
        dice=observation.dice[player],
        in_play=in_play,
        opening=observation.bid == NO_BID,
        history=history,
        history_faced=history,
    )


def rollout_view(
    rules: Rules,
    observation: Observation,
    beliefs: Array,
    chances: Array,
    player: Array,
    bidder: Array,
    react: bool,
) -> View:
    """Returns a `player`'s view later in the round, given its `beliefs` and their `chances`."""
    view = view_of(rules, observation, chances, player)._replace(opening=jnp.bool_(False))
    if not react:
        return view
    bids, seats = ladder(rules), jnp.arange(rules.players)
    rest = reading.unseen_moments(rules, chances, (seats == player) | (seats == bidder))
    told = reading.after_bidding(rules, beliefs, chances, observation, bidder)
    mean, variance = rest.mean + told.mean, rest.variance + told.variance
    below = bids.action[np.maximum(bids.quantity - 2, 0), bids.face]
    # Only the player after the observer is known to face a raise on the standing bid.
    leap = (observation.bid != NO_BID) * jnp.maximum(
        np.arange(rules.num_bids) - observation.bid - 1, 0
    )
    next_up, history = bidder == observation.seat, view.history
    return view._replace(
        history_faced=history._replace(
            previous=history.previous + 1,
            following=history.following + (history.players == 2),
            opened=history.opened + (next_up & (observation.bid == NO_BID)),
            length=history.length + 2 - next_up,
            leap=jnp.float32(jnp.where(next_up, leap, jnp.minimum(leap, USUAL_LEAP))),
        ),
        faced=odds.normal_odds(rules, mean, variance),
        followed=odds.normal_odds(rules, mean[below], variance[below]),
        backers_faced=_backers(rules, observation, (seats != player) & (seats != bidder)) + 1,
    )


def _backers(rules: Rules, observation: Observation, counted: Array) -> Array:
    """Returns, for each bid [B], how many `counted` [P] players have bid on its face."""
    bids = ladder(rules)
    backed = jnp.any(
        observation.bidders[bids.action][..., None] == jnp.arange(rules.players), axis=0
    )
    return jnp.sum(backed & counted, 1, dtype=jnp.float32)[bids.face]


def _history(rules: Rules, observation: Observation, player: Array) -> History:
    bids, rungs, dice = ladder(rules), np.arange(rules.num_bids), observation.dice
    made = (observation.bidders >= 0) & (observation.bidders < rules.players)  # by a real seat
    previous = rules.players - 1 - next_in(dice[::-1], rules.players - player)

    def on_face(chosen: Array) -> Array:
        return chosen[bids.action].sum(0)[bids.face]

    one_before = jnp.max(jnp.where(made & (rungs < observation.bid), rungs, NO_BID))
    parts = History(
        own=on_face(observation.bidders == player),
        previous=on_face(observation.bidders == previous),
        following=on_face(observation.bidders == next_in(dice, player + 1)),
        opened=made.any() & (bids.face == jnp.asarray(bids.face)[made.argmax()]),
        length=made.sum(),
        leap=(one_before != NO_BID) * (observation.bid - one_before - 1),
        players=jnp.sum(dice > 0),
    )
    return History(*(jnp.broadcast_to(jnp.float32(part), rungs.shape) for part in parts))
