"""One decision laid out for rollouts: who moves how, what each ending pays, and draws of hands.

Players are indexed by position. NI is at 0, the other players with dice follow in turn order, and
those who are out come last. Shapes use S for draws and K for principles.
"""

from collections.abc import Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ni.core import calls, game
from ni.core.rules import Rules
from ni.core.sampling import inverse_cdf
from ni.inference import hands, odds, reading
from ni.inference.losses import own_row
from ni.inference.response import Weights
from ni.naive.belief import Belief, hand_chances
from ni.naive.principles import Principle, are_built_in, respond
from ni.naive.reward import Reward, greedy
from ni.naive.view import View, of_own_hand, rollout_view


class Payoffs(NamedTuple):
    """NI's reward [P] when the player at each position makes a call."""

    wrong: Array
    liar_right: Array
    exact_right: Array

    def of_calls(self, false: Array, exact: Array) -> tuple[Array, Array]:
        """Returns what liar and the exact call pay, given the chances that each is right."""
        return (
            self.wrong + false * (self.liar_right - self.wrong),
            self.wrong + exact * (self.exact_right - self.wrong),
        )


class Scene(NamedTuple):
    """All that rollouts need of one decision.

    Attributes:
        observation: What NI sees.
        seats: [P] The seat at each position.
        following: [P] The position that moves after each.
        payoffs: What each ending pays NI.
        principles: The K ways in which an opponent might move.
        views: [P - 1, ...] What each opponent can work out.
        own: NI's own weights later in the round. They are for its hand alone, so [B].
        joint: [P - 1, H, K] The chance of each opponent's hand and principle.
        matches: [P - 1, H, F] The dice of each of those hands that count toward each face.
        own_matches: [F] The same for NI's hand.
        next_odds: [C, B] The odds by the next player's matching dice, with NI's own counted in.
    """

    observation: game.Observation
    seats: Array
    following: Array
    payoffs: Payoffs
    principles: Sequence[Principle]
    views: View
    own: Weights
    joint: Array
    matches: Array
    own_matches: Array
    next_odds: odds.Odds


class Draws(NamedTuple):
    """S deals of a principle and a hand to every opponent.

    Attributes:
        principle: [P, S] Each player's principle. NI's entry is 0, and is not used.
        holds: [F, P, S] Each player's dice toward each face.
        shown: [F, S] Everyone's total toward each face.
    """

    principle: Array
    holds: Array
    shown: Array


def build(
    rules: Rules,
    belief: Belief,
    observation: game.Observation,
    principles: Sequence[Principle],
    own_principle: Principle,
    reward: Reward,
    react: bool,
    survival: ArrayLike = False,
) -> Scene:
    """With `survival`, an ending pays what `greedy` does, whatever the reward."""
    in_turn = (observation.seat + jnp.arange(rules.players)) % rules.players
    offsets = jnp.argsort(observation.dice[in_turn] == 0, stable=True)
    seats, positions = in_turn[offsets], jnp.arange(rules.players)
    left = jnp.sum(observation.dice > 0)
    previous = seats[jnp.where(positions == 0, left - 1, positions - 1)]
    posterior = hand_chances(rules, belief, observation)

    chances = reading.match_chances(rules, posterior, observation)
    own_view = rollout_view(rules, observation, posterior, chances, seats[0], previous[0], react)

    def view(player: Array, bidder: Array) -> View:
        return rollout_view(rules, observation, belief.public, belief.read, player, bidder, react)

    def payoff(exact: bool, right: bool) -> Array:
        def one(caller: Array, bidder: Array) -> Array:
            after = calls.settle(rules, observation.dice, calls.Call(caller, bidder, exact, right))
            if rules.one_round:
                won = (observation.seat == caller) * 1.0 - (observation.seat == bidder)
                paid = (1 + (won if right else -won)) / 2
            else:
                paid = reward(observation.dice, after)[observation.seat]
            return jnp.where(
                survival, greedy(rules, observation.dice, after)[observation.seat], paid
            )

        return jax.vmap(one)(seats, previous).astype(jnp.float32)

    own_matches = game.matches(rules, observation.hand, game.wilds_off(rules, observation))
    own_chances = jax.nn.one_hot(own_matches, len(hands.match_counts(rules)))
    return Scene(
        observation=observation,
        seats=seats,
        following=jnp.where(positions + 1 < left, positions + 1, 0),
        payoffs=Payoffs(payoff(False, False), payoff(False, True), payoff(True, True)),
        principles=principles,
        views=jax.vmap(view)(seats[1:], previous[1:]),
        own=_own_weights(rules, own_principle, own_view, observation),
        joint=belief.joint[offsets[1:] - 1],
        matches=game.matches(
            rules,
            hands.hands_of(rules, observation.dice[seats[1:]]),
            game.wilds_off(rules, observation),
        ),
        own_matches=own_matches,
        next_odds=odds.exact_odds(rules, jnp.concatenate([own_chances[None], chances[seats[2:]]])),
    )


def draw(scene: Scene, key: Array, count: int) -> Draws:
    """Deals each opponent `count` independent (principle, hand) pairs from the belief."""
    chex.assert_equal_shape_prefix([scene.joint, scene.matches], 2)
    others = jnp.arange(len(scene.joint))[:, None]
    uniform = jax.random.uniform(key, (2, len(others), count), jnp.float32)
    hand = jax.vmap(inverse_cdf)(scene.joint.sum(2), uniform[0])
    principle = jax.vmap(jax.vmap(inverse_cdf))(scene.joint[others, hand], uniform[1])
    own = jnp.broadcast_to(scene.own_matches, (1, count, len(scene.own_matches)))
    holds = jnp.concatenate([own, scene.matches[others, hand]]).transpose(2, 0, 1)
    return Draws(jnp.pad(principle, ((1, 0), (0, 0))), holds, holds.sum(1))


def _own_weights(
    rules: Rules, principle: Principle, view: View, observation: game.Observation
) -> Weights:
    if are_built_in([principle]):
        view = of_own_hand(rules, view, observation)
    weights = jax.tree.map(lambda x: x[0], respond([principle], view))
    return weights.map_tables(lambda table: own_row(rules, table, observation))
