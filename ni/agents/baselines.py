"""The baselines: random play, Zero Intelligence (ZI) and Epsilon Intelligence (EI).

They take no options, so they cannot be tuned.
"""

import dataclasses
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import streams
from ni.agents.base import Memory, PolicyAgent
from ni.game import engine
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder, possible_bids
from ni.game.rules import Rules
from ni.inference import ei_belief, hands
from ni.inference.losses import min_loss_policy
from ni.inference.odds import Odds, fair_odds, normal_odds


@dataclasses.dataclass(frozen=True)
class Random(PolicyAgent):
    """Plays uniformly at random among the legal moves."""

    acts_cheaply: ClassVar[bool] = True

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return observation.legal_action_mask / observation.legal_action_mask.sum()

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        return random_action(rules, observation, streams.bits(key))


@dataclasses.dataclass(frozen=True)
class ZI(PolicyAgent):
    """Zero Intelligence: minimises the risk of losing a die at once, ignoring what bids reveal."""

    gpu_batch_size: ClassVar[int] = 8192

    def odds(self, rules: Rules, memory: Memory, observation: Observation) -> Odds:
        unseen = observation.dice.sum() - observation.hand.sum()
        return fair_odds(rules, unseen, engine.wilds_off(rules, observation))

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return min_loss_policy(rules, self.odds(rules, memory, observation), observation)


@dataclasses.dataclass(frozen=True)
class EI(ZI):
    """Epsilon Intelligence: ZI with a posterior over each player's hand, inferred from the bids.

    It estimates the probability of a bid from the bid's z-score. Its memory is the posterior [P, H]
    over the H possible hands.
    """

    def start(self, rules: Rules) -> Array:
        return hands.prior(rules, jnp.asarray(rules.dice))

    def start_round(self, rules: Rules, memory: Array, observation: Observation) -> Array:
        return hands.prior(rules, observation.dice)

    def observe(
        self, rules: Rules, memory: Array, observation: Observation, action: Array
    ) -> Array:
        return ei_belief.update(rules, memory, observation, action)

    def odds(self, rules: Rules, memory: Array, observation: Observation) -> Odds:
        chances = ei_belief.match_chances(rules, memory, observation)
        is_observer = jnp.arange(rules.players) == observation.seat
        return normal_odds(rules, *ei_belief.unseen_moments(rules, chances, is_observer))


def random_action(rules: Rules, observation: Observation | engine.State, bits: Array) -> Array:
    """Returns a uniformly random legal action, chosen by 32 random `bits`."""
    bids, bid, palifico = ladder(rules), observation.bid, observation.palifico
    opening, in_play = bid == NO_BID, sum(engine.dice_by_seat(observation))
    possible, count_below = possible_bids(rules)
    excludes_wild = opening & ~palifico & (not rules.effective.wild_opening)
    if not rules.effective.wild_bids:
        excludes_wild |= ~opening & ~engine.wilds_off(rules, observation)
    row, player = in_play + possible.shape[1] * excludes_wild, observation.current_player
    first_raise = _at(count_below, row, bid + 1)
    num_raises = _at(count_below, row, rules.num_bids) - first_raise
    locked = engine.face_locked(rules, observation, player) & ~opening & rules.palifico
    quantity = jnp.asarray(bids.quantity)[bid]
    num_raises = jnp.where(locked, in_play - quantity, num_raises)
    num_calls = ~opening * (1 + engine.may_call_exact(rules, observation, player))
    # Division does not vectorise, so the barrier keeps it out of the loops that do.
    bits, num_legal = lax.optimization_barrier((bits, jnp.uint32(num_raises + num_calls)))
    pick = lax.rem(bits, num_legal).astype(jnp.int32)
    new_bid = _at(possible, row, first_raise + pick)
    if rules.palifico:
        same_face = jnp.asarray(bids.action)[quantity + pick, jnp.asarray(bids.face)[bid]]
        new_bid = jnp.where(locked, same_face, new_bid)
    return jnp.where(pick < num_raises, new_bid, rules.liar_action + pick - num_raises)


def _at(table: np.ndarray, row: Array, column: ArrayLike) -> Array:
    return jnp.take(table.ravel(), row * table.shape[-1] + column, mode="clip")
