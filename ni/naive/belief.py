"""The joint posterior over each opponent's principle and hand.

Given the public moves, the opponents are independent of each other and of NI's own hand. So each
opponent has its own table of probabilities. Opponents are indexed in seat order, starting after NI.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import vmap_rules
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference import announced_count, ei_belief, hands, odds, response
from ni.inference.losses import select_own_hand
from ni.inference.view import view_of
from ni.naive.principles.family import Family
from ni.naive.principles.written import Principle, choices_in


class Belief(NamedTuple):
    """NI's memory: its posterior over the opponents' hands and principles.

    A principle is a model of how a player moves, and K is the number of principles.

    Attributes:
        joint: [P - 1, H, K] The joint probability of each opponent's hand and principle. The rows
            are in seat order, starting after NI.
        public: [P, H] The probability of each seat's hand, NI's included, as the EI agent infers it
            from the bids alone. NI assumes that simulated players hold this belief.
        read: [P, F, C] `public` summarised by face: the probability that each seat holds c dice
            that count toward the face.
    """

    joint: Array
    public: Array
    read: Array


Likelihood = Callable[[Belief, Observation, Array], Array]  # Returns [H, K], like `likelihood`.


def row_of_mover(rules: Rules, observation: Observation) -> Array:
    """Returns the row of `Belief.joint` for the player to move, or 0 if that is NI."""
    return jnp.maximum((observation.current_player - observation.seat) % rules.players - 1, 0)


def opponent_seats(rules: Rules, seat: Array) -> Array:
    """Returns the seat [P - 1] of each row of `Belief.joint`."""
    return (seat + jnp.arange(1, rules.players)) % rules.players


def initial(rules: Rules, family: Family) -> Belief:
    """Returns the belief before any opponent has moved. `new_round` then sets its hands."""
    public, num_principles = hands.prior(rules, jnp.asarray(rules.dice)), len(family.principles)
    joint = _spread(public[1:, :, None], family)
    joint = jnp.broadcast_to(joint, (*joint.shape[:2], num_principles))
    return Belief(joint, public, jnp.zeros((rules.players, rules.faces, max(rules.dice) + 1), "f4"))


def new_round(
    rules: Rules, belief: Belief, observation: Observation, family: Family, drift: float
) -> Belief:
    """Returns the belief at the start of a round, when the dice have just been rolled.

    The posterior over principles moves the fraction `drift` of the way back to the prior.
    """
    by_principle = belief.joint.sum(1)
    by_principle = (1 - drift) * by_principle + _spread(drift, family)
    public = hands.prior(rules, observation.dice)
    joint = by_principle[:, None] * public[opponent_seats(rules, observation.seat), :, None]
    return Belief(joint, public, ei_belief.match_chances(rules, public, observation))


def after_move(
    rules: Rules,
    likelihood_of: Likelihood,
    belief: Belief,
    observation: Observation,
    action: Array,
    floor: float,
) -> Belief:
    """Returns the belief after the player to move plays `action`, by Bayes' rule:

    P(h, k) ∝ P(h, k) · [(1 - floor) · π_k(action | h) + floor / legal moves]

    Here h is that player's hand, and π_k is the policy of principle k.
    """
    player, row = observation.current_player, row_of_mover(rules, observation)
    prior = belief.joint[row]

    def posterior() -> Array:
        by_principle = likelihood_of(belief, observation, action)
        chex.assert_equal_shape([prior, by_principle])
        legal_moves = observation.legal_action_mask.sum()
        return _condition(prior, (1 - floor) * by_principle + floor / legal_moves)

    joint = vmap_rules.cond(player == observation.seat, lambda: prior, posterior)
    public = ei_belief.update(rules, belief.public, observation, action)
    return belief._replace(
        joint=lax.dynamic_update_index_in_dim(belief.joint, joint, row, 0),
        public=public,
        read=ei_belief.update_match_chances(rules, public, belief.read, observation, action),
    )


def likelihood(
    rules: Rules,
    principles: Sequence[Principle],
    belief: Belief,
    observation: Observation,
    action: Array,
) -> Array:
    """Returns π_k(action | h) [H, K] for the player to move."""
    view = view_of(rules, observation, belief.read, observation.current_player)
    totals = choices_in(rules, principles, view, observation, action)
    return response.likelihood(rules, totals, observation, action)


def after_showdown(
    rules: Rules, belief: Belief, observation: Observation, revealed: Array
) -> Belief:
    """Conditions on the revealed hands [P, F]. They are evidence about the principles too."""
    seats = opponent_seats(rules, observation.seat)
    is_revealed = jnp.all(
        hands.hands_of(rules, observation.dice[seats]) == revealed[seats, None], axis=-1
    )
    return belief._replace(joint=jax.vmap(_condition)(belief.joint, is_revealed[..., None]))


def after_count(rules: Rules, belief: Belief, observation: Observation, counts: Array) -> Belief:
    """Conditions on an announced count of the dice that match the standing bid.

    `counts` is a mask of the values that the count may have. This evidence makes the opponents'
    hands dependent on each other. But the round is over, so only each opponent's marginal is kept.
    """
    seats = opponent_seats(rules, observation.seat)
    by_hand = announced_count.likelihood(rules, observation, seats, belief.joint.sum(2), counts)
    return belief._replace(joint=jax.vmap(_condition)(belief.joint, by_hand[..., None]))


def hand_chances(rules: Rules, belief: Belief, observation: Observation) -> Array:
    """Returns the probability [P, H] of each hand, by seat.

    NI's own row is what the others can infer from its bids, `Belief.public`.
    """
    return belief.public.at[opponent_seats(rules, observation.seat)].set(
        belief.joint.sum(2), unique_indices=True
    )


def bid_chances(rules: Rules, belief: Belief, observation: Observation) -> odds.Odds:
    """Returns the exact odds [B] of every bid, given NI's belief and its own hand."""
    chances = ei_belief.match_chances(rules, hand_chances(rules, belief, observation), observation)
    tables = odds.exact_odds(rules, chances[opponent_seats(rules, observation.seat)])
    return odds.Odds(*(select_own_hand(rules, table, observation) for table in tables))


def _spread(chance: Array | float, family: Family) -> Array:
    """Divides the probability `chance` among the principles, in proportion to their prior."""
    return jnp.asarray(
        chance / len(family.principles) if family.prior is None else chance * family.prior
    )


def _condition(prior: Array, likelihood: Array) -> Array:
    """Returns the posterior.

    With `floor=0`, the evidence can have probability 0. The prior is then returned unchanged.
    """
    joint = prior * likelihood
    return jnp.where(joint.sum() > 0, joint / joint.sum(), prior)
