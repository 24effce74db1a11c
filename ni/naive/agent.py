"""Naive Intelligence (NI): infer the opponents' dice, simulate the round, and take the best move.

A *principle* is a model of how a player moves, and a *family* is a set of principles with a prior.
`principles/` has the hand-written ones. The method has five steps, with one module for each:

1. `belief`: after every move, Bayes' rule updates a posterior over each opponent's hand and
   principle.
2. `rollout`: NI samples hands and principles from that posterior, and simulates the rest of the
   round. `decision` precomputes what all these rollouts share.
3. `reward`: at the end of a rollout, NI's reward is its relative power,
   ω = φ(own dice) / Σ φ(dice).
4. `sample_size`: a bound says how many rollouts are enough. `evaluation` has the loop over them.
5. `discount`: a longer rollout gets less weight.

`Naive.observe` is step 1, and `Naive.act` is steps 2 to 5. `ni.NI` builds this agent from a user's
options. Its defaults are fitted principles, a fixed number of rollouts, no discount, and
`backward_induction`, which is a fast form of step 2.

Terms used in this package:

- The *ladder* is the list of all bids in rising order.
- The *standing bid* is the latest bid, which the player to move must raise or call.
- A hand's *matching dice* for a face are those that count toward a bid on it, including wilds.
- A *draw* is one sample of every opponent's hand and principle.
- An *estimator* computes, for each draw, the outcome of every raise that NI could make.

Shapes: P players, H hands, K principles, F faces, C possible numbers of matching dice, B bids,
A actions (the bids and both calls), and S draws.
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
from ni.naive.evaluation import Estimator, EvaluationWithCovariance, RolloutBudget
from ni.naive.principles.family import Family
from ni.naive.principles.written import Principle
from ni.naive.reward import Reward


@dataclasses.dataclass(frozen=True, kw_only=True)
class Naive(Agent):
    """The plain NI agent, as the method was first described. Its memory is a `Belief`.

    Attributes:
        family: The principles that an opponent might follow, with their prior.
        own_principle: The principle that NI expects to follow itself, later in the round.
        reward: The reward function for the end of a round.
        estimator: How raises are simulated: `rollout.MOVE_BY_MOVE`, or one of its fast forms.
        budget: How many rollouts to make.
        discount: γ. A rollout of d moves has the weight γ^d.
        react: Whether simulated players who infer hands from bids also use the simulated bids.
        floor: The probability that a player ignores its principle and moves uniformly at random.
        drift: The forgetting rate. In each round, the posterior over principles moves this fraction
            of the way back to the prior.
    """

    family: Family
    own_principle: Principle
    reward: Reward
    estimator: Estimator
    budget: RolloutBudget
    discount: float
    react: bool
    floor: float
    drift: float

    def act(self, rules: Rules, memory: Belief, observation: Observation, key: Array) -> Array:
        result, _ = self.evaluate(rules, memory, observation, key)
        return jnp.argmax(result.value)

    def evaluate(
        self, rules: Rules, belief: Belief, observation: Observation, key: Array
    ) -> EvaluationWithCovariance:
        """Returns the expected reward of every legal move."""
        decision = self.build_decision(rules, belief, observation)
        return self.estimate(rules, decision, self.estimator, key)

    def build_decision(self, rules: Rules, belief: Belief, observation: Observation) -> Decision:
        """Precomputes what all the rollouts of one decision share."""
        models = self.family.principles, self.own_principle
        return decisions.build(rules, belief, observation, *models, self.reward, self.react)

    def estimate(
        self, rules: Rules, decision: Decision, estimator: Estimator, key: Array
    ) -> EvaluationWithCovariance:
        """Values the calls exactly, and the raises by the `estimator`'s rollouts."""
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
