"""The input of a response principle: public information, for each number of matching dice."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ni.game import engine
from ni.game.calls import next_with_dice
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import ei_belief, hands, odds
from ni.inference.losses import select_own_hand

# In a rollout, the bid before a simulated raise may be unknown. The raise is then assumed to have
# skipped at most this many bids.
MAX_ASSUMED_SKIP = 3


class History(NamedTuple):
    """A summary of the round's bids so far, from one player's seat.

    Each field is [B]. In the entry for a bid, "the face" is that bid's face.

    Attributes:
        own: The number of bids that the player has made on the face.
        previous: The same number for the previous player.
        following: The same number for the next player.
        opened: Whether the round's opening bid was on the face.
        length: The number of bids on any face.
        leap: The number of bids that the latest raise skipped.
        players: The number of players who have dice.
    """

    own: Array
    previous: Array
    following: Array
    opened: Array
    length: Array
    leap: Array
    players: Array


class View(NamedTuple):
    """The input of a response principle: what one player can compute about each bid.

    The first four fields are odds. Each has the tables `true`, `false` and `exact` [C, B]: the
    probability that bid b is true, false or exactly right, if the player holds c dice that count
    toward b.

    In a rollout, beliefs stay as they were at NI's decision, except that a player also learns from
    the bid that it faces. `faced` and `followed` include that evidence. For a real move, both equal
    `read`, because `read` already includes the latest bid.

    Attributes:
        fair: The odds if the unseen dice are fair.
        read: The odds given the bids so far.
        faced: The odds given also that the previous player has just made bid b.
        followed: Like `read`, but assuming that the previous bid had b's face and a quantity one
            lower. For b = four fives, the previous bid was three fives.
        backers: [B] The number of other players who have bid on the bid's face in this round.
        backers_faced: [B] The same number, after the previous player has just bid on that face.
        call_chance: [B] The ZI agent's estimate of the probability that the bid is called.
        held: [C, 1] The value of c in each row: 0, 1, 2, ...
        quantity: [B] The bid's quantity.
        die_chance: [B] The probability that one die counts toward the bid.
        on_wild: [B] Whether the bid is on the wild face, while the wilds are on.
        dice: [] The player's number of dice.
        in_play: [] The total number of dice in play.
        opening: [] Whether the player makes the first bid of the round.
        history: A summary of this round's bids. For each bid's face, it includes how often this
            player, the previous player and the next player have bid on that face.
        history_faced: The same summary, after the previous player has just made bid b.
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


def concatenate_views(views: View, bids: Array | None) -> View:
    """Concatenates N players' `views` along the axis of bids, into one view of N · R bids.

    R is the number of `bids`, or B if `bids` is None. The first player's bids come first.
    """

    def join(table: Array) -> Array:
        table = jnp.moveaxis(table if bids is None else table.take(bids, -1, mode="clip"), 0, -2)
        return table.reshape(*table.shape[:-2], -1)

    count = views.quantity.shape[1] if bids is None else len(bids)
    not_by_bid = {n: getattr(views, n).repeat(count) for n in ("dice", "in_play", "opening")}
    not_by_bid["held"] = views.held[0]
    left_out: dict[str, Any] = dict.fromkeys(not_by_bid)
    joined = jax.tree.map(join, views._replace(**left_out))._replace(**not_by_bid)
    return jax.lax.optimization_barrier(joined)


def own_hand_view(rules: Rules, view: View, observation: Observation) -> View:
    """Returns the observer's `view` with one row in place of C: the row for its real hand."""

    def row(table: Array) -> Array:
        return select_own_hand(rules, table, observation)[None]

    by_count = {name: getattr(view, name) for name in ("fair", "read", "faced", "followed", "held")}
    rows = jax.tree.map(row, jax.lax.optimization_barrier(by_count))
    if view.faced is view.read:
        rows["faced"] = rows["read"]
    return view._replace(**rows)


def view_of(rules: Rules, observation: Observation, chances: Array, player: Array) -> View:
    """Returns `player`'s view. `chances` [P, F, C] is its belief over everyone's matching dice."""
    bids, in_play = ladder(rules), observation.dice.sum()
    unseen = ei_belief.unseen_moments(rules, chances, jnp.arange(rules.players) == player)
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
        held=jnp.float32(hands.match_range(rules)[:, None]),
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
    """Returns the view of a simulated `player`, who moves after `bidder` later in the round.

    `beliefs` [P, H] is the player's belief over hands, and `chances` [P, F, C] is the same belief
    over numbers of matching dice. With `react`, it also conditions on the bid that it faces.
    """
    view = view_of(rules, observation, chances, player)._replace(opening=jnp.bool_(False))
    if not react:
        return view
    bids, seats = ladder(rules), jnp.arange(rules.players)
    rest = ei_belief.unseen_moments(rules, chances, (seats == player) | (seats == bidder))
    of_bidder = ei_belief.moments_given_bid(rules, beliefs, chances, observation, bidder)
    mean, variance = rest.mean + of_bidder.mean, rest.variance + of_bidder.variance
    one_lower = bids.action[np.maximum(bids.quantity - 2, 0), bids.face]
    # `leap` counts from the standing bid, so it is exact only if `bidder` is the observer.
    leap = (observation.bid != NO_BID) * jnp.maximum(
        np.arange(rules.num_bids) - observation.bid - 1, 0
    )
    is_after_observer, history = bidder == observation.seat, view.history
    return view._replace(
        history_faced=history._replace(
            previous=history.previous + 1,
            following=history.following + (history.players == 2),
            opened=history.opened + (is_after_observer & (observation.bid == NO_BID)),
            length=history.length + 2 - is_after_observer,
            leap=jnp.float32(
                jnp.where(is_after_observer, leap, jnp.minimum(leap, MAX_ASSUMED_SKIP))
            ),
        ),
        faced=odds.normal_odds(rules, mean, variance),
        followed=odds.normal_odds(rules, mean[one_lower], variance[one_lower]),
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
    bids, actions, dice = ladder(rules), np.arange(rules.num_bids), observation.dice
    is_made = (observation.bidders >= 0) & (observation.bidders < rules.players)  # by a real seat
    previous = rules.players - 1 - next_with_dice(dice[::-1], rules.players - player)

    def on_face(chosen: Array) -> Array:
        return chosen[bids.action].sum(0)[bids.face]

    previous_bid = jnp.max(jnp.where(is_made & (actions < observation.bid), actions, NO_BID))
    parts = History(
        own=on_face(observation.bidders == player),
        previous=on_face(observation.bidders == previous),
        following=on_face(observation.bidders == next_with_dice(dice, player + 1)),
        opened=is_made.any() & (bids.face == jnp.asarray(bids.face)[is_made.argmax()]),
        length=is_made.sum(),
        leap=(previous_bid != NO_BID) * (observation.bid - previous_bid - 1),
        players=jnp.sum(dice > 0),
    )
    return History(*(jnp.broadcast_to(jnp.float32(part), actions.shape) for part in parts))
