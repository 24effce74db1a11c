"""Naive Intelligence: infer the opponents' dice, simulate the round, and take the best move.

The method, in the order of its description:

1. `belief`: Bayes' rule on every move gives the chance of each opponent's hand and principle.
2. `rollout`: it deals hands from that belief, as `decision` lays them out, and plays the round out.
3. `reward`: each ending pays NI its relative power, ω = φ(own dice) / Σ φ(dice).
4. `discount`: a longer rollout counts for less.
5. `sample_size`: a bound says how many rollouts are enough. `evaluation` is the loop over them.

`principles/` has the ways in which a player might move, and `sweep` is the fast form of step 2.
Where a player may follow a whole policy, that is `weighted`, on a `shortlist` of the raises.
"""

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common.conditions import option, refuse_idle
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.pytree_base import number, with_fields
from bluffbox_common.static import Static
from ni.agents import endgames
from ni.agents.base import Agent, Memory, PolicyAgent
from ni.agents.endgames import Endgames
from ni.game.engine import Observation
from ni.game.options import FAMILY_NAMES
from ni.game.rules import MAX_DICE, Rules
from ni.game.sampling import sample
from ni.inference import hands, reading
from ni.naive import belief as beliefs
from ni.naive import decision as decisions
from ni.naive import evaluation, needs, opponent_models, reward, sample_size, shortlist, weighted
from ni.naive.belief import Belief
from ni.naive.evaluation import Budget, Evaluation
from ni.naive.needs import A_SEARCH
from ni.naive.principles import family as families
from ni.naive.principles import policies, saved
from ni.naive.principles.family import FAMILIES, READER, Family
from ni.naive.principles.policies import AnyPrinciple
from ni.naive.principles.saved import Fit
from ni.naive.principles.written import Principle
from ni.naive.rollout import roll_out
from ni.naive.sweep import sweep

ESTIMATORS = {"swept": sweep, "sampled": roll_out}
MAX_ROLLOUTS = 1_000_000
NEGLIGIBLE = 0.05  # Rollouts leave out a kind of principle that no opponent is likelier to follow.


@dataclasses.dataclass(frozen=True, kw_only=True)
class NI(Agent):
    """Naive Intelligence. Its memory is a `Belief`.

    An option that could have no effect, beside the others or under the rules, is refused.

    Attributes:
        principles: The ways in which an opponent might move. A `PolicyAgent` without memory, its
            name, or the path of a `dice_fit` run gets most of the prior, with the default family
            behind it. A tuple of policies and response principles is the whole family. By name,
            there are the `fitted` and the hand-written `wide` family, and `soft`, `sharp` and
            `reader` for the single-principle NI.
        own_principle: How NI expects itself to move later in the round: a response principle or a
            policy. By default it is the first policy among the `principles`, or else the one that
            their fit names, or with hand-written principles `reader`.
        candidates: With a policy, how many of the most promising raises are played out. By
            default it is 8. The other raises get the value -inf.
        pull: With a policy, how far the choice among them leans toward NI's own. By default it is
            0.01. Where the model is sure to be right, 0 is better.
        rollouts: Draws of hands for each decision; every candidate is played out in each.
        error: If set, draw until the sample-size bound gives this relative error, in percent.
        confidence: The confidence of that bound.
        bound: `normal`, which has that coverage, or `literal`, which has less.
        max_rollouts: The cap on the draws when `error` is set, and for advice to a person.
        estimator: `swept` or `sampled`.
        reward: `power` for the relative power ω, `win` for the chance of winning the game, or
            `greedy` for the chance of keeping its dice.
        power: The exponent in φ(x) = x^power.
        phi: Any other φ, as a function of an array of dice counts.
        discount: γ, the confidence kept for each move that a rollout goes on.
        react: Whether simulated players who read bids also read the simulated ones.
        floor: The chance that a move ignores the principle, so no hand is ever ruled out.
        drift: The share of its knowledge of the opponents' principles that NI drops each round.
        equilibrium: With two players left and at most this many dice between them, play the
            round's equilibrium instead. 0 is never.
        learn: Whether to fit a principle and a policy to each opponent between games, in a `Seat`
            or in a series. Its memory then has the fields of a `Belief` and one more.
    """

    games_at_once: ClassVar[int] = 1  # One game fills the cache, and its loops can stop early.

    principles: str | Fit | PolicyAgent | tuple[AnyPrinciple, ...] = option("fitted", A_SEARCH)
    own_principle: AnyPrinciple | str | None = option(None, A_SEARCH)
    candidates: int | None = option(None, needs.A_POLICY, A_SEARCH)
    pull: float | None = option(None, needs.A_POLICY, A_SEARCH)
    rollouts: int = option(64, needs.NO_ERROR, A_SEARCH)
    error: float | None = option(None, A_SEARCH)
    confidence: float = option(0.95, needs.A_BOUND)
    bound: str = option("normal", needs.A_BOUND)
    max_rollouts: int = option(8192, needs.A_BOUND)
    estimator: str = option("swept", A_SEARCH)
    reward: str = option("power", needs.A_WHOLE_GAME, A_SEARCH)
    power: float = number(1.0, needs.POWER_REWARD, needs.NO_PHI, needs.A_WHOLE_GAME, A_SEARCH)
    phi: Callable[[Array], Array] | None = option(
        None, needs.POWER_REWARD, needs.A_WHOLE_GAME, A_SEARCH
    )
    # Without a discount, the sweep has a third less to carry.
    discount: float = number(1.0, A_SEARCH, unless=1)
    react: bool = option(True, needs.A_RESPONSE_PRINCIPLE, A_SEARCH)
    floor: float = number(0.02, A_SEARCH)
    drift: float = number(0.01, needs.SEVERAL_PRINCIPLES, needs.A_LATER_ROUND, A_SEARCH)
    equilibrium: int = option(0, needs.AN_ENDGAME)
    learn: bool = option(False, needs.A_SERIES, A_SEARCH)
    _opened: Fit | PolicyAgent | None = dataclasses.field(default=None, init=False, repr=False)
    _endgames: Endgames | None = dataclasses.field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        whole_number("rollouts", self.rollouts, 2, MAX_ROLLOUTS)
        whole_number("max_rollouts", self.max_rollouts, 2, MAX_ROLLOUTS)
        whole_number("equilibrium", self.equilibrium, 0, 2 * MAX_DICE)
        sample_size.quantile(self.confidence, self.bound)
        self._open_principles()
        if self.candidates is not None:
            whole_number("candidates", self.candidates, 1, 10_000)
        checks = {
            "pull": (0 <= (self.pull or 0) <= 100, "from 0 to 100"),
            "error": (self.error is None or self.error > 0, "a percentage above 0"),
            "estimator": (self.estimator in ESTIMATORS, "swept or sampled"),
            "reward": (self.reward in ("power", "win", "greedy"), "power, win or greedy"),
            "power": (0 <= self.power <= 20, "from 0 to 20"),
            "phi": (self.phi is None or callable(self.phi), "a function"),
            "discount": (0 < self.discount <= 1, "above 0 and at most 1"),
            "floor": (0 <= self.floor <= 1, "from 0 to 1"),
            "drift": (0 <= self.drift <= 1, "from 0 to 1"),
        }
        for name, (valid, accepted) in checks.items():
            if not valid:
                raise InputError(f"{name} must be {accepted}, not {getattr(self, name)!r}")
        refuse_idle(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NI) and Static(self) == Static(other)

    def __hash__(self) -> int:
        return hash(Static(self))

    def _open_principles(self) -> None:
        """Turns names, paths and classes into what they stand for."""
        given: Any = self.principles
        if isinstance(given, list | tuple):
            if not given:
                raise InputError("principles must not be empty")
            vars(self).update(principles=tuple(map(policies.as_principle, given)))
        elif isinstance(given, str | os.PathLike):
            if given not in FAMILY_NAMES:
                vars(self).update(
                    principles=os.fspath(given), _opened=families.opened(os.fspath(given))
                )
        elif not isinstance(given, Fit):
            one = policies.as_principle(given)
            vars(self).update(principles=one if isinstance(one, PolicyAgent) else (one,))
        if self.own_principle is not None:
            vars(self).update(own_principle=policies.as_principle(self.own_principle))

    @property
    def family(self) -> tuple[AnyPrinciple, ...]:
        """The principles, in the order of the belief's axis."""
        return family_of(self).principles

    def for_rules(self, rules: Rules) -> Self:
        # In place of its path, a run is data, so runs of one size share a compilation.
        given, ready = self._opened or self.principles, functools.partial(policies.for_rules, rules)
        return with_fields(
            self,
            principles=tuple(map(ready, given)) if isinstance(given, tuple) else ready(given),
            own_principle=ready(self.own_principle),
            _opened=None,
            _endgames=self._prepared_endgames(rules),
        )

    def hand_chances(
        self, rules: Rules, memory: Belief, observation: Observation
    ) -> tuple[Array, Array]:
        """Returns the hands [P, H, F] that each seat can hold, and the chance [P, H] of each.

        Given the bids, the seats are independent. NI's own hand has the chance 1.
        """
        possible = hands.hands_of(rules, observation.dice)
        is_own = jnp.all(possible[observation.seat] == observation.hand, 1)
        own = jnp.float32(is_own & (hands.prior(rules, observation.dice[observation.seat]) > 0))
        chances = beliefs.hand_chances(rules, memory, observation)
        return possible, chances.at[observation.seat].set(own)

    def start(self, rules: Rules) -> Memory:
        if self.phi is not None:
            with jax.ensure_compile_time_eval():
                powers = np.asarray(self.phi(jnp.arange(1.0, max(rules.dice) + 1)))
            if not np.all(np.isfinite(powers) & (powers > 0)):
                raise InputError(f"phi must be positive from one die up, but it gives {powers}")
        belief = beliefs.initial(rules, family_of(self))
        return (
            opponent_models.of(belief, opponent_models.blank(rules.players - 1))
            if self.learn
            else belief
        )

    def next_game(self, rules: Rules, memory: Memory) -> Memory:
        return self.start(rules)._replace(models=memory.models) if self.learn else memory

    def start_round(self, rules: Rules, memory: Memory, observation: Observation) -> Memory:
        def deal(belief: Belief) -> Belief:
            return beliefs.new_round(rules, belief, observation, family_of(self), self.drift)

        return opponent_models.new_round(memory, deal) if self.learn else deal(memory)

    def observe(
        self, rules: Rules, memory: Belief, observation: Observation, action: Array
    ) -> Belief:
        principles = principles_of(self, memory, observation.seat)
        return beliefs.after_move(rules, principles, memory, observation, action, self.floor)

    def showdown(
        self, rules: Rules, memory: Belief, observation: Observation, hands: Array
    ) -> Belief:
        return beliefs.after_showdown(rules, memory, observation, hands)

    def counted(
        self, rules: Rules, memory: Belief, observation: Observation, counts: Array
    ) -> Belief:
        return beliefs.after_count(rules, memory, observation, counts)

    def act(self, rules: Rules, memory: Belief, observation: Observation, key: Array) -> Array:
        strategies = self._endgames or self._prepared_endgames(rules)
        if rules.players == 2 and sum(rules.dice) <= self.equilibrium:  # It is all endgame.
            return sample(key, endgames.policy(rules, strategies, observation))
        value = self.evaluate(rules, memory, observation, key).value
        best = self.best_move(rules, memory, observation, value)
        if not strategies.full and strategies.sparse is None:
            return best
        policy = endgames.policy(rules, strategies, observation)
        return jnp.where(policy.any(), sample(key, policy), best)

    def best_move(
        self, rules: Rules, memory: Belief, observation: Observation, value: Array
    ) -> Array:
        """Returns the move of the highest `value` [A], after any `pull`."""
        if self.has_policy and self.pull != 0:
            decision = self._decision(rules, memory, observation, False)
            pulled = shortlist.pulled(rules, decision, value, self.pull or shortlist.USUAL_PULL)
            value = jnp.where(self._asks_policies(decision), pulled, value)
        return jnp.argmax(value)

    def evaluate(
        self,
        rules: Rules,
        memory: Belief,
        observation: Observation,
        key: Array,
        survival: ArrayLike = False,
    ) -> Evaluation:
        """Values every legal move of the observer, who must be the player to move.

        With `survival`, a move's value is its `greedy` reward.
        """
        return self._evaluate(rules, memory, observation, key, survival, paired=False)[0]

    def evaluate_pairs(
        self,
        rules: Rules,
        memory: Belief,
        observation: Observation,
        key: Array,
        survival: ArrayLike,
    ) -> tuple[Evaluation, Array]:
        """Returns what `evaluate` does, and the covariance [A, A] of the values."""
        return self._evaluate(rules, memory, observation, key, survival, paired=True)

    def _decision(
        self, rules: Rules, memory: Belief, observation: Observation, survival: ArrayLike
    ) -> decisions.Decision:
        principles = principles_of(self, memory, observation.seat)
        own: Any = self.own_principle or next(iter(policies.split(principles)[1]), None)
        lay_out = functools.partial(
            decisions.build,
            rules,
            principles=principles,
            own_principle=self.own_moves(),
            reward=functools.partial(self._pay, rules),
            react=self.react,
            survival=survival,
            own_policy=own if isinstance(own, PolicyAgent) else None,
        )
        if not rules.bids_end_wilds:
            return lay_out(memory, observation)
        ended = decisions.with_wilds_ended(rules, observation)
        belief = memory._replace(read=reading.match_chances(rules, memory.public, ended))
        return lay_out(memory, observation)._replace(after_wilds=lay_out(belief, ended))

    def _evaluate(
        self,
        rules: Rules,
        memory: Belief,
        observation: Observation,
        key: Array,
        survival: ArrayLike,
        paired: bool,
    ) -> tuple[Evaluation, Array]:
        """Unless `paired`, the covariance is zero."""
        decision = self._decision(rules, memory, observation, survival)
        odds = beliefs.bid_chances(rules, memory, observation)
        most = self.rollouts if self.error is None else self.max_rollouts
        budget = Budget(most, self.error, sample_size.quantile(self.confidence, self.bound))

        def by(method: Callable[..., Any], some: decisions.Decision) -> tuple[Evaluation, Array]:
            estimator = functools.partial(method, rules, some, discount=self.discount)
            return evaluation.evaluate(rules, some, odds, estimator, budget, key, paired)

        if not self.has_policy:
            return by(ESTIMATORS[self.estimator], decision)

        def by_family() -> tuple[Evaluation, Array]:
            return by(ESTIMATORS[self.estimator], decisions.without_policies(decision))

        def with_policies() -> tuple[Evaluation, Array]:
            length = min(self.candidates or shortlist.USUAL_LENGTH, rules.num_bids)
            some = shortlist.narrowed(rules, decision, odds.true, length)
            if decision.principles and decision.policies:
                some = decisions.with_responses_if(decisions.shares(some)[0] > NEGLIGIBLE, some)
            fast = functools.partial(weighted.roll_out, most=length)
            return by(fast if self.estimator == "swept" else roll_out, some)

        asks = self._asks_policies(decision)
        return with_policies() if asks is True else lax.cond(asks, with_policies, by_family)

    def _asks_policies(self, decision: decisions.Decision) -> Array | bool:
        if not decision.principles or isinstance(self.own_principle, PolicyAgent):
            return True
        return decisions.shares(decision)[1] > NEGLIGIBLE

    @property
    def has_policy(self) -> bool:
        """Whether a whole policy may play in its rollouts."""
        every = *self.family, self.own_principle
        return self.learn or any(isinstance(one, PolicyAgent) for one in every)

    def own_moves(self) -> Principle:
        """Returns the response principle that NI expects of itself, where it follows no policy."""
        if callable(self.own_principle) and not isinstance(self.own_principle, PolicyAgent):
            return self.own_principle
        given = self._opened or self.principles
        if isinstance(given, PolicyAgent) or given == "fitted":
            given = saved.shipped()
        return given.principles()[given.own] if isinstance(given, Fit) else READER

    def _prepared_endgames(self, rules: Rules) -> Endgames:
        return endgames.prepared(rules, endgames.up_to(rules, self.equilibrium))

    def _pay(self, rules: Rules, before: Array, after: Array) -> Array:
        if self.reward == "greedy":
            return reward.greedy(rules, before, after)
        if self.reward == "win":
            given = self._opened or self.principles
            powers = (given if isinstance(given, Fit) else saved.shipped()).powers
            return reward.win_chance(rules, after, powers)
        return reward.relative_power(rules, after, self.phi or (lambda dice: dice**self.power))


def family_of(agent: NI) -> Family:
    """Returns an NI's principles with their prior."""
    given = agent._opened or agent.principles  # noqa: SLF001
    if isinstance(given, Fit | PolicyAgent):
        return families.before_default(given)
    if isinstance(given, tuple):
        return Family(given)
    return families.default() if given == "fitted" else Family(FAMILIES[given])


def learns(agent: Agent) -> TypeGuard[NI]:
    return isinstance(agent, NI) and agent.learn


def principles_of(agent: NI, memory: Memory, seat: Array | int) -> tuple[AnyPrinciple, ...]:
    """Returns those on the belief's axis: the family's, and then any that it has learned."""
    return (*agent.family, *memory.models.principles(seat)) if agent.learn else agent.family
