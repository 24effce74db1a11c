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

# R: a face's three lowest legal raises, and two higher ones. Those two jump to just under the
# expected number of matching dice, if that is higher still.
RAISES_PER_FACE = 5
GROUPS = 4  # The observer, the next player, the previous one, and the rest.
WORD_BITS = 24  # The bits in a packed word: as many as a float32 holds exactly.
FACE_INPUTS = 3 * RAISES_PER_FACE + 4 * GROUPS + 6
SHARED_INPUTS = 21
PRIVILEGED_INPUTS = RAISES_PER_FACE + GROUPS + 1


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
    offsets = (jnp.arange(players) - seat) % players
    is_observer = offsets == 0
    is_next = offsets == jnp.min(jnp.where(playing & ~is_observer, offsets, players))
    is_previous = (offsets == jnp.max(jnp.where(playing, offsets, 0))) & ~is_next & ~is_observer
    return jnp.stack(
        [is_observer, is_next, is_previous, playing & ~(is_observer | is_next | is_previous)]
    )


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
    has_bid = bidding_group == np.arange(GROUPS)[:, None]
    may_raise, may_call = jnp.split(observation.legal_action_mask, [rules.num_bids])
    bits = quantity_bits(rules, jnp.concatenate([has_bid, may_raise[None]]))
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


def inputs_with_hand(rules: Rules, public: PublicFeatures, hand: Array) -> Inputs:
    """Returns the inputs [..., N] for a `hand` [F, ...].

    If the last axis of `public` has length 1, it is broadcast over the N hands.
    """
    bids, wilds_off = ladder(rules), public.wilds_off
    faces = np.arange(rules.faces).reshape(-1, *[1] * public.bid.ndim)  # [F, ...]
    members = groups(public.dice, public.seat)
    group_dice = jnp.sum(members * public.dice, 1)
    in_play, own_dice = public.dice.sum(), group_dice[0]

    is_wild = (faces == wild_face(rules)) & ~wilds_off
    matches = engine.matching_dice(rules, hand.T, wilds_off[..., None]).T
    with_wilds, without_wilds = odds.die_chance(rules)[:, bids.action[0][faces]].astype(np.float32)
    chance = jnp.where(wilds_off, without_wilds, with_wilds)
    expected, std = in_play * chance, jnp.sqrt(in_play * chance * (1 - chance) + 0.25)

    def z_score(quantity: Array) -> Array:
        """Returns the scaled z-score of a bid on each face, for someone who has seen no dice."""
        return jnp.clip((quantity - expected) / std, -4, 4) / 2

    def action_of(quantity: Array) -> Array:
        """Returns the bid of each quantity on its face."""
        index = (jnp.clip(quantity, 1, len(bids.action)) - 1) * rules.faces + faces
        return jnp.take(bids.action.ravel(), index, mode="clip")

    lowest, expected = lax.optimization_barrier((public.lowest, expected))
    jump = jnp.maximum(lowest + 3, jnp.int32(expected - 0.99))
    quantities = jnp.stack([lowest, lowest + 1, lowest + 2, jump, jump + 1])  # [R, F, ...]
    legal = quantities <= in_play
    raises = action_of(quantities)
    raise_odds = odds.fair_odds_at(rules, in_play - own_dice, wilds_off, matches, raises)

    counts, min_quantity, max_quantity = _count_min_max(rules, public.bid_bits)  # [GROUPS, F, ...]
    has_bid = counts > 0
    latest = jnp.where(has_bid, action_of(max_quantity), -1)
    earliest = jnp.where(has_bid, action_of(min_quantity), rules.num_bids)

    opening = public.bid == engine.NO_BID
    standing = ~opening & (faces == jnp.asarray(bids.face)[public.bid])
    quantity = jnp.asarray(bids.quantity)[public.bid]
    standing_matches = jnp.sum(matches * standing, 0)
    standing_odds = odds.fair_odds_at(
        rules, in_play - own_dice, wilds_off, standing_matches, public.bid
    )
    by_face = [
        *(legal * part for part in (raise_odds.true, 2 * raise_odds.exact, z_score(quantities))),
        jnp.sqrt(counts),
        has_bid & (latest == latest.max(1, keepdims=True)),
        has_bid & (earliest == earliest.min(1, keepdims=True)),
        has_bid * z_score(max_quantity),
        *(x[None] for x in (matches / 2, matches / jnp.maximum(own_dice, 1), matches == 0)),
        *(x[None] for x in (legal[0], standing, is_wild)),
    ]
    shared = [
        *(
            ~opening * x
            for x in (
                standing_odds.true,
                2 * standing_odds.exact,
                standing_matches / 2,
                standing_matches >= quantity,
            )
        ),
        jnp.sum(standing * z_score(quantity), 0),
        opening,
        jnp.sqrt(counts.sum((0, 1))) / 2,
        *(group_dice[:3] / 3),
        own_dice == 1,
        2 * own_dice / in_play,
        jnp.log(in_play) - 2,
        members[3].sum() / 3,
        members[2].any(),
        public.palifico,
        rules.exact == "spot_on",
        (rules.exact == "calza") & (own_dice < jnp.asarray(rules.dice)[public.seat]),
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
    by_face = [jnp.broadcast_to(jnp.float32(x), (len(x), *matches.shape)) for x in by_face]
    return Inputs(
        by_face=jnp.concatenate(by_face).swapaxes(0, 1),
        shared=jnp.stack(
            [jnp.broadcast_to(jnp.float32(x), standing_matches.shape) for x in shared]
        ),
        standing=jnp.broadcast_to(jnp.float32(standing), matches.shape),
        actions=by_move(raises, calls),
        legal=by_move(legal, public.may_call),
    )


def over_actions(rules: Rules, policy_inputs: Inputs, chances: Array) -> Array:
    """Maps the probabilities [F · R + 2] of the policy's moves onto the game's actions [A]."""
    bids = ladder(rules)
    actions, raises = (
        x[:-2].reshape(rules.faces, RAISES_PER_FACE).T for x in (policy_inputs.actions, chances)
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
    count = highest = jnp.zeros_like(bits[:, 0])
    lowest = count + sum(rules.dice) + 1
    for number, word in enumerate(jnp.unstack(bits, axis=1)):
        top = WORD_BITS * number + 32
        count += lax.population_count(word)
        lowest = jnp.where(word > 0, jnp.minimum(lowest, top - lax.clz(word & -word)), lowest)
        highest = jnp.where(word > 0, top - lax.clz(word), highest)
    return count, lowest, highest


def privileged_inputs(rules: Rules, state: engine.State, policy_inputs: Inputs) -> Array:
    """Returns the inputs [F, PRIVILEGED_INPUTS] that only the critic sees.

    They are each group's matching dice, and the margin by which each candidate raise and the
    standing bid is true or false.
    """
    quantity = jnp.asarray(ladder(rules).quantity)
    members = groups(state.dice, state.current_player)
    matches = jnp.sum(
        members[..., None]
        * engine.matching_dice(rules, state.hands, engine.wilds_off(rules, state)),
        1,
    )
    total = matches.sum(0)
    margin = total[:, None] - quantity[policy_inputs.actions[:-2]].reshape(
        rules.faces, RAISES_PER_FACE
    )
    standing_margin = policy_inputs.standing * (total - quantity[state.bid] + 0.5)
    parts = [
        jnp.clip(margin + 0.5, -2, 2),
        matches.T / 2,
        jnp.clip(standing_margin, -2, 2)[:, None],
    ]
    return jnp.concatenate(parts, 1, dtype=jnp.float32)
