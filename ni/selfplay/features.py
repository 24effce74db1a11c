"""What the networks see, and the moves among which the policy chooses.

Nothing here has the length of the ladder or the number of seats, so one network serves any table.
The policy picks a face and one of R quantities on it, or a call. The other players are seen in
groups, by where they sit.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ni.game import engine
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import odds

RAISES = 5  # R: a face's three lowest legal raises, and two more near the table's average.
GROUPS = 4  # The observer, the next player, the previous one, and the rest.
WORD = 24  # The bits that a float32 holds exactly.
FACE_INPUTS, SHARED_INPUTS, HIDDEN_INPUTS = 3 * RAISES + 4 * GROUPS + 6, 21, RAISES + GROUPS + 1


class Inputs(NamedTuple):
    """One decision, as the policy sees it.

    Attributes:
        by_face: [F, FACE_INPUTS] The hand, the candidate raises and the bids, for each face.
        shared: [SHARED_INPUTS] The standing bid, everyone's dice, and the rules.
        standing: [F] 1 for the face of the standing bid.
        actions: [F · R + 2] The game's action for each of the policy's moves.
        legal: [F · R + 2] Whether it is legal.
    """

    by_face: Array
    shared: Array
    standing: Array
    actions: Array
    legal: Array


def groups(dice: Array, seat: Array) -> Array:
    """Returns which players [GROUPS, P] are in each group. Heads-up, the opponent is the next."""
    players, playing = len(dice), dice > 0
    places = (jnp.arange(players) - seat) % players
    own = places == 0
    following = places == jnp.min(jnp.where(playing & ~own, places, players))
    previous = (places == jnp.max(jnp.where(playing, places, 0))) & ~following & ~own
    return jnp.stack([own, following, previous, playing & ~(own | following | previous)])


def inputs(rules: Rules, observation: engine.Observation) -> Inputs:
    bids, faces = ladder(rules), np.arange(rules.faces)
    wilds_off = engine.wilds_off(rules, observation)
    in_play, own_dice = observation.dice.sum(), observation.hand.sum()
    held = engine.matches(rules, observation.hand, wilds_off)
    chance = jnp.float32(odds.die_chance(rules)[:, bids.action[0]])[jnp.int32(wilds_off)]
    average, spread = in_play * chance, jnp.sqrt(in_play * chance * (1 - chance) + 0.25)

    def boldness(quantity: Array) -> Array:
        """Returns the z-score [..., F] of a bid, to someone who has seen no dice."""
        return jnp.clip((quantity - average) / spread, -4, 4) / 2

    members = groups(observation.dice, observation.seat)
    group_of = jnp.sum(members * np.arange(GROUPS)[:, None], 0)
    bidding_group = jnp.full(rules.num_bids, -1)
    for seat in range(rules.players):  # Unlike a look-up, a chain of choices vectorises.
        bidding_group = jnp.where(observation.bidders == seat, group_of[seat], bidding_group)
    made = bidding_group == np.arange(GROUPS)[:, None]
    allowed = observation.legal_action_mask[None, : rules.num_bids]
    counts, least, most = _by_face(rules, jnp.concatenate([made, allowed]))
    counts, least, most, lowest = counts[:-1], least[:-1], most[:-1], least[-1]

    def action_of(quantity: Array) -> Array:
        """Returns the bid [..., F] of each quantity on its face."""
        at = (jnp.clip(quantity, 1, len(bids.action)) - 1) * rules.faces + faces
        return jnp.take(bids.action.ravel(), at, mode="clip")

    jump = jnp.maximum(lowest + 3, jnp.int32(average - 0.99))
    quantities = jnp.stack([lowest, lowest + 1, lowest + 2, jump, jump + 1])  # [R, F]
    legal = quantities <= in_play
    raises = action_of(quantities)
    fair = odds.fair_odds_at(rules, in_play - own_dice, wilds_off, held, raises)

    backed = counts > 0  # [GROUPS, F]
    latest = jnp.where(backed, action_of(most), -1)
    earliest = jnp.where(backed, action_of(least), rules.num_bids)

    opening = observation.bid == engine.NO_BID
    standing = ~opening & (faces == jnp.asarray(bids.face)[observation.bid])
    quantity, toward = jnp.asarray(bids.quantity)[observation.bid], jnp.sum(held * standing)
    faced = odds.fair_odds_at(rules, in_play - own_dice, wilds_off, toward, observation.bid)
    by_face = [
        *(legal * part for part in (fair.true, 2 * fair.exact, boldness(quantities))),
        jnp.sqrt(counts),
        backed & (latest == latest.max(1, keepdims=True)),
        backed & (earliest == earliest.min(1, keepdims=True)),
        backed * boldness(most),
        jnp.stack([held / 2, held / jnp.maximum(own_dice, 1), held == 0, legal[0], standing]),
        (bids.on_wild[bids.action[0]] & ~wilds_off)[None],
    ]
    group_dice = jnp.sum(members * observation.dice, 1)
    shared = [
        *(~opening * x for x in (faced.true, 2 * faced.exact, toward / 2, toward >= quantity)),
        jnp.sum(standing * boldness(quantity)),
        opening,
        jnp.sqrt(counts.sum()) / 2,
        *(group_dice[:3] / 3),
        own_dice == 1,
        2 * own_dice / in_play,
        jnp.log(in_play) - 2,
        members[3].sum() / 3,
        members[2].any(),
        observation.palifico,
        rules.exact == "spot_on",
        (rules.exact == "calza") & (own_dice < jnp.asarray(rules.dice)[observation.seat]),
        rules.exact == "calza",
        rules.effective.order == "plain",
        6 / rules.faces - 1,
    ]
    calls = np.array([rules.liar_action, rules.exact_action])
    return Inputs(
        by_face=jnp.concatenate(by_face, dtype=jnp.float32).T,
        shared=jnp.stack([jnp.float32(x) for x in shared]),
        standing=jnp.float32(standing),
        actions=jnp.concatenate([raises.T.ravel(), calls], dtype=jnp.int32),
        legal=jnp.concatenate([legal.T.ravel(), observation.legal_action_mask[calls]]),
    )


def _by_face(rules: Rules, sets: Array) -> tuple[Array, Array, Array]:
    """Returns for each of some `sets` [N, B] of bids its count, least and most quantity [N, F].

    With no bid on a face, the least is one past the ladder and the most is 0. A product of matrices
    turns each set into bits by quantity, which is much faster than a pass for each figure.
    """
    bids = ladder(rules)
    word, bit = np.divmod(bids.quantity - 1, WORD)
    powers = np.zeros((rules.num_bids, word.max() + 1, rules.faces), np.float32)
    powers[np.arange(rules.num_bids), word, bids.face] = 2.0**bit
    bits = jnp.int32(jnp.tensordot(jnp.float32(sets), powers, 1, precision="highest"))
    before = WORD * np.arange(word.max() + 1, dtype=np.int32)[:, None]
    least = jnp.where(bits > 0, before + 32 - lax.clz(bits & -bits), len(bids.action) + 1)
    most = jnp.where(bits > 0, before + 32 - lax.clz(bits), 0)
    return lax.population_count(bits).sum(1), least.min(1), most.max(1)


def hidden_inputs(rules: Rules, state: engine.State, seen: Inputs) -> Array:
    """Returns what only the critic sees [F, HIDDEN_INPUTS]: the hands, and which bids are true."""
    quantity = jnp.asarray(ladder(rules).quantity)
    members = groups(state.dice, state.current_player)
    held = jnp.sum(
        members[..., None] * engine.matches(rules, state.hands, engine.wilds_off(rules, state)), 1
    )
    total = held.sum(0)
    spare = total[:, None] - quantity[seen.actions[:-2]].reshape(rules.faces, RAISES)
    standing_spare = seen.standing * (total - quantity[state.bid] + 0.5)
    parts = [jnp.clip(spare + 0.5, -2, 2), held.T / 2, jnp.clip(standing_spare, -2, 2)[:, None]]
    return jnp.concatenate(parts, 1, dtype=jnp.float32)
