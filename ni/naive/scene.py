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

from ni.core import game
from ni.core.rules import Rules
from ni.core.sampling import inverse_cdf
from ni.inference import hands, odds, reading
from ni.inference.losses import own_row
from ni.inference.response import Weights
from ni.naive.belief import Belief, hand_chances
from ni.naive.principles import Principle, respond
from ni.naive.reward import Reward, greedy
from ni.naive.view import View, rollout_view


class Payoffs(NamedTuple):
    """NI's reward [P] when the player at each position makes a call."""

    wrong: Array
    liar_right: Array
    exact_right: Array


class Scene(NamedTuple):
    table: game.Observation
    following: Array  # [P] the position that moves after each
    payoffs: Payoffs
    principles: Sequence[Principle]
    views: View  # [P - 1, ...] the opponents'
    own: Weights  # NI's own later in the round, for its hand alone, so [B]
    joint: Array  # [P - 1, H, K]
    matches: Array  # [P - 1, H, F]
    own_matches: Array  # [F]
    next_odds: odds.Odds  # by the next player's matching dice, with NI's own counted in


class Draws(NamedTuple):
    """S deals of a principle and a hand to every opponent."""

    principle: Array  # [P, S] counted on through the opponents' lists, and 0 for NI
    holds: Array  # [F, P, S] each player's dice toward each face
    shown: Array  # [F, S] the table's total toward each face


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

    chances = reading.match_chances(rules, posterior, table)
    own_view = rollout_view(rules, table, posterior, chances, seats[0], previous[0], react)

    def view(player: Array, bidder: Array) -> View:
        return rollout_view(rules, table, belief.public, belief.read, player, bidder, react)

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
    own = jax.tree.map(lambda x: x[0], respond([own_principle], own_view))
    return Scene(
        table=table,
        following=jnp.where(positions + 1 < left, positions + 1, 0),
        payoffs=Payoffs(payoff(False, False), payoff(False, True), payoff(True, True)),
        principles=principles,
        views=jax.vmap(view)(seats[1:], previous[1:]),
        own=Weights(*(own_row(rules, weights, table) for weights in own[:4]), *own[4:]),
        joint=belief.joint[offsets[1:] - 1],
        matches=game.matches(rules, hands.hands_of(rules, table.dice[seats[1:]]), table.palifico),
        own_matches=own_matches,
        next_odds=odds.exact_odds(rules, jnp.concatenate([own_chances[None], chances[seats[2:]]])),
    )


def draw(scene: Scene, key: Array, count: int) -> Draws:
    """Deals each opponent `count` independent (principle, hand) pairs from the belief."""
    others = jnp.arange(len(scene.joint))[:, None]
    uniform = jax.random.uniform(key, (2, len(others), count), jnp.float32)
    hand = jax.vmap(inverse_cdf)(scene.joint.sum(2), uniform[0])
    principle = jax.vmap(jax.vmap(inverse_cdf))(scene.joint[others, hand], uniform[1])
    principle += others * scene.joint.shape[2]
    own = jnp.broadcast_to(scene.own_matches, (1, count, len(scene.own_matches)))
    holds = jnp.concatenate([own, scene.matches[others, hand]]).transpose(2, 0, 1)
    return Draws(jnp.pad(principle, ((1, 0), (0, 0))), holds, holds.sum(1))
