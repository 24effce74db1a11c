"""Precomputes what the rollouts of one decision share, and samples the opponents' hands.

Players are indexed by *position*, not by seat. NI is at position 0, the other players with dice
follow in turn order, and eliminated players come last.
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
from ni.inference import ei_belief, hands, odds
from ni.inference.losses import select_own_hand
from ni.inference.response import MoveWeights
from ni.inference.view import View, own_hand_view, rollout_view
from ni.naive.belief import Belief, hand_chances
from ni.naive.principles.written import Principle, are_elementwise, principle_weights
from ni.naive.reward import Payoffs, Reward, payoffs


class Decision(NamedTuple):
    """The inputs that all the rollouts of one decision share. Every estimator takes one.

    Attributes:
        observation: NI's observation.
        belief: NI's belief.
        seats: [P] The seat at each position.
        next_position: [P] The position that moves after each position.
        payoffs: NI's reward for each way in which the round can end.
        principles: The K principles that an opponent might follow.
        views: [P - 1, ...] Each opponent's `View`, which is the input of its principle.
        own_weights: The weights of NI's own later moves. NI knows its hand, so each table is [B].
        joint: [P - 1, H, K] The joint probability of each opponent's hand and principle.
        matches: [P - 1, H, F] The matching dice for each face, in each of those hands.
        own_matches: [F] The matching dice for each face, in NI's hand.
        match_chances: [P, F, C] The probability that each position has c matching dice for a face.
        next_odds: [C, B] The probabilities that each bid is true, false and exact. Row c is
            conditional on NI's hand, and on the next player having c matching dice.
    """

    observation: engine.Observation
    belief: Belief
    seats: Array
    next_position: Array
    payoffs: Payoffs
    principles: Sequence[Principle]
    views: View
    own_weights: MoveWeights
    joint: Array
    matches: Array
    own_matches: Array
    match_chances: Array
    next_odds: odds.Odds


class Draws(NamedTuple):
    """S samples from the belief. Each gives every opponent a principle and a hand.

    Attributes:
        principle: [P, S] The index of each player's principle. NI's entry is 0, and is not used.
        hand: [P - 1, S] The index of each opponent's hand, among the H hands.
        matches: [F, P, S] Each player's matching dice for each face.
        total_matches: [F, S] The matching dice for each face, summed over all players.
    """

    principle: Array
    hand: Array
    matches: Array
    total_matches: Array


def build(
    rules: Rules,
    belief: Belief,
    observation: engine.Observation,
    principles: Sequence[Principle],
    own_principle: Principle,
    reward: Reward,
    react: bool,
) -> Decision:
    """Returns the `Decision` of the observing player."""
    # For each position: its offset from NI's seat, its seat, and the seat that moves before it.
    in_turn = (observation.seat + jnp.arange(rules.players)) % rules.players
    offsets = jnp.argsort(observation.dice[in_turn] == 0, stable=True)
    seats, positions = in_turn[offsets], jnp.arange(rules.players)
    players_left = jnp.sum(observation.dice > 0)
    previous = seats[jnp.where(positions == 0, players_left - 1, positions - 1)]

    # NI uses its own posterior. The simulated opponents can use only the public belief.
    posterior = hand_chances(rules, belief, observation)
    chances = ei_belief.match_chances(rules, posterior, observation)
    own_view = rollout_view(rules, observation, posterior, chances, seats[0], previous[0], react)

    def view(player: Array, bidder: Array) -> View:
        return rollout_view(rules, observation, belief.public, belief.read, player, bidder, react)

    own_matches = engine.own_matching_dice(rules, observation)
    own_chances = jax.nn.one_hot(own_matches, len(hands.match_range(rules)))
    return Decision(
        observation=observation,
        belief=belief,
        seats=seats,
        next_position=jnp.where(positions + 1 < players_left, positions + 1, 0),
        payoffs=payoffs(rules, observation, seats, previous, reward),
        principles=principles,
        views=jax.vmap(view)(seats[1:], previous[1:]),
        own_weights=_own_weights(rules, own_principle, own_view, observation),
        joint=belief.joint[offsets[1:] - 1],  # Row 0 of the belief is the seat after NI's.
        matches=hands.matches_of_seats(rules, observation, seats[1:]),
        own_matches=own_matches,
        match_chances=chances[seats],
        next_odds=odds.exact_odds(rules, jnp.concatenate([own_chances[None], chances[seats[2:]]])),
    )


def draw(decision: Decision, key: Array, count: int) -> Draws:
    """Samples `count` independent (principle, hand) pairs for each opponent from the belief."""
    chex.assert_equal_shape_prefix([decision.joint, decision.matches], 2)
    opponents = jnp.arange(len(decision.joint))[:, None]
    uniform = jax.random.uniform(key, (2, len(opponents), count), jnp.float32)
    hand = jax.vmap(inverse_cdf)(decision.joint.sum(2), uniform[0])
    principle = jax.vmap(jax.vmap(inverse_cdf))(decision.joint[opponents, hand], uniform[1])
    return draws_from_indices(decision, jnp.pad(principle, ((1, 0), (0, 0))), hand)


def draws_from_indices(decision: Decision, principle: Array, hand: Array) -> Draws:
    """Returns the `Draws` for the given indices of principles [P, S] and hands [P - 1, S]."""
    opponent_matches = decision.matches[jnp.arange(len(hand))[:, None], hand]
    own_matches = jnp.broadcast_to(decision.own_matches, opponent_matches[:1].shape)
    matches = jnp.concatenate([own_matches, opponent_matches]).transpose(2, 0, 1)
    return Draws(principle, hand, matches, matches.sum(1))


def _own_weights(
    rules: Rules, principle: Principle, view: View, observation: engine.Observation
) -> MoveWeights:
    if are_elementwise([principle]):
        view = own_hand_view(rules, view, observation)
    weights = jax.tree.map(lambda x: x[0], principle_weights([principle], view))
    return weights.map_tables(lambda table: select_own_hand(rules, table, observation))
