"""The fixed baselines: random, ZI and EI. They take no options, so they cannot be tuned."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from ni.agents.base import Memory, PolicyAgent
from ni.agents.uniform import random_action
from ni.core import game
from ni.core.game import Observation
from ni.core.rules import Rules
from ni.inference import hands, reading
from ni.inference.losses import least_loss
from ni.inference.odds import Odds, fair_odds, normal_odds


@dataclasses.dataclass(frozen=True)
class Random(PolicyAgent):
    """Uniform over the legal moves."""

    acts_cheaply: ClassVar[bool] = True

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return observation.legal_action_mask / observation.legal_action_mask.sum()

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        return random_action(rules, observation, jax.random.bits(key, dtype=jnp.uint32))


@dataclasses.dataclass(frozen=True)
class ZI(PolicyAgent):
    """Takes the least immediate loss, as if the unseen dice were fair."""

    def odds(self, rules: Rules, memory: Memory, observation: Observation) -> Odds:
        unseen = observation.dice.sum() - observation.hand.sum()
        return fair_odds(rules, unseen, game.wilds_off(rules, observation))

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return least_loss(rules, self.odds(rules, memory, observation), observation)


@dataclasses.dataclass(frozen=True)
class EI(ZI):
    """ZI with a posterior over each hand, judging bids by their z-score. Its memory is [P, H]."""

    def start(self, rules: Rules) -> Array:
        return hands.prior(rules, jnp.asarray(rules.dice))

    def start_round(self, rules: Rules, memory: Array, observation: Observation) -> Array:
        return hands.prior(rules, observation.dice)

    def observe(
        self, rules: Rules, memory: Array, observation: Observation, action: Array
    ) -> Array:
        return reading.update(rules, memory, observation, action)

    def odds(self, rules: Rules, memory: Array, observation: Observation) -> Odds:
        chances = reading.match_chances(rules, memory, observation)
        own = jnp.arange(rules.players) == observation.seat
        return normal_odds(rules, *reading.unseen_moments(rules, chances, own))
