"""NI where a player may follow a whole policy, such as a network.

It keeps the belief and the reward of `ni.naive`, and changes two steps:

- Bayes' rule evaluates each policy for every hand that the bidder could hold (`policies`).
- Only the most promising raises are played out (`shortlist`), by weighted rollouts (`weighted`),
  in which each of the `players` follows the policy that it drew.

While the opponents do not seem to follow a policy, it decides as the plain method does. `blind`
sharpens that test.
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
from ni.naive.evaluation import Evaluated
from ni.naive.principles.family import Family
from ni.naive.rollout import PolicyFn, RolloutEstimator, Simulation
from ni.naive.sampled import SAMPLED
from ni.search import blind, moves, players, policies, shortlist, weighted
from ni.search.policies import AnyPrinciple

NEGLIGIBLE = 0.05  # Rollouts skip a kind of principle if no opponent's posterior on it is more.
MOST_OF_THE_TABLE = 0.6  # the opponents' mean posterior that an unproven policy needs


@dataclasses.dataclass(frozen=True)
class PolicySearch(Wrapper):
    """An NI whose rollouts may use whole policies. Its memory is a `Belief`.

    Attributes:
        naive: The plain method. Its family may have policies here, but it is never asked about one.
        own_principle: How NI expects to move later in the round; by default, by the first policy.
        candidates: The length of the shortlist.
        pull: How far the choice of a move leans toward NI's own policy.
    """

    naive: Naive
    own_principle: AnyPrinciple | None
    candidates: int
    pull: float

    def _inner(self, rules: Rules) -> Naive:
        return self.naive

    def act(self, rules: Rules, memory: Belief, observation: Observation, key: Array) -> Array:
        found, _ = self.evaluate(rules, memory, observation, key)
        return self.best_move(rules, memory, observation, found.value)

    def evaluate(
        self, rules: Rules, belief: Belief, observation: Observation, key: Array
    ) -> Evaluated:
        """Returns the expected reward of each move. A raise that is not played out gets -inf."""
        kinds, plain = self._kinds, self._plain
        decision = plain.lay_out(rules, belief, observation)
        # From here on, `joint` has the response principles, the policies and any blind bidder.
        decision = decision._replace(joint=decision.joint[..., kinds.order])
        is_response = np.arange(len(kinds.order)) < len(kinds.responses)

        liked = self._liked(rules, observation)  # Out here, it is shared with `best_move`.

        def with_policies() -> Evaluated:
            return self._search(rules, decision, liked, key)

        def without_policies() -> Evaluated:
            joint = _shared_among(decision.joint, is_response)[..., : is_response.sum()]
            return plain.estimate(rules, decision._replace(joint=joint), plain.estimator, key)

        if self._always_searches:
            return with_policies()
        searches = self._uses_policies(rules, belief, observation)
        return vmap_rules.cond(searches, with_policies, without_policies, expensive=True)

    def best_move(
        self, rules: Rules, belief: Belief, observation: Observation, value: Array
    ) -> Array:
        """Returns the move of the highest `value` [A], after the pull."""
        if not self.pull:
            return jnp.argmax(value)
        decision = self._plain.lay_out(rules, belief, observation)
        pulled = shortlist.pulled(decision, self._liked(rules, observation), value, self.pull)
        searches = self._always_searches or self._uses_policies(rules, belief, observation)
        return jnp.argmax(jnp.where(searches, pulled, value))

    def observe(
        self, rules: Rules, memory: Belief, observation: Observation, action: Array
    ) -> Belief:
        likelihood = functools.partial(self._likelihood, rules)
        return beliefs.after_move(rules, likelihood, memory, observation, action, self.naive.floor)

    def _likelihood(
        self, rules: Rules, belief: Belief, observation: Observation, action: Array
    ) -> Array:
        kinds, row = self._kinds, beliefs.row_of_mover(rules, observation)
        by_group = []
        for group, places in kinds.groups():
            is_possible = belief.joint[row][:, places].sum(1) > 0
            by_group.append(moves.likelihoods(rules, group, observation, action, is_possible))
        columns = [made.T for made, _ in by_group]
        if kinds.responses:
            by_responses = beliefs.likelihood(rules, kinds.responses, belief, observation, action)
            columns.insert(0, by_responses)
        if kinds.has_blind:
            made, raises = (of_each[0] for of_each in by_group[0])
            prior = hands.prior(rules, observation.dice[observation.current_player])
            columns.append(blind.likelihood(rules, action, made, raises, prior)[:, None])
        return kinds.in_family_order(columns)

    def _uses_policies(self, rules: Rules, belief: Belief, observation: Observation) -> Array:
        """Returns whether to search with the policies, or else to decide as the plain method does.

        That search tries few raises, so it pays only if the policies are right. A policy that has a
        `BlindBidder` beside it is unproven, and must describe most of the table. Those of a user's
        own family, and those that NI has learned to trust, are used if anyone may follow them.
        """
        kinds, seats = self._kinds, beliefs.opponent_seats(rules, observation.seat)
        places = kinds.order[len(kinds.responses) :][: len(kinds.policies)]
        has_dice = observation.dice[seats] > 0
        follows = belief.joint[..., places].sum(1) * has_dice[:, None]  # [P - 1, policies]
        count = len(policies.grouped(kinds.policies)[0]) if kinds.has_blind else 0
        unproven, trusted = (part.sum(1) for part in jnp.split(follows, [count], 1))
        return (unproven.sum() > MOST_OF_THE_TABLE * has_dice.sum()) | (trusted.max() > NEGLIGIBLE)

    def _search(self, rules: Rules, decision: Decision, liked: Array, key: Array) -> Evaluated:
        length = min(self.candidates, rules.num_bids)
        decision, kinds = shortlist.narrowed(rules, decision, liked, length), self._kinds
        # A blind bidder is never simulated, nor are response principles that are very unlikely.
        responds, place = jnp.bool_(True), np.arange(len(kinds.order))
        if kinds.responses and kinds.policies:
            responds = _may_respond(decision)
            count = len(kinds.responses) + len(kinds.policies)
            simulated = (place < count) & (responds | (place >= len(kinds.responses)))
            decision = decision._replace(
                joint=_shared_among(decision.joint, simulated)[..., :count]
            )
        is_sampled = self.naive.estimator is SAMPLED

        def simulation_of(rules: Rules, decision: Decision, draws: Draws) -> Simulation:
            odds_of = rollout.showdown_odds if is_sampled else weighted.exact_odds
            policy = _response_policy(rules, decision, draws, responds)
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
            seated = players.of_draws(rules, decision, draws, *models, streams.child(key, 0))
            if is_sampled:
                simulation = simulation._replace(policy=functools.partial(seated.policy, rules))
                return rollout.roll_out(rules, decision, draws, simulation, key, discount)
            odds = simulation.call_odds
            return weighted.roll_out(rules, decision, draws, seated, odds, key, discount, length)

        estimator = RolloutEstimator(simulation_of, roll_out)
        return self._plain.estimate(rules, decision, estimator, key)

    def _liked(self, rules: Rules, observation: Observation) -> Array:
        """Returns the chances [A] under NI's own policy, or else under the family's first."""
        own = self.own_principle
        guide = own if isinstance(own, PolicyAgent) else self._kinds.policies[0]
        return policies.chances(rules, guide, observation, observation.seat, observation.hand)

    @property
    def _kinds(self) -> policies.Kinds:
        return policies.split(self.naive.family.principles)

    @property
    def _plain(self) -> Naive:
        """The plain method, with the response principles alone."""
        return dataclasses.replace(self.naive, family=Family(self._kinds.responses))

    @property
    def _always_searches(self) -> bool:
        return not self._kinds.responses or isinstance(self.own_principle, PolicyAgent)


def _may_respond(decision: Decision) -> Array:
    """Returns whether any opponent who has dice is likely to follow a response principle."""
    has_dice = decision.observation.dice[decision.seats[1:]] > 0
    responds = decision.joint[..., : len(decision.principles)].sum((1, 2))
    return jnp.max(responds * has_dice) > NEGLIGIBLE


def _shared_among(joint: Array, kept: ArrayLike) -> Array:
    """Shares each hand's whole chance among the `kept` [K] principles, in their proportions."""
    columns = jnp.float32(jnp.stack([jnp.ones_like(kept), kept], 1))
    whole, part = jnp.unstack(jnp.dot(joint, columns, precision="highest"), axis=2)
    scale = lax.optimization_barrier(whole / (part + 1e-30 * jnp.sum(kept)))
    return (joint + 1e-30) * kept * scale[..., None]


def _response_policy(rules: Rules, decision: Decision, draws: Draws, is_needed: Array) -> PolicyFn:
    """Returns how players move by response principles. Opponents are weighed only if needed."""
    if not decision.principles:
        return lambda table, position, draw: response.move_chances(rules, decision.own, table)
    weigh = functools.partial(rollout.responses_of, decision)
    skip = functools.partial(jax.tree.map, jnp.zeros_like, jax.eval_shape(weigh))
    return rollout.drawn_policy(rules, decision, draws, vmap_rules.cond(is_needed, weigh, skip))
