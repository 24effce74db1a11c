"""One decision laid out for rollouts: who moves how, what each ending pays, and draws of hands.

Players are indexed by position. NI is at 0, the other players with dice follow in turn order, and
those who are out come last. Shapes use S for draws and K for principles.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ni import game, hands, odds, reading
from ni.ladder import ladder
from ni.naive.belief import Belief, hand_chances
from ni.naive.principles import Principle, respond
from ni.naive.reward import Reward, greedy
from ni.naive.view import rollout_view
from ni.response import Weights
from ni.rules import Rules
from ni.sampling import inverse_cdf


class Payoffs(NamedTuple):
    """NI's reward [P] when the player at each position makes a call."""

    wrong: Array
    liar_right: Array
    exact_right: Array


class Scene(NamedTuple):
    table: game.Observation
    following: Array  # [P] the position that moves after each
    payoffs: Payoffs
    weights: Weights  # [1 + (P - 1)·K, ...] NI's own later in the round, then each opponent's
    joint: Array  # [P - 1, K, H]
    matches: Array  # [P - 1, H, F]
    own_matches: Array  # [F]
    next_odds: odds.Odds  # by the next player's matching dice, with NI's own counted in


class Draws(NamedTuple):
    """S deals of a principle and a hand to every player."""

    row: Array  # [F, P, S] each player's row of the weights, as principle·C + matching dice
    next_holds: Array  # [F, S] the next player's dice toward each face
    shown: Array  # [F, S] the table's total toward each face
    step: Array  # [P, S]
    compares: Array  # [P, S]


class Rung(NamedTuple):
    """The weights [P, S] that concern one bid, with the rules of the round applied."""

    bid: Array
    liar: Array
    exact: Array
    follow: Array


def build(
    rules: Rules,
    belief: Belief,
    table: game.Observation,
    principles: Sequence[Principle],
    own_principle: Principle,
    reward: Reward,
    react: bool,
    survival: ArrayLike = False,
) -> Scene:
    """With `survival`, an ending pays 1 if NI keeps its dice, whatever the reward."""
    in_turn = (table.seat + jnp.arange(rules.players)) % rules.players
    offsets = jnp.argsort(table.dice[in_turn] == 0, stable=True)
    seats, positions, left = in_turn[offsets], jnp.arange(rules.players), jnp.sum(table.dice > 0)
    previous = seats[jnp.where(positions == 0, left - 1, positions - 1)]
    posterior = hand_chances(rules, belief, table)

    def weights(family: Sequence[Principle], held: Array, player: Array, bidder: Array) -> Weights:
        return respond(rules, family, rollout_view(rules, table, held, player, bidder, react))

    def payoff(exact: bool, right: bool) -> Array:
        def one(caller: Array, bidder: Array) -> Array:
            after = game.settle(rules, table.dice, caller, bidder, exact, right)
            if rules.one_round:
                won = (table.seat == caller) * 1.0 - (table.seat == bidder)
                paid = (1 + (won if right else -won)) / 2
            else:
                paid = reward(table.dice, after)[table.seat]
            return jnp.where(survival, greedy(table.dice, after)[table.seat], paid)

        return jax.vmap(one)(seats, previous).astype(jnp.float32)

    own_matches = game.matches(rules, table.hand, table.palifico)
    own_chances = jax.nn.one_hot(own_matches, len(hands.match_counts(rules)))
    chances = reading.match_chances(rules, posterior, table)[seats[2:]]
    own = weights([own_principle], posterior, seats[0], previous[0])
    theirs = jax.vmap(lambda *who: weights(principles, belief.public, *who))(
        seats[1:], previous[1:]
    )
    return Scene(
        table=table,
        following=jnp.where(positions + 1 < left, positions + 1, 0),
        payoffs=Payoffs(payoff(False, False), payoff(False, True), payoff(True, True)),
        weights=jax.tree.map(lambda a, b: jnp.concatenate([a, *b]), own, theirs),
        joint=belief.joint[offsets[1:] - 1],
        matches=game.matches(rules, hands.hands_of(rules, table.dice[seats[1:]]), table.palifico),
        own_matches=own_matches,
        next_odds=odds.exact_odds(rules, jnp.concatenate([own_chances[None], chances])),
    )


def draw(scene: Scene, key: Array, count: int) -> Draws:
    """Deals each opponent `count` independent (principle, hand) pairs from the belief."""
    others = jnp.arange(len(scene.joint))[:, None]
    uniform = jax.random.uniform(key, (2, len(others), count), jnp.float32)
    hand = inverse_cdf(scene.joint.sum(1)[:, None], uniform[0])
    principle = inverse_cdf(scene.joint[others, :, hand], uniform[1])

    def with_own(own: Array, theirs: Array) -> Array:
        return jnp.concatenate([jnp.broadcast_to(own, (1, *theirs.shape[1:])), theirs])

    matches = with_own(scene.own_matches, scene.matches[others, hand]).transpose(2, 0, 1)
    principle = with_own(jnp.int32(0), 1 + others * scene.joint.shape[1] + principle)
    return Draws(
        row=principle * scene.weights.bid.shape[1] + matches,
        next_holds=matches[:, 1],
        shown=matches.sum(1),
        step=scene.weights.step[principle],
        compares=scene.weights.compares[principle],
    )


def rung(rules: Rules, scene: Scene, draws: Draws, bid: Array) -> Rung:
    """Looks up every drawn player's weights for `bid`."""
    bids, table = ladder(rules), scene.table
    at = draws.row[jnp.asarray(bids.face)[bid]] * rules.num_bids + bid
    raising, liar, exact, follow = (
        weights.ravel().at[at].get(mode="promise_in_bounds", wrap_negative_indices=False)
        for weights in scene.weights[:4]
    )
    possible = jnp.asarray(bids.quantity)[bid] <= table.dice.sum()
    return Rung(
        bid=raising * (possible & ~table.palifico),
        liar=liar,
        exact=exact * (~table.palifico & (rules.exact != "none")),
        follow=(follow + raising * table.palifico) * possible,
    )
