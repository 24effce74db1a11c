"""The joint posterior over each opponent's response principle and hand.

Given the public moves, the opponents are independent of each other and of NI's own hand, so each
has a table of its own. Opponents are indexed in seat order, starting after NI.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import vmap_rules
from bluffbox_common.products import not_overwritten
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference import counts, hands, odds, reading, response
from ni.inference.losses import own_row
from ni.inference.view import view_of
from ni.naive.principles.family import Family
from ni.naive.principles.written import Principle, choices_in


class Belief(NamedTuple):
    """What NI remembers.

    Attributes:
        joint: [P - 1, H, K] The chance of each opponent's hand and principle.
        public: [P, H] What simulated players believe: by seat, the chance of each hand to someone
            who reads the bids as EI does. NI's own hand is among them.
        read: [P, F, C] The same, as the chance of c dice toward each face.
    """

    joint: Array
    public: Array
    read: Array


Likelihood = Callable[[Belief, Observation, Array], Array]  # [H, K], as `likelihood` gives it


def row_of_mover(rules: Rules, observation: Observation) -> Array:
    """Returns the row of `Belief.joint` for the player to move, or 0 if that is NI."""
    return jnp.maximum((observation.current_player - observation.seat) % rules.players - 1, 0)


def opponent_seats(rules: Rules, seat: Array) -> Array:
    """Returns the seat [P - 1] of each row of `Belief.joint`."""
    return (seat + jnp.arange(1, rules.players)) % rules.players


def initial(rules: Rules, family: Family) -> Belief:
    """Returns the belief about opponents who have not been seen. `new_round` deals its hands."""
    public, count = hands.prior(rules, jnp.asarray(rules.dice)), len(family.principles)
    joint = _spread(public[1:, :, None], family)
    joint = jnp.broadcast_to(joint, (*joint.shape[:2], count))
    return Belief(joint, public, jnp.zeros((rules.players, rules.faces, max(rules.dice) + 1), "f4"))


def new_round(
    rules: Rules, belief: Belief, observation: Observation, family: Family, drift: float
) -> Belief:
    """Deals fair hands, and keeps all but a share `drift` of what is known of the principles."""
    known = belief.joint.sum(1)
    known = (1 - drift) * known + _spread(drift, family)
    public = hands.prior(rules, observation.dice)
    joint = known[:, None] * public[opponent_seats(rules, observation.seat), :, None]
    return Belief(joint, public, reading.match_chances(rules, public, observation))


def after_move(
    rules: Rules,
    likelihood_of: Likelihood,
    belief: Belief,
    observation: Observation,
    action: Array,
    floor: float,
) -> Belief:
    """Applies Bayes' rule to the player who makes `action`:

    P(h, k) ∝ P(h, k) · [(1 - floor) · π_k(action | h) + floor / legal moves]
    """
    player, row = observation.current_player, row_of_mover(rules, observation)
    prior = belief.joint[row]

    def posterior() -> Array:
        by_principle = not_overwritten(likelihood_of(belief, observation, action))
        chex.assert_equal_shape([prior, by_principle])
        legal_moves = observation.legal_action_mask.sum()
        return _condition(prior, (1 - floor) * by_principle + floor / legal_moves)

    joint = vmap_rules.cond(player == observation.seat, lambda: prior, posterior)
    public = reading.update(rules, belief.public, observation, action)
    return belief._replace(
        joint=lax.dynamic_update_index_in_dim(belief.joint, joint, row, 0),
        public=public,
        read=reading.read_again(rules, public, belief.read, observation, action),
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
    choices = choices_in(rules, principles, view, observation, action)
    return response.likelihood(rules, choices, observation, action)


def after_showdown(rules: Rules, belief: Belief, observation: Observation, shown: Array) -> Belief:
    """Conditions on the hands [P, F], which tells which principles explain the moves."""
    seats = opponent_seats(rules, observation.seat)
    held = jnp.all(hands.hands_of(rules, observation.dice[seats]) == shown[seats, None], axis=-1)
    return belief._replace(joint=jax.vmap(_condition)(belief.joint, held[..., None]))


def after_count(rules: Rules, belief: Belief, observation: Observation, totals: Array) -> Belief:
    """Conditions on the table's total toward the standing bid being one of the `totals`.

    That ties the opponents' hands together. But the round is over, so only each one's marginal is
    kept.
    """
    seats = opponent_seats(rules, observation.seat)
    by_hand = counts.likelihood(rules, observation, seats, belief.joint.sum(2), totals)
    return belief._replace(joint=jax.vmap(_condition)(belief.joint, by_hand[..., None]))


def hand_chances(rules: Rules, belief: Belief, observation: Observation) -> Array:
    """Returns the chance [P, H] of each hand, by seat. NI's own row is the public one."""
    return belief.public.at[opponent_seats(rules, observation.seat)].set(
        belief.joint.sum(2), unique_indices=True
    )


def bid_chances(rules: Rules, belief: Belief, observation: Observation) -> odds.Odds:
    """Returns the exact odds [B] of every bid, given NI's belief and its own hand."""
    chances = reading.match_chances(rules, hand_chances(rules, belief, observation), observation)
    tables = odds.exact_odds(rules, chances[opponent_seats(rules, observation.seat)])
    return odds.Odds(*(own_row(rules, table, observation) for table in tables))


def _spread(chance: Array | float, family: Family) -> Array:
    """Shares a chance among the principles, by their prior."""
    return jnp.asarray(
        chance / len(family.principles) if family.prior is None else chance * family.prior
    )


def _condition(prior: Array, likelihood: Array) -> Array:
    """Evidence that the model calls impossible, as it can with no floor, changes nothing."""
    joint = prior * likelihood
    return jnp.where(joint.sum() > 0, joint / joint.sum(), prior)
