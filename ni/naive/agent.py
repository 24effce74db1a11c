"""Naive Intelligence: infer the opponents' dice, simulate the round, and take the best move.

The method, in the order of its description:

1. `belief`: Bayes' rule on every move gives the chance of each opponent's hand and principle.
2. `rollout`: it deals hands from that belief, as `decision` lays them out, and plays the round out.
3. `reward`: each ending pays NI its relative power, ω = φ(own dice) / Σ φ(dice).
4. `discount`: a longer rollout counts for less.
5. `sample_size`: a bound says how many rollouts are enough. `evaluation` is the loop over them.

`principles/` has the ways in which a player might move, and `sweep` is the fast form of step 2.
"""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.packing import number, with_fields
from ni.agents import endgames
from ni.agents.base import Agent, Memory
from ni.agents.endgames import Endgames
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder
from ni.game.options import FAMILY_NAMES
from ni.game.rules import MAX_DICE, Rules
from ni.game.sampling import sample
from ni.inference import reading
from ni.naive import belief as beliefs
from ni.naive import decision as decisions
from ni.naive import evaluation, opponent_models, reward, sample_size
from ni.naive.belief import Belief
from ni.naive.evaluation import Budget, Evaluation
from ni.naive.principles import family as families
from ni.naive.principles import saved
from ni.naive.principles.family import FAMILIES, READER, Family
from ni.naive.principles.saved import Fit
from ni.naive.principles.written import Principle
from ni.naive.rollout import roll_out
from ni.naive.sweep import sweep

ESTIMATORS = {"swept": sweep, "sampled": roll_out}
MAX_ROLLOUTS = 1_000_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class NI(Agent):
    """Naive Intelligence. Its memory is a `Belief`.

    Attributes:
        principles: The ways in which an opponent might move: the `fitted` or the hand-written
            `wide` family, the path of a `dice_fit` run, a tuple of response principles, or one of
            `soft`, `sharp` and `reader` for the single-principle NI.
        own_principle: How NI expects itself to move later in the round. By default it is the one
            that their fit names, or with hand-written principles `reader`.
        rollouts: Draws of hands for each decision; every candidate is played out in each.
        error: If set, draw until the sample-size bound gives this relative error, in percent.
        confidence: The confidence of that bound.
        bound: `normal`, which has that coverage, or `literal`, which has less.
        max_rollouts: The cap on the draws when `error` is set.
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
        learn: Whether to fit a principle to each opponent between games, in a `Seat` or in a
            series. Its memory then has the fields of a `Belief` and one more.
    """

    games_at_once: ClassVar[int] = 1  # One game fills the cache, and its loops can stop early.

    principles: str | Fit | tuple[Principle, ...] = "fitted"
    own_principle: Principle | None = None
    rollouts: int = 64
    error: float | None = None
    confidence: float = 0.95
    bound: str = "normal"
    max_rollouts: int = 8192
    estimator: str = "swept"
    reward: str = "power"
    power: float = number(1.0)
    phi: Callable[[Array], Array] | None = None
    discount: float = number(1.0, unless=1)  # Without one, the sweep has a third less to carry.
    react: bool = True
    floor: float = number(0.02)
    drift: float = number(0.01)
    equilibrium: int = 0
    learn: bool = False
    _fit: Fit | None = dataclasses.field(default=None, init=False, repr=False)
    _endgames: Endgames | None = dataclasses.field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        whole_number("rollouts", self.rollouts, 2, MAX_ROLLOUTS)
        whole_number("max_rollouts", self.max_rollouts, 2, MAX_ROLLOUTS)
        whole_number("equilibrium", self.equilibrium, 0, 2 * MAX_DICE)
        sample_size.quantile(self.confidence, self.bound)
        given: Any = self.principles
        if isinstance(given, Fit):
            object.__setattr__(self, "_fit", given)
        elif not isinstance(given, str | os.PathLike):
            given = (given,) if callable(given) else tuple(given)
            object.__setattr__(self, "principles", given)
        elif given not in FAMILY_NAMES and os.path.exists(os.path.expanduser(given)):
            vars(self).update(principles=os.fspath(given), _fit=saved.load(given))
        checks = {
            "principles": (
                len(given) > 0 and all(map(callable, given))
                if isinstance(given, tuple)
                else self._fit is not None or given in FAMILY_NAMES,
                f"response principles, a dice_fit run or one of {', '.join(FAMILY_NAMES)}",
            ),
            "own_principle": (
                self.own_principle is None or callable(self.own_principle),
                "a response principle",
            ),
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

    @property
    def family(self) -> tuple[Principle, ...]:
        """The principles, in the order of the belief's axis."""
        return family_of(self).principles

    def for_rules(self, rules: Rules) -> Self:
        # In place of its path, a `dice_fit` run is data, so runs of one size share a compilation.
        principles = self.principles if self._fit is None else self._fit
        prepared = self._prepared_endgames(rules)
        return with_fields(self, principles=principles, _fit=None, _endgames=prepared)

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
        principles = principles_of(self, memory)
        return beliefs.after_move(rules, principles, memory, observation, action, self.floor)

    def showdown(
        self, rules: Rules, memory: Belief, observation: Observation, hands: Array
    ) -> Belief:
        return beliefs.after_showdown(rules, memory, observation, hands)

    def act(self, rules: Rules, memory: Belief, observation: Observation, key: Array) -> Array:
        strategies = self._endgames or self._prepared_endgames(rules)
        if rules.players == 2 and sum(rules.dice) <= self.equilibrium:  # It is all endgame.
            return sample(key, endgames.policy(rules, strategies, observation))
        best = jnp.argmax(self.evaluate(rules, memory, observation, key).value)
        if not strategies.full and strategies.sparse is None:
            return best
        policy = endgames.policy(rules, strategies, observation)
        return jnp.where(policy.any(), sample(key, policy), best)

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
        return self._with_openings(rules, memory, observation, key, survival, paired=False)[0]

    def evaluate_pairs(
        self,
        rules: Rules,
        memory: Belief,
        observation: Observation,
        key: Array,
        survival: ArrayLike,
    ) -> tuple[Evaluation, Array]:
        """Returns what `evaluate` does, and the covariance [A, A] of the values."""
        return self._with_openings(rules, memory, observation, key, survival, paired=True)

    def _with_openings(
        self,
        rules: Rules,
        memory: Belief,
        observation: Observation,
        key: Array,
        survival: ArrayLike,
        paired: bool,
    ) -> tuple[Evaluation, Array]:
        found, covariance = self._evaluate(rules, memory, observation, key, survival, paired)
        if rules.effective.wild_bids or not rules.effective.wild_opening:
            return found, covariance

        def with_wild_openings() -> tuple[Evaluation, Array]:
            """Such an opening starts a round of the game that has no wilds."""
            plain = dataclasses.replace(rules, wild="none")
            belief = memory._replace(read=reading.match_chances(plain, memory.public, observation))
            other, its_covariance = self._evaluate(
                plain, belief, observation, key, survival, paired
            )
            on_wild = np.pad(ladder(rules).on_wild, (0, 2))
            both = found._replace(
                value=jnp.where(on_wild, other.value, found.value),
                stderr=jnp.where(on_wild, other.stderr, found.stderr),
            )
            same_kind = on_wild[:, None] == on_wild  # The two kinds are taken to be independent.
            return both, jnp.where(on_wild, its_covariance, covariance) * same_kind

        return lax.cond(observation.bid == NO_BID, with_wild_openings, lambda: (found, covariance))

    def _evaluate(
        self,
        rules: Rules,
        memory: Belief,
        observation: Observation,
        key: Array,
        survival: ArrayLike,
        paired: bool,
    ) -> tuple[Evaluation, Array]:
        """Unless it is `paired`, the covariance is left at zero."""
        decision = decisions.build(
            rules,
            memory,
            observation,
            principles_of(self, memory),
            self.own_moves(),
            functools.partial(self._pay, rules),
            self.react,
            survival,
        )
        estimator = functools.partial(
            ESTIMATORS[self.estimator], rules, decision, discount=self.discount
        )
        most = self.rollouts if self.error is None else self.max_rollouts
        budget = Budget(most, self.error, sample_size.quantile(self.confidence, self.bound))
        odds = beliefs.bid_chances(rules, memory, observation)
        return evaluation.evaluate(rules, decision, odds, estimator, budget, key, paired)

    def own_moves(self) -> Principle:
        """Returns `own_principle`, or the usual one for its family."""
        if self.own_principle is not None:
            return self.own_principle
        fit = _fit_of(self) or (saved.shipped() if self.principles == "fitted" else None)
        return READER if fit is None else self.family[fit.own]

    def _prepared_endgames(self, rules: Rules) -> Endgames:
        return endgames.prepared(rules, endgames.up_to(rules, self.equilibrium))

    def _pay(self, rules: Rules, before: Array, after: Array) -> Array:
        if self.reward == "greedy":
            return reward.greedy(rules, before, after)
        if self.reward == "win":
            return reward.win_chance(rules, after, (_fit_of(self) or saved.shipped()).powers)
        return reward.relative_power(rules, after, self.phi or (lambda dice: dice**self.power))


def family_of(agent: NI) -> Family:
    """Returns an NI's principles with their prior."""
    if fit := _fit_of(agent):
        return families.before_default(fit)
    if isinstance(agent.principles, tuple):
        return Family(agent.principles)
    name = str(agent.principles)
    return families.default() if name == "fitted" else Family(FAMILIES[name])


def _fit_of(agent: NI) -> Fit | None:
    return agent.principles if isinstance(agent.principles, Fit) else agent._fit  # noqa: SLF001


def learns(agent: Agent) -> TypeGuard[NI]:
    return isinstance(agent, NI) and agent.learn


def refuse_learning(agents: Iterable[Agent], reason: str) -> None:
    """Refuses an NI that is to learn, where no game follows another."""
    if any(map(learns, agents)):
        raise InputError(f"NI's learn=true needs one game after another, but {reason}")


def principles_of(agent: NI, memory: Memory) -> tuple[Principle, ...]:
    """Returns those on the belief's axis: the family's, and then any that it has learned."""
    return (*agent.family, *memory.models.principles()) if agent.learn else agent.family
