"""Naive Intelligence: infer the opponents' dice, simulate the round, and take the best move.

The method, in the order of its description:

1. `belief`: Bayes' rule on every move gives the chance of each opponent's hand and principle.
   A principle is a model of how a player moves. `principles/` has those that are written by hand.
2. `rollout`: it deals hands from that belief, as `decision` lays them out, and plays the round out.
3. `reward`: each ending pays NI its relative power, ω = φ(own dice) / Σ φ(dice).
4. `sample_size`: a bound says how many rollouts are enough. `evaluation` is the loop over them.
5. `discount`: a longer rollout counts for less.

`observe` is step 1, and `act` the rest. `ni.NI` makes this agent from a user's options. By default
it gives it fitted principles, a fixed number of rollouts, no discount, and `sweep`, which is the
fast form of step 2.

Shapes: P players, H hands, K principles, F faces, C counts of matching dice, B bids, A actions (the
bids and both calls), and S draws of everyone's hand.
"""

import dataclasses
import functools

import jax.numpy as jnp
from jax import Array

from ni.agents.base import Agent
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.naive import belief as beliefs
from ni.naive import decision as decisions
from ni.naive import evaluation
from ni.naive.belief import Belief
from ni.naive.decision import Decision
from ni.naive.evaluation import Budget, Estimator, Evaluated
from ni.naive.principles.family import Family
from ni.naive.principles.written import Principle
from ni.naive.reward import Reward


@dataclasses.dataclass(frozen=True, kw_only=True)
class Naive(Agent):
    """The method as it was described. Its memory is a `Belief`.

    Attributes:
        family: The principles that an opponent might follow, with their prior.
        own_principle: The one that NI expects to follow itself, later in the round.
        reward: What the end of a round pays.
        estimator: How the raises are played out: `rollout.MOVE_BY_MOVE`, or a fast form of it.
        budget: How many rollouts to make.
        discount: γ, the confidence that is kept for each move of a rollout.
        react: Whether simulated players who read bids also read the simulated ones.
        floor: The chance that a move ignores the player's principle.
        drift: The share of the posterior over principles that returns to the prior in each round.
    """

    family: Family
    own_principle: Principle
    reward: Reward
    estimator: Estimator
    budget: Budget
    discount: float
    react: bool
    floor: float
    drift: float

    def act(self, rules: Rules, memory: Belief, observation: Observation, key: Array) -> Array:
        found, _ = self.evaluate(rules, memory, observation, key)
        return jnp.argmax(found.value)

    def evaluate(
        self, rules: Rules, belief: Belief, observation: Observation, key: Array
    ) -> Evaluated:
        """Returns the expected reward of every legal move."""
        decision = self.lay_out(rules, belief, observation)
        return self.estimate(rules, decision, self.estimator, key)

    def lay_out(self, rules: Rules, belief: Belief, observation: Observation) -> Decision:
        """Works out what all the rollouts of one decision share."""
        models = self.family.principles, self.own_principle
        return decisions.build(rules, belief, observation, *models, self.reward, self.react)

    def estimate(
        self, rules: Rules, decision: Decision, estimator: Estimator, key: Array
    ) -> Evaluated:
        """Values the calls from the belief, and the raises by the `estimator`'s rollouts."""
        return evaluation.evaluate(rules, decision, estimator, self.discount, self.budget, key)

    def start(self, rules: Rules) -> Belief:
        return beliefs.initial(rules, self.family)

    def next_game(self, rules: Rules, memory: Belief) -> Belief:
        return memory

    def start_round(self, rules: Rules, memory: Belief, observation: Observation) -> Belief:
        return beliefs.new_round(rules, memory, observation, self.family, self.drift)

    def observe(
        self, rules: Rules, memory: Belief, observation: Observation, action: Array
    ) -> Belief:
        likelihood = functools.partial(beliefs.likelihood, rules, self.family.principles)
        return beliefs.after_move(rules, likelihood, memory, observation, action, self.floor)

    def showdown(
        self, rules: Rules, memory: Belief, observation: Observation, hands: Array
    ) -> Belief:
        return beliefs.after_showdown(rules, memory, observation, hands)

    def counted(
        self, rules: Rules, memory: Belief, observation: Observation, counts: Array
    ) -> Belief:
        return beliefs.after_count(rules, memory, observation, counts)
