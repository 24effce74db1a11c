"""NI where a player may follow a whole policy, such as a network.

It keeps the belief and the reward of `ni.naive`, and changes two steps:

- Bayes' rule evaluates each policy for every hand that the bidder could hold (`policies`).
- Only the most promising raises are played out (`shortlist`), by weighted rollouts (`weighted`).

While no opponent is likely to follow a policy, it decides as the plain method does.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree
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
from ni.search import policies, shortlist, weighted
from ni.search.policies import AnyPrinciple

NEGLIGIBLE = 0.05  # Rollouts skip a kind of principle if no opponent's posterior on it is more.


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
        decision, plain = self._lay_out(rules, belief, observation), self._plain

        def with_policies() -> Evaluated:
            return self._search(rules, decision, key)

        def without_policies() -> Evaluated:
            joint = _moved_to(decision.joint, slice(len(decision.principles)))
            return plain.estimate(rules, decision._replace(joint=joint), plain.estimator, key)

        if self._always_searches:
            return with_policies()
        return lax.cond(_is_likely(decision).policy, with_policies, without_policies)

    def best_move(
        self, rules: Rules, belief: Belief, observation: Observation, value: Array
    ) -> Array:
        """Returns the move of the highest `value` [A], after the pull."""
        if not self.pull:
            return jnp.argmax(value)
        decision = self._lay_out(rules, belief, observation)
        pulled = shortlist.pulled(decision, self._liked(rules, observation), value, self.pull)
        searches = self._always_searches or _is_likely(decision).policy
        return jnp.argmax(jnp.where(searches, pulled, value))

    def observe(
        self, rules: Rules, memory: Belief, observation: Observation, action: Array
    ) -> Belief:
        likelihood = functools.partial(self._likelihood, rules)
        return beliefs.after_move(rules, likelihood, memory, observation, action, self.naive.floor)

    def _likelihood(
        self, rules: Rules, belief: Belief, observation: Observation, action: Array
    ) -> Array:
        responses, whole_policies, order = self._kinds
        is_possible = belief.joint[beliefs.row_of_mover(rules, observation)] > 0
        columns = [
            policies.likelihood(rules, policy, observation, action, is_possible[:, k])[:, None]
            for policy, k in zip(whole_policies, order[len(responses) :], strict=True)
        ]
        if responses:
            columns.insert(0, beliefs.likelihood(rules, responses, belief, observation, action))
        return jnp.hstack(columns)[:, order.argsort()]

    def _lay_out(self, rules: Rules, belief: Belief, observation: Observation) -> Decision:
        """In the decision's `joint`, the policies come after the response principles."""
        decision = self._plain.lay_out(rules, belief, observation)
        return decision._replace(joint=decision.joint[..., self._kinds.order])

    def _search(self, rules: Rules, decision: Decision, key: Array) -> Evaluated:
        length = min(self.candidates, rules.num_bids)
        liked = self._liked(rules, decision.observation)
        decision, responds = shortlist.narrowed(rules, decision, liked, length), jnp.bool_(True)
        if decision.principles and self._kinds.policies:
            responds, count = _is_likely(decision).response, len(decision.principles)
            by_policy = _moved_to(decision.joint, slice(count, None))
            by_policy = jnp.pad(by_policy, ((0, 0), (0, 0), (count, 0)))
            decision = decision._replace(joint=jnp.where(responds, decision.joint, by_policy))
        is_sampled = self.naive.estimator is rollout.SAMPLED

        def simulation_of(rules: Rules, decision: Decision, draws: Draws) -> Simulation:
            odds_of = rollout.showdown_odds if is_sampled else weighted.exact_odds
            policy = _response_policy(rules, decision, draws, responds)
            return Simulation(policy, odds_of(rules, decision, draws))

        def roll_out(
            rules: Rules, decision: Decision, draws: Draws, simulation: Simulation, *rest: Tree
        ) -> tuple[Array, Array]:
            players = self._players(rules, decision, draws, simulation.policy)
            if is_sampled:
                simulation = simulation._replace(policy=players.policy)
                return rollout.roll_out(rules, decision, draws, simulation, *rest)
            odds, (key, discount) = simulation.call_odds, rest
            return weighted.roll_out(rules, decision, draws, players, odds, key, discount, length)

        estimator = RolloutEstimator(simulation_of, roll_out)
        return self._plain.estimate(rules, decision, estimator, key)

    def _players(
        self, rules: Rules, decision: Decision, draws: Draws, by_responses: PolicyFn
    ) -> weighted.Players:
        """Gives each policy an index. All the response principles share the last one."""
        seen, agents = decision.observation, list(self._kinds.policies)
        if isinstance(self.own_principle, PolicyAgent):
            agents.append(self.own_principle)
            own = len(agents) - 1
        else:
            own = 0 if self.own_principle is None else len(agents)

        possible = hands.hands_of(rules, seen.dice[decision.seats[1:]])
        theirs = jax.vmap(pytrees.rows)(possible, draws.hand)
        dealt = jnp.concatenate([jnp.broadcast_to(seen.hand, theirs[:1].shape), theirs])

        def by_policy(
            agent: PolicyAgent, table: Observation, position: Array, draw: Array
        ) -> Array:
            seat, hand = decision.seats[position], dealt[position, draw]
            return policies.chances(rules, agent, table, seat, hand)

        functions: list[PolicyFn] = [functools.partial(by_policy, agent) for agent in agents]
        if decision.principles or own == len(agents):
            functions.append(by_responses)
        number = draws.principle - len(decision.principles)
        follows = jnp.where(number < 0, len(agents), number)
        return weighted.Players(functions, follows.at[0].set(own))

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


class _Likely(NamedTuple):
    """Whether any opponent who has dice is likely to follow each kind of principle."""

    response: Array
    policy: Array


def _is_likely(decision: Decision) -> _Likely:
    has_dice = decision.observation.dice[decision.seats[1:]] > 0
    by_kind = jnp.split(decision.joint.sum(1), [len(decision.principles)], 1)
    return _Likely(*(jnp.max(kind.sum(1) * has_dice) > NEGLIGIBLE for kind in by_kind))


def _moved_to(joint: Array, kept: slice) -> Array:
    """Shares each hand's whole chance among the `kept` principles, in their proportions."""
    some = joint[..., kept] + 1e-30
    return some / some.sum(2, keepdims=True) * joint.sum(2, keepdims=True)


def _response_policy(rules: Rules, decision: Decision, draws: Draws, is_needed: Array) -> PolicyFn:
    """Returns how players move by response principles. Opponents are weighed only if needed."""
    if not decision.principles:
        return lambda table, position, draw: response.move_chances(rules, decision.own, table)
    weigh = functools.partial(rollout.responses_of, decision)
    skip = functools.partial(jax.tree.map, jnp.zeros_like, jax.eval_shape(weigh))
    return rollout.drawn_policy(rules, decision, draws, lax.cond(is_needed, weigh, skip))
