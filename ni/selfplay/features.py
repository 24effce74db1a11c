"""The inputs of the networks, and the moves among which the policy chooses.

No shape here depends on the number of bids or of seats, so one network serves any table. The policy
picks a call, or a face and one of R quantities on it. Players are pooled into groups by their seat
relative to the observer.

The inputs are computed in two steps. A `PublicFeatures` summarises the public information, and
`inputs_with_hand` adds the hand. Both may have a last axis over N positions, which the shapes write
as `...`. A CPU vectorises over that axis. Under `vmap`, it could vectorise only over the few faces.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ni.game import engine
from ni.game.ladder import ladder, wild_face
from ni.game.rules import Rules
from ni.inference import odds

RAISES_PER_FACE = 5  # R: a face's three lowest legal raises, and two more near the table's average.
GROUPS = 4  # The observer, the next player, the previous one, and the rest.
WORD_BITS = 24  # The bits in a packed word: as many as a float32 holds exactly.
FACE_INPUTS, SHARED_INPUTS, PRIVILEGED_INPUTS = (
    3 * RAISES_PER_FACE + 4 * GROUPS + 6,
    21,
    RAISES_PER_FACE + GROUPS + 1,
)


class Inputs(NamedTuple):
    """The policy network's inputs for one decision.

    Attributes:
        by_face: [F, FACE_INPUTS] Features of the hand, the candidate raises and the bids, by face.
        shared: [SHARED_INPUTS] Features of the standing bid, everyone's dice, and the rules.
        standing: [F] 1 for the face of the standing bid, and 0 for the others.
        actions: [F · R + 2] The game's action for each of the policy's moves.
        legal: [F · R + 2] Whether each of those moves is legal.
    """

    by_face: Array
    shared: Array
    standing: Array
    actions: Array
    legal: Array


class PublicFeatures(NamedTuple):
    """The public part of a decision.

    Attributes:
        seat: [] The observer's seat.
        dice: [P] Each seat's number of dice.
        palifico: [] Whether this is a palifico round.
        wilds_off: [...] Whether the wilds are off.
        bid: [...] The standing bid.
        bid_bits: [GROUPS, W, F, ...] The bids that each group has made, as `quantity_bits`.
        lowest: [F, ...] The lowest legal quantity on each face. If there is none, it is the highest
            quantity plus 1.
        may_call: [2, ...] Whether liar and the exact call are legal.
    """

    seat: Array
    dice: Array
    palifico: Array
    wilds_off: Array
    bid: Array
    bid_bits: Array
    lowest: Array
    may_call: Array


def groups(dice: Array, seat: Array) -> Array:
    """Returns a mask [GROUPS, P] of each group's players. A sole opponent is the next player."""
    players, playing = len(dice), dice > 0
    places = (jnp.arange(players) - seat) % players
    own = places == 0
    following = places == jnp.min(jnp.where(playing & ~own, places, players))
    previous = (places == jnp.max(jnp.where(playing, places, 0))) & ~following & ~own
    return jnp.stack([own, following, previous, playing & ~(own | following | previous)])


def quantity_bits(rules: Rules, sets: Array) -> Array:
    """Packs K `sets` [K, B] of bids into W words for each face [K, W, F], one bit per quantity.

    It uses a matrix product, which is much faster than a loop over the bids.
    """
    bids = ladder(rules)
    word, bit = np.divmod(bids.quantity - 1, WORD_BITS)
    powers = np.zeros((rules.num_bids, word.max() + 1, rules.faces), np.float32)
    powers[np.arange(rules.num_bids), word, bids.face] = 2.0**bit
    return jnp.int32(jnp.tensordot(jnp.float32(sets), powers, 1, precision="highest"))


def inputs(rules: Rules, observation: engine.Observation) -> Inputs:
    return inputs_with_hand(rules, public_features(rules, observation), observation.hand)


def public_features(rules: Rules, observation: engine.Observation) -> PublicFeatures:
    group_of = jnp.sum(groups(observation.dice, observation.seat) * np.arange(GROUPS)[:, None], 0)
    bidding_group = jnp.full(rules.num_bids, -1)
    for seat in range(rules.players):  # A chain of `where` vectorises, unlike a gather.
        bidding_group = jnp.where(observation.bidders == seat, group_of[seat], bidding_group)
    made = bidding_group == np.arange(GROUPS)[:, None]
    may_raise, may_call = jnp.split(observation.legal_action_mask, [rules.num_bids])
    bits = quantity_bits(rules, jnp.concatenate([made, may_raise[None]]))
    return PublicFeatures(
        seat=observation.seat,
        dice=observation.dice,
        palifico=observation.palifico,
        wilds_off=engine.wilds_off(rules, observation),
        bid=observation.bid,
        bid_bits=bits[:-1],
        lowest=_count_min_max(rules, bits[-1:])[1][0],
        may_call=may_call,
    )


def inputs_with_hand(rules: Rules, table: PublicFeatures, hand: Array) -> Inputs:
    """Returns the inputs [..., N] for a `hand` [F, ...]. A table [..., 1] is broadcast."""
    bids, wilds_off = ladder(rules), table.wilds_off
    faces = np.arange(rules.faces).reshape(-1, *[1] * table.bid.ndim)  # [F, ...]
    members = groups(table.dice, table.seat)
    group_dice = jnp.sum(members * table.dice, 1)
    in_play, own_dice = table.dice.sum(), group_dice[0]

    is_wild = (faces == wild_face(rules)) & ~wilds_off
    held = engine.matching_dice(rules, hand.T, wilds_off[..., None]).T
    with_wilds, without = odds.die_chance(rules)[:, bids.action[0][faces]].astype(np.float32)
    chance = jnp.where(wilds_off, without, with_wilds)
    average, spread = in_play * chance, jnp.sqrt(in_play * chance * (1 - chance) + 0.25)

    def z_score(quantity: Array) -> Array:
        """Returns the scaled z-score of a bid on each face, for someone who has seen no dice."""
        return jnp.clip((quantity - average) / spread, -4, 4) / 2

    def action_of(quantity: Array) -> Array:
        """Returns the bid of each quantity on its face."""
        at = (jnp.clip(quantity, 1, len(bids.action)) - 1) * rules.faces + faces
        return jnp.take(bids.action.ravel(), at, mode="clip")

    lowest, average = lax.optimization_barrier((table.lowest, average))
    jump = jnp.maximum(lowest + 3, jnp.int32(average - 0.99))
    quantities = jnp.stack([lowest, lowest + 1, lowest + 2, jump, jump + 1])  # [R, F, ...]
    legal = quantities <= in_play
    raises = action_of(quantities)
    fair = odds.fair_odds_at(rules, in_play - own_dice, wilds_off, held, raises)

    counts, least, most = _count_min_max(rules, table.bid_bits)  # [GROUPS, F, ...]
    backed = counts > 0
    latest = jnp.where(backed, action_of(most), -1)
    earliest = jnp.where(backed, action_of(least), rules.num_bids)

    opening = table.bid == engine.NO_BID
    standing = ~opening & (faces == jnp.asarray(bids.face)[table.bid])
    quantity, toward = jnp.asarray(bids.quantity)[table.bid], jnp.sum(held * standing, 0)
    faced = odds.fair_odds_at(rules, in_play - own_dice, wilds_off, toward, table.bid)
    by_face = [
        *(legal * part for part in (fair.true, 2 * fair.exact, z_score(quantities))),
        jnp.sqrt(counts),
        backed & (latest == latest.max(1, keepdims=True)),
        backed & (earliest == earliest.min(1, keepdims=True)),
        backed * z_score(most),
        *(x[None] for x in (held / 2, held / jnp.maximum(own_dice, 1), held == 0)),
        *(x[None] for x in (legal[0], standing, is_wild)),
    ]
    shared = [
        *(~opening * x for x in (faced.true, 2 * faced.exact, toward / 2, toward >= quantity)),
        jnp.sum(standing * z_score(quantity), 0),
        opening,
        jnp.sqrt(counts.sum((0, 1))) / 2,
        *(group_dice[:3] / 3),
        own_dice == 1,
        2 * own_dice / in_play,
        jnp.log(in_play) - 2,
        members[3].sum() / 3,
        members[2].any(),
        table.palifico,
        rules.exact == "spot_on",
        (rules.exact == "calza") & (own_dice < jnp.asarray(rules.dice)[table.seat]),
        rules.exact == "calza",
        rules.effective.order == "plain",
        6 / rules.faces - 1,
    ]

    def by_move(of_raises: Array, of_calls: Array) -> Array:
        of_raises = lax.collapse(of_raises.swapaxes(0, 1), 0, 2)
        return jnp.concatenate([of_raises, jnp.broadcast_to(of_calls, of_raises[:2].shape)])

    calls = jnp.array([rules.liar_action, rules.exact_action], jnp.int32).reshape(
        2, *faces.shape[1:]
    )
    by_face = [jnp.broadcast_to(jnp.float32(x), (len(x), *held.shape)) for x in by_face]
    return Inputs(
        by_face=jnp.concatenate(by_face).swapaxes(0, 1),
        shared=jnp.stack([jnp.broadcast_to(jnp.float32(x), toward.shape) for x in shared]),
        standing=jnp.broadcast_to(jnp.float32(standing), held.shape),
        actions=by_move(raises, calls),
        legal=by_move(legal, table.may_call),
    )


def over_actions(rules: Rules, seen: Inputs, chances: Array) -> Array:
    """Maps the probabilities [F · R + 2] of the policy's moves onto the game's actions [A]."""
    bids = ladder(rules)
    actions, raises = (
        x[:-2].reshape(rules.faces, RAISES_PER_FACE).T for x in (seen.actions, chances)
    )
    by_quantity = sum(  # [Q, F]
        (bids.action == action) * chance for action, chance in zip(actions, raises, strict=True)
    )
    by_bid = lax.optimization_barrier(by_quantity).ravel()[bids.action.ravel().argsort()]
    return jnp.concatenate([by_bid, chances[-2:]])


def _count_min_max(rules: Rules, bits: Array) -> tuple[Array, Array, Array]:
    """Returns the number of bids in `quantity_bits`, and their lowest and highest quantity.

    Each result is [K, F, ...]. For a face with no bid, the lowest is the total number of dice plus
    1, and the highest is 0.
    """
    count = most = jnp.zeros_like(bits[:, 0])
    least = count + sum(rules.dice) + 1
    for number, word in enumerate(jnp.unstack(bits, axis=1)):
        top = WORD_BITS * number + 32
        count += lax.population_count(word)
        least = jnp.where(word > 0, jnp.minimum(least, top - lax.clz(word & -word)), least)
        most = jnp.where(word > 0, top - lax.clz(word), most)
    return count, least, most


def privileged_inputs(rules: Rules, state: engine.State, seen: Inputs) -> Array:
    """Returns the critic's extra inputs [F, PRIVILEGED_INPUTS]: the hands, and the true bids."""
    quantity = jnp.asarray(ladder(rules).quantity)
    members = groups(state.dice, state.current_player)
    held = jnp.sum(
        members[..., None]
        * engine.matching_dice(rules, state.hands, engine.wilds_off(rules, state)),
        1,
    )
    total = held.sum(0)
    spare = total[:, None] - quantity[seen.actions[:-2]].reshape(rules.faces, RAISES_PER_FACE)
    standing_spare = seen.standing * (total - quantity[state.bid] + 0.5)
    parts = [jnp.clip(spare + 0.5, -2, 2), held.T / 2, jnp.clip(standing_spare, -2, 2)[:, None]]
    return jnp.concatenate(parts, 1, dtype=jnp.float32)
