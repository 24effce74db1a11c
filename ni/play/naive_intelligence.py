"""`ni.NI`: the options of Naive Intelligence, and the parts that it puts together for them.

- `ni.naive.agent.Naive` is the method itself. By default it is the only part.
- `ni.search.wild_ends.WildEnds` takes its place under rules by which a bid ends the wilds.
- `ni.search.agent.PolicySearch` wraps that, if a player may follow a whole policy.
- `ni.fitting.learning.Learning` wraps that, to use what has been learned in earlier games.
- `ni.agents.equilibrium.WithEndgames` hands the last rounds to an equilibrium.
"""

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common.conditions import option, refuse_idle
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.pytree_base import number, with_fields
from bluffbox_common.static import Static
from ni.agents import endgames
from ni.agents.base import Agent, Memory, PolicyAgent
from ni.agents.endgames import Endgames
from ni.agents.equilibrium import WithEndgames
from ni.agents.wrapper import Wrapper
from ni.fitting import families, saved
from ni.fitting.learning import Learning
from ni.fitting.saved import Fit
from ni.game.engine import Observation
from ni.game.options import FAMILY_NAMES
from ni.game.rules import MAX_DICE, Rules
from ni.inference import hands
from ni.naive import belief as beliefs
from ni.naive import sample_size
from ni.naive.agent import Naive
from ni.naive.belief import Belief
from ni.naive.evaluation import Budget, Estimator, Evaluation
from ni.naive.principles.family import FAMILIES, READER, Family
from ni.naive.principles.written import Principle
from ni.naive.reward import Reward
from ni.naive.sampled import SAMPLED
from ni.naive.sweep import SWEPT
from ni.play import ni_conditions as needs
from ni.play import ni_rewards as rewards
from ni.play.ni_conditions import A_SEARCH
from ni.play.principle_names import as_principle, as_principles, opened
from ni.search import policies, shortlist
from ni.search.agent import PolicySearch
from ni.search.policies import AnyPrinciple
from ni.search.wild_ends import WildEnds

ESTIMATORS: dict[str, Estimator] = {"swept": SWEPT, "sampled": SAMPLED}
MAX_ROLLOUTS = 1_000_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class NI(Wrapper):
    """Naive Intelligence. Its memory is a `Belief`.

    An option that could have no effect, beside the others or under the rules, is refused.

    Attributes:
        principles: The ways in which an opponent might move. A `PolicyAgent` without memory, its
            name, or the path of a `dice_fit` run gets most of the prior, with the default family
            behind it. So do all the networks of a sweep of `dice_train`, or the shipped `networks`.
            A tuple of policies and response principles is the whole family. By name,
            there are the `fitted` and the hand-written `wide` family, and `soft`, `sharp` and
            `reader` for the single-principle NI.
        own_principle: How NI expects itself to move later in the round: a response principle or a
            policy. By default it is the first policy among the `principles`, or else the one that
            their fit names, or with hand-written principles `reader`.
        candidates: With a policy, how many of the most promising raises are played out. By
            default it is 8. The other raises get the value -inf.
        pull: With a policy, how far the choice of a move leans toward NI's own policy. By default
            it is 0.01. Where the model is sure to be right, 0 is better.
        rollouts: Draws of hands for each decision; every candidate is played out in each.
        error: If set, draw until the sample-size bound gives this relative error, in percent.
        confidence: The confidence of that bound.
        bound: `normal`, which has that coverage, or `literal`, which has less.
        max_rollouts: The cap on the draws when `error` is set, and for advice to a person.
        estimator: `swept` or `sampled`.
        reward: `power` for the relative power ω, `win` for the chance of winning the game, or
            `greedy` for the chance of keeping its dice. It may also be a function, from the dice
            [P] before and after a round to each seat's reward [P], from 0 to 1.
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
    draw_for_game = Agent.draw_for_game  # No part draws for a game, so a batch can skip this step.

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
    reward: str | rewards.DiceReward = option("power", needs.A_USE_FOR_REWARD, A_SEARCH)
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
            "reward": (
                self.reward in rewards.NAMES or callable(self.reward),
                "power, win, greedy or a function",
            ),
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
            vars(self).update(principles=as_principles(given))
        elif isinstance(given, str | os.PathLike):
            if given not in FAMILY_NAMES:
                vars(self).update(principles=os.fspath(given), _opened=opened(os.fspath(given)))
        elif not isinstance(given, Fit):
            one = as_principle(given)
            vars(self).update(principles=one if isinstance(one, PolicyAgent) else (one,))
        if self.own_principle is not None:
            vars(self).update(own_principle=as_principle(self.own_principle))

    @property
    def family(self) -> tuple[AnyPrinciple, ...]:
        """The principles, in the order of the belief's axis."""
        return family_of(self).principles

    def self_contained(self) -> Self:
        return with_fields(self, principles=_principles(self), _opened=None)

    def for_rules(self, rules: Rules) -> Self:
        if self.phi is not None:
            with jax.ensure_compile_time_eval():
                powers = self.phi(jnp.arange(1.0, max(rules.dice) + 1))
            if not isinstance(powers, jax.core.Tracer) and not np.all(
                np.isfinite(powers) & (powers > 0)
            ):
                raise InputError(f"phi must be positive from one die up, but it gives {powers}")
        if callable(self.reward):
            rewards.check(rules, self.reward)
        # In place of its path, a run is data, so runs of one size share a compilation.
        given, ready = _principles(self), functools.partial(policies.for_rules, rules)
        return with_fields(
            self,
            principles=tuple(map(ready, given)) if isinstance(given, tuple) else ready(given),
            own_principle=ready(self.own_principle),
            _opened=None,
            _endgames=endgames.prepared(rules, endgames.up_to(rules, self.equilibrium)),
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

    def act(self, rules: Rules, memory: Belief, observation: Observation, key: Array) -> Array:
        if self.equilibrium:
            searcher = with_fields(self, equilibrium=0)
            agent = WithEndgames(searcher, self.equilibrium, self._endgames)
            return agent.act(rules, memory, observation, key)
        value = self.evaluate(rules, memory, observation, key).value
        return self.best_move(rules, memory, observation, value)

    def best_move(
        self, rules: Rules, memory: Belief, observation: Observation, value: Array
    ) -> Array:
        """Returns the move of the highest `value` [A], after any `pull`."""
        search = _searcher(parts_of(self, rules), memory, observation.seat)
        if isinstance(search, PolicySearch):
            return search.best_move(rules, memory, observation, value)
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
        search = _searcher(parts_of(self, rules, survival), memory, observation.seat)
        return search.evaluate(rules, memory, observation, key)[0]

    def evaluate_pairs(
        self,
        rules: Rules,
        memory: Belief,
        observation: Observation,
        key: Array,
        survival: ArrayLike,
    ) -> tuple[Evaluation, Array]:
        """Returns what `evaluate` does, and the covariance [A, A] of the values."""
        search = _searcher(
            parts_of(self, rules, survival, with_covariance=True), memory, observation.seat
        )
        found, covariance = search.evaluate(rules, memory, observation, key)
        assert covariance is not None
        return found, covariance

    def _inner(self, rules: Rules) -> Agent:
        return parts_of(self, rules)

    @property
    def has_policy(self) -> bool:
        """Whether a whole policy may play in its rollouts."""
        every = *self.family, self.own_principle
        return self.learn or any(isinstance(one, PolicyAgent) for one in every)

    @property
    def games_on_gpu(self) -> int:  # type: ignore[override]
        """With a policy, each game's rollouts are hundreds of positions already."""
        return Agent.games_on_gpu if self.has_policy else 4096

    def own_moves(self) -> Principle:
        """Returns the response principle that NI expects of itself, where it follows no policy."""
        if callable(self.own_principle) and not isinstance(self.own_principle, PolicyAgent):
            return self.own_principle
        given = _principles(self)
        if isinstance(given, PolicyAgent) or given == "fitted":
            given = saved.shipped()
        return given.principles()[given.own] if isinstance(given, Fit) else READER


def parts_of(
    agent: NI, rules: Rules, survival: ArrayLike = False, with_covariance: bool = False
) -> Naive | PolicySearch | Learning:
    """Returns the agent that an NI's options describe, but for `equilibrium`."""
    most = agent.rollouts if agent.error is None else agent.max_rollouts
    quantile = sample_size.quantile(agent.confidence, agent.bound)
    naive = (WildEnds if rules.bids_end_wilds else Naive)(
        family=family_of(agent),
        own_principle=agent.own_moves(),
        reward=functools.partial(rewards.or_greedy, _reward_of(agent, rules), survival),
        estimator=ESTIMATORS[agent.estimator],
        budget=Budget(most, agent.error, quantile, with_covariance),
        discount=agent.discount,
        react=agent.react,
        floor=agent.floor,
        drift=agent.drift,
    )
    if not agent.has_policy:
        return naive
    own: Any = agent.own_principle
    pull = shortlist.USUAL_PULL if agent.pull is None else agent.pull
    search = PolicySearch(naive, own, agent.candidates or shortlist.USUAL_LENGTH, pull)
    return Learning(search) if agent.learn else search


def _reward_of(agent: NI, rules: Rules) -> Reward:
    if callable(agent.reward):
        return functools.partial(rewards.of_dice, agent.reward)
    if rules.one_round:
        return rewards.round_payoff
    if agent.reward == "greedy":
        return rewards.greedy
    if agent.reward == "win":
        given = _principles(agent)
        fit = given if isinstance(given, Fit) else saved.shipped()
        return functools.partial(rewards.win, fit.powers)
    return functools.partial(rewards.power, agent.phi or (lambda dice: dice**agent.power))


def _searcher(
    agent: Naive | PolicySearch | Learning, memory: Memory, seat: Array
) -> Naive | PolicySearch:
    """Returns the part that values the moves."""
    return agent.with_models(memory, seat) if isinstance(agent, Learning) else agent


def family_of(agent: NI) -> Family:
    """Returns an NI's principles with their prior."""
    given = _principles(agent)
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


def _principles(agent: NI) -> Any:
    """Returns the option `principles`, with a run or a policy in place of its name."""
    return agent._opened or agent.principles  # noqa: SLF001
