"""NI for the case in which a player may follow a full policy, such as a network.

A *principle* is a model of how a player moves. It is either a *response principle*, which is a
cheap function from a `View` to a `Response`, or a *policy*: a `PolicyAgent` without memory.

This agent keeps the belief and the reward of the plain method, `ni.naive`, and changes two steps:

- The belief update evaluates each policy for every hand that the bidder could hold (`policies`,
  `moves`).
- Only the most promising raises are simulated (`shortlist`), with weighted rollouts (`weighted`).
  In a rollout, each player follows the policy that was drawn for it (`players`).

This search tries only a few raises, so it is better than the plain method only if the policies
describe the opponents. At each decision, NI therefore chooses between the two from its posterior:

1. NI always searches if its own principle is a policy, or if the family has no response principles.
2. A policy is *unproven* if the family also has a `BlindBidder` as its null hypothesis (see
   `blind`). NI searches if the opponents' mean posterior on that policy is above
   `UNPROVEN_THRESHOLD`.
3. Any other policy is *trusted*: it is in a user's own family, or NI has learned it from earlier
   games. NI searches if any opponent's posterior on the trusted policies is above `MIN_POSTERIOR`.
4. Otherwise NI decides by the plain method, with the response principles alone. It still uses the
   posterior over hands that all the principles give together.

Only opponents who still have dice count in these tests. `ni.fitting.families` has the priors.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import streams, vmap_rules
from ni.agents.base import PolicyAgent
from ni.agents.wrapper import Wrapper
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference import hands, response
from ni.naive import belief as beliefs
from ni.naive import rollout
from ni.naive.agent import Naive
from ni.naive.belief import Belief
from ni.naive.decision import Decision, Draws
from ni.naive.evaluation import EvaluationWithCovariance
from ni.naive.principles.family import Family
from ni.naive.rollout import PolicyFn, RolloutEstimator, Simulation
from ni.naive.sampled import SAMPLED
from ni.search import blind, moves, players, policies, shortlist, weighted
from ni.search.policies import AnyPrinciple

# Rollouts leave out the trusted policies, or the response principles, if no opponent's total
# posterior on them is above this. That saves the cost of evaluating them.
MIN_POSTERIOR = 0.05
# The opponents' mean posterior on an unproven policy must be above this for NI to search with it.
# It is far above `MIN_POSTERIOR`, because a search with the wrong policy is worse than no search.
UNPROVEN_THRESHOLD = 0.6


@dataclasses.dataclass(frozen=True)
class PolicySearch(Wrapper):
    """An NI agent whose rollouts may use full policies. Its memory is a `Belief`.

    Attributes:
        naive: The plain agent. Its family may include policies here, but only this class evaluates
            them.
        own_principle: How NI expects to move later in the round. None means the first policy of the
            family.
        candidates: The number of raises on the shortlist.
        pull: How strongly the choice of a move is regularised toward NI's own policy. See
            `shortlist.regularised`.
    """

    naive: Naive
    own_principle: AnyPrinciple | None
    candidates: int
    pull: float

    def _inner(self, rules: Rules) -> Naive:
        return self.naive

    def act(self, rules: Rules, memory: Belief, observation: Observation, key: Array) -> Array:
        result, _ = self.evaluate(rules, memory, observation, key)
        return self.best_move(rules, memory, observation, result.value)

    def evaluate(
        self, rules: Rules, belief: Belief, observation: Observation, key: Array
    ) -> EvaluationWithCovariance:
        """Returns the expected reward of each move. A raise that is not simulated gets -inf."""
        kinds, plain = self._kinds, self._plain
        decision = plain.build_decision(rules, belief, observation)
        # Reorder the last axis of `joint`: response principles, policies, and any blind bidder.
        decision = decision._replace(joint=decision.joint[..., kinds.order])
        is_response = np.arange(len(kinds.order)) < len(kinds.responses)

        # Computed outside the `cond`, so that XLA can share the result with `best_move`.
        own_policy = self._own_policy(rules, observation)

        def with_policies() -> EvaluationWithCovariance:
            return self._search(rules, decision, own_policy, key)

        def without_policies() -> EvaluationWithCovariance:
            joint = _restrict_principles(decision.joint, is_response)[..., : is_response.sum()]
            return plain.estimate(rules, decision._replace(joint=joint), plain.estimator, key)

        if self._always_searches:
            return with_policies()
        searches = self._uses_policies(rules, belief, observation)
        return vmap_rules.cond(searches, with_policies, without_policies, expensive=True)

    def best_move(
        self, rules: Rules, belief: Belief, observation: Observation, value: Array
    ) -> Array:
        """Returns the move with the highest `value` [A], regularised by `pull` if NI searched."""
        if not self.pull:
            return jnp.argmax(value)
        decision = self._plain.build_decision(rules, belief, observation)
        regularised_value = shortlist.regularised(
            decision, self._own_policy(rules, observation), value, self.pull
        )
        searches = self._always_searches or self._uses_policies(rules, belief, observation)
        return jnp.argmax(jnp.where(searches, regularised_value, value))

    def observe(
        self, rules: Rules, memory: Belief, observation: Observation, action: Array
    ) -> Belief:
        likelihood = functools.partial(self._likelihood, rules)
        return beliefs.after_move(rules, likelihood, memory, observation, action, self.naive.floor)

    def _likelihood(
        self, rules: Rules, belief: Belief, observation: Observation, action: Array
    ) -> Array:
        """Returns π_k(action | h) [H, K] for the player to move, under every kind of principle."""
        kinds, row = self._kinds, beliefs.row_of_mover(rules, observation)
        by_group: list[tuple[Array, Array]] = []
        for group, indices in kinds.groups():
            if kinds.has_blind and not by_group:  # The blind bidder is made from the first policy.
                indices = np.append(indices, kinds.order[-1])
            is_possible = belief.joint[row][:, indices].sum(1) > 0
            by_group.append(moves.likelihoods(rules, group, observation, action, is_possible))
        columns = [move_chance.T for move_chance, _ in by_group]
        if kinds.responses:
            response_columns = beliefs.likelihood(
                rules, kinds.responses, belief, observation, action
            )
            columns.insert(0, response_columns)
        if kinds.has_blind:
            move_chance, raise_chance = (by_policy[0] for by_policy in by_group[0])
            prior = hands.prior(rules, observation.dice[observation.current_player])
            columns.append(
                blind.likelihood(rules, action, move_chance, raise_chance, prior)[:, None]
            )
        return kinds.in_family_order(columns)

    def _uses_policies(self, rules: Rules, belief: Belief, observation: Observation) -> Array:
        """Returns whether NI should search, by rules 2 and 3 in the module's docstring."""
        kinds, seats = self._kinds, beliefs.opponent_seats(rules, observation.seat)
        indices = kinds.order[len(kinds.responses) :][: len(kinds.policies)]
        has_dice = observation.dice[seats] > 0
        posterior = belief.joint[..., indices].sum(1) * has_dice[:, None]  # [P - 1, policies]
        num_unproven = len(policies.grouped(kinds.policies)[0]) if kinds.has_blind else 0
        unproven, trusted = (part.sum(1) for part in jnp.split(posterior, [num_unproven], 1))
        return (unproven.sum() > UNPROVEN_THRESHOLD * has_dice.sum()) | (
            trusted.max() > MIN_POSTERIOR
        )

    def _search(
        self, rules: Rules, decision: Decision, own_policy: Array, key: Array
    ) -> EvaluationWithCovariance:
        """Values the shortlisted raises by rollouts. `own_policy` [A] guides the shortlist."""
        num_candidates = min(self.candidates, rules.num_bids)
        decision = shortlist.keep_top_raises(rules, decision, own_policy, num_candidates)
        kinds = self._kinds
        # A blind bidder is never simulated, nor are response principles that are very unlikely.
        needs_responses, index = jnp.bool_(True), np.arange(len(kinds.order))
        if kinds.responses and kinds.policies:
            needs_responses = _needs_response_principles(decision)
            num_simulated = len(kinds.responses) + len(kinds.policies)
            is_simulated = (index < num_simulated) & (
                needs_responses | (index >= len(kinds.responses))
            )
            decision = decision._replace(
                joint=_restrict_principles(decision.joint, is_simulated)[..., :num_simulated]
            )
        is_sampled = self.naive.estimator is SAMPLED

        def simulation_of(rules: Rules, decision: Decision, draws: Draws) -> Simulation:
            odds_of = rollout.showdown_odds if is_sampled else weighted.marginal_odds
            policy = _response_policy(rules, decision, draws, needs_responses)
            return Simulation(policy, odds_of(rules, decision, draws))

        def roll_out(
            rules: Rules,
            decision: Decision,
            draws: Draws,
            simulation: Simulation,
            key: Array,
            discount: float,
        ) -> tuple[Array, Array]:
            models = self._kinds.policies, self.own_principle, simulation.policy
            simulated_players = players.of_draws(
                rules, decision, draws, *models, streams.fold_in(key, 0)
            )
            if is_sampled:
                simulation = simulation._replace(
                    policy=functools.partial(simulated_players.policy, rules)
                )
                return rollout.roll_out(rules, decision, draws, simulation, key, discount)
            odds = simulation.call_odds
            return weighted.roll_out(
                rules, decision, draws, simulated_players, odds, key, discount, num_candidates
            )

        estimator = RolloutEstimator(simulation_of, roll_out)
        return self._plain.estimate(rules, decision, estimator, key)

    def _own_policy(self, rules: Rules, observation: Observation) -> Array:
        """Returns NI's own policy [A]. If NI has none, the family's first policy is used."""
        principle = self.own_principle
        policy = principle if isinstance(principle, PolicyAgent) else self._kinds.policies[0]
        return policies.chances(rules, policy, observation, observation.seat, observation.hand)

    @property
    def _kinds(self) -> policies.PrinciplesByKind:
        return policies.split(self.naive.family.principles)

    @property
    def _plain(self) -> Naive:
        """The plain agent, with the response principles alone."""
        return dataclasses.replace(self.naive, family=Family(self._kinds.responses))

    @property
    def _always_searches(self) -> bool:
        return not self._kinds.responses or isinstance(self.own_principle, PolicyAgent)


def _needs_response_principles(decision: Decision) -> Array:
    """Returns whether any opponent with dice has over `MIN_POSTERIOR` on response principles."""
    has_dice = decision.observation.dice[decision.seats[1:]] > 0
    posterior = decision.joint[..., : len(decision.principles)].sum((1, 2))
    return jnp.max(posterior * has_dice) > MIN_POSTERIOR


def _restrict_principles(joint: Array, kept: ArrayLike) -> Array:
    """Renormalises `joint` onto the principles in the mask `kept` [K], separately for each hand.

    So the marginal over hands does not change.
    """
    columns = jnp.float32(jnp.stack([jnp.ones_like(kept), kept], 1))
    total, kept_total = jnp.unstack(jnp.dot(joint, columns, precision="highest"), axis=2)
    scale = lax.optimization_barrier(total / (kept_total + 1e-30 * jnp.sum(kept)))
    return (joint + 1e-30) * kept * scale[..., None]


def _response_policy(rules: Rules, decision: Decision, draws: Draws, is_needed: Array) -> PolicyFn:
    """Returns the policy of the players who follow response principles.

    The opponents' weights are computed only if `is_needed`, and are zeros otherwise.
    """
    if not decision.principles:
        return lambda table, position, draw: response.move_chances(
            rules, decision.own_weights, table
        )
    compute_weights = functools.partial(rollout.opponent_weights, decision)
    zero_weights = functools.partial(jax.tree.map, jnp.zeros_like, jax.eval_shape(compute_weights))
    return rollout.drawn_policy(
        rules, decision, draws, vmap_rules.cond(is_needed, compute_weights, zero_weights)
    )
