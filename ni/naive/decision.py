"""One decision laid out for rollouts: who moves how, what each ending pays, and draws of hands.

Players are indexed by position. NI is at 0, the other players with dice follow in turn order, and
those who are out come last.
"""

from collections.abc import Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from ni.game import engine
from ni.game.rules import Rules
from ni.game.sampling import inverse_cdf
from ni.inference import hands, odds, reading
from ni.inference.losses import own_row
from ni.inference.response import Weights
from ni.inference.view import View, of_own_hand, rollout_view
from ni.naive.belief import Belief, hand_chances
from ni.naive.principles.written import Principle, are_built_in, respond
from ni.naive.reward import Payoffs, Reward, payoffs


class Decision(NamedTuple):
    """All that rollouts need of one decision.

    Attributes:
        observation: What NI sees.
        belief: What it believes.
        seats: [P] The seat at each position.
        following: [P] The position that moves after each.
        payoffs: What each ending pays NI.
        principles: The K principles that an opponent might follow.
        views: [P - 1, ...] What each opponent can work out.
        own: NI's own weights later in the round. They are for its hand alone, so [B].
        joint: [P - 1, H, K] The chance of each opponent's hand and principle.
        matches: [P - 1, H, F] The dice of each of those hands that count toward each face.
        own_matches: [F] The same for NI's hand.
        match_chances: [P, F, C] The chance of c dice toward each face, at each position.
        next_odds: [C, B] The odds by the next player's matching dice, with NI's own counted in.
    """

    observation: engine.Observation
    belief: Belief
    seats: Array
    following: Array
    payoffs: Payoffs
    principles: Sequence[Principle]
    views: View
    own: Weights
    joint: Array
    matches: Array
    own_matches: Array
    match_chances: Array
    next_odds: odds.Odds


class Draws(NamedTuple):
    """S deals of a principle and a hand to every opponent.

    Attributes:
        principle: [P, S] Each player's principle. NI's entry is 0, and is not used.
        hand: [P - 1, S] Each opponent's hand, by its place among the H.
        holds: [F, P, S] Each player's dice toward each face.
        shown: [F, S] Everyone's total toward each face.
    """

    principle: Array
    hand: Array
    holds: Array
    shown: Array


def build(
    rules: Rules,
    belief: Belief,
    observation: engine.Observation,
    principles: Sequence[Principle],
    own_principle: Principle,
    reward: Reward,
    react: bool,
) -> Decision:
    """Lays out the observer's decision."""
    # By position: how many seats after NI's it is, its seat, and the seat that moves before it.
    in_turn = (observation.seat + jnp.arange(rules.players)) % rules.players
    offsets = jnp.argsort(observation.dice[in_turn] == 0, stable=True)
    seats, positions = in_turn[offsets], jnp.arange(rules.players)
    left = jnp.sum(observation.dice > 0)
    previous = seats[jnp.where(positions == 0, left - 1, positions - 1)]

    # NI goes by its own posterior. The opponents can go only by the public one.
    posterior = hand_chances(rules, belief, observation)
    chances = reading.match_chances(rules, posterior, observation)
    own_view = rollout_view(rules, observation, posterior, chances, seats[0], previous[0], react)

    def view(player: Array, bidder: Array) -> View:
        return rollout_view(rules, observation, belief.public, belief.read, player, bidder, react)

    own_matches = engine.own_matches(rules, observation)
    own_chances = jax.nn.one_hot(own_matches, len(hands.match_counts(rules)))
    return Decision(
        observation=observation,
        belief=belief,
        seats=seats,
        following=jnp.where(positions + 1 < left, positions + 1, 0),
        payoffs=payoffs(rules, observation, seats, previous, reward),
        principles=principles,
        views=jax.vmap(view)(seats[1:], previous[1:]),
        own=_own_weights(rules, own_principle, own_view, observation),
        joint=belief.joint[offsets[1:] - 1],  # Row 0 of the belief is the seat after NI's.
        matches=hands.matches_at(rules, observation, seats[1:]),
        own_matches=own_matches,
        match_chances=chances[seats],
        next_odds=odds.exact_odds(rules, jnp.concatenate([own_chances[None], chances[seats[2:]]])),
    )


def draw(decision: Decision, key: Array, count: int) -> Draws:
    """Deals each opponent `count` independent (principle, hand) pairs from the belief."""
    chex.assert_equal_shape_prefix([decision.joint, decision.matches], 2)
    others = jnp.arange(len(decision.joint))[:, None]
    uniform = jax.random.uniform(key, (2, len(others), count), jnp.float32)
    hand = jax.vmap(inverse_cdf)(decision.joint.sum(2), uniform[0])
    principle = jax.vmap(jax.vmap(inverse_cdf))(decision.joint[others, hand], uniform[1])
    return dealt(decision, jnp.pad(principle, ((1, 0), (0, 0))), hand)


def dealt(decision: Decision, principle: Array, hand: Array) -> Draws:
    """Counts the dice of those draws toward each face."""
    theirs = decision.matches[jnp.arange(len(hand))[:, None], hand]
    own = jnp.broadcast_to(decision.own_matches, theirs[:1].shape)
    holds = jnp.concatenate([own, theirs]).transpose(2, 0, 1)
    return Draws(principle, hand, holds, holds.sum(1))


def _own_weights(
    rules: Rules, principle: Principle, view: View, observation: engine.Observation
) -> Weights:
    if are_built_in([principle]):
        view = of_own_hand(rules, view, observation)
    weights = jax.tree.map(lambda x: x[0], respond([principle], view))
    return weights.map_tables(lambda table: own_row(rules, table, observation))
