"""`ni.NI`: the options of Naive Intelligence, and how they select the agent's components.

- `ni.naive.agent.Naive` is the method itself. By default it is the only component.
- `ni.search.wild_ends.WildEnds` replaces `Naive` under rules where a bid can turn the wilds off.
- `ni.search.agent.PolicySearch` wraps either of them, if a `PolicyAgent` models any player.
- `ni.fitting.learning.Learning` wraps `PolicySearch`, to use models learned in earlier games.
- `ni.agents.equilibrium.WithEndgames` plays the last rounds with an equilibrium strategy.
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

from bluffbox_common.conditions import option, refuse_inactive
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
from ni.naive.backward_induction import BACKWARD_INDUCTION
from ni.naive.belief import Belief
from ni.naive.evaluation import Estimator, Evaluation, RolloutBudget
from ni.naive.principles.family import FAMILIES, READER, Family
from ni.naive.principles.written import Principle
from ni.naive.reward import Reward
from ni.naive.sampled import SAMPLED
from ni.play import ni_conditions as needs
from ni.play import ni_rewards as rewards
from ni.play.ni_conditions import A_SEARCH
from ni.play.principle_names import as_principle, as_principles, load_principles
from ni.search import policies, shortlist
from ni.search.agent import PolicySearch
from ni.search.policies import AnyPrinciple
from ni.search.wild_ends import WildEnds

ESTIMATORS: dict[str, Estimator] = {"swept": BACKWARD_INDUCTION, "sampled": SAMPLED}
MAX_ROLLOUTS = 1_000_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class NI(Wrapper):
    """Naive Intelligence: an agent that infers hands and playing styles, and plans by rollouts.

    NI models an opponent with a *principle*: a rule that gives the probability of each move from a
    hand. A principle is either a policy, which is a `PolicyAgent` without memory, or a *response
    principle*, which sees a hand only through the number of dice that match a bid. A *family* is a
    set of principles.

    NI's memory is a `Belief`: a posterior over each opponent's hand and principle. On its turn, NI
    samples from the belief, simulates the rest of the round after each candidate move, and plays
    the move with the best mean reward.

    An option raises an InputError if the other options or the rules leave it with no effect.

    Attributes:
        principles: The opponent models. Give the name of a built-in family: `fitted`, the
            hand-written `wide`, or the single principles `soft`, `sharp` and `reader`. Or give a
            policy, its name, the path of a `dice_fit` run, the path of a `dice_train` sweep, or
            `networks` for the shipped networks. A model given in this second way gets most of the
            prior, and the default family gets the rest. Or give a tuple of policies and response
            principles. That tuple is then the whole family.
        own_principle: The response principle or policy that models NI's own later moves in a
            rollout. The default is the first policy in `principles`. With no policy, a fitted
            family names its own default. For hand-written principles, the default is `reader`.
        candidates: How many of the most promising raises are simulated, when a principle is a
            policy. The default is 8. The other raises get the value -inf.
        pull: How strongly the choice of move is regularised toward NI's own policy, when a
            principle is a policy. The default is 0.01. If the opponent model is known to be right,
            0 is better.
        rollouts: The number of samples of the hidden hands for each decision. Every candidate move
            is simulated on every sample.
        error: A target relative error, in percent. If it is set, it replaces `rollouts`: NI samples
            until a sample-size bound gives this error.
        confidence: The confidence level of the sample-size bound.
        bound: The formula of the sample-size bound. With `normal`, the estimate is within `error`
            with probability `confidence`. `literal` is the original method's formula, for which
            that probability is lower.
        max_rollouts: The limit on the number of samples when `error` is set, and when NI advises a
            person.
        estimator: How a move's value is estimated from one sample of the hands. `swept` takes the
            exact expectation over the later moves. If a principle is a policy, that expectation
            covers only the later calls. `sampled` samples every later move, and has
            more variance.
        reward: The reward at the end of a rollout. `power` is the relative power ω = φ(own dice) /
            Σ φ(each player's dice), which by default is NI's share of the dice. `win` estimates the
            probability of winning the game. `greedy` is 1 if NI loses no die. The reward may also
            be a function `(before, after)` of each seat's number of dice [P] before and after the
            round. The function returns each seat's reward [P], from 0 to 1.
        power: The exponent in φ(x) = x^power, for the reward `power`.
        phi: A custom φ for the reward `power`, as a function of an array of dice counts.
        discount: γ. A rollout that lasts d more moves has the weight γ^d in a move's value, because
            a longer rollout is less reliable.
        react: Whether simulated players also update their beliefs from the bids in a rollout. This
            affects only the players whose principle infers hands from bids.
        floor: The assumed probability that an opponent ignores its principle and moves at random.
            It stops the belief from ever ruling a hand out.
        drift: The fraction of the posterior over principles that returns to the prior each round.
        equilibrium: NI plays the equilibrium strategy once two players are left with at most this
            many dice between them. 0 turns this off.
        learn: Whether to fit a response principle and a policy to each opponent between games. This
            needs a `Seat`, or a series of games against the same opponents. The memory then has the
            fields of a `Belief`, and one more for the fitted models.
    """

    cpu_batch_size: ClassVar[int] = 1  # One game fills the CPU's cache, and can exit loops early.
    draw_for_game = Agent.draw_for_game  # NI samples nothing per game, so a batch skips this step.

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
    reward: str | rewards.DiceReward = option("power", needs.A_REWARD_THAT_MATTERS, A_SEARCH)
    power: float = number(1.0, needs.POWER_REWARD, needs.NO_PHI, needs.A_WHOLE_GAME, A_SEARCH)
    phi: Callable[[Array], Array] | None = option(
        None, needs.POWER_REWARD, needs.A_WHOLE_GAME, A_SEARCH
    )
    # A discount of 1 is static, because backward induction then has a third less loop state.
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
        refuse_inactive(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NI) and Static(self) == Static(other)

    def __hash__(self) -> int:
        return hash(Static(self))

    def _open_principles(self) -> None:
        """Resolves the names, paths and classes in `principles` and `own_principle`."""
        principles: Any = self.principles
        if isinstance(principles, list | tuple):
            if not principles:
                raise InputError("principles must not be empty")
            vars(self).update(principles=as_principles(principles))
        elif isinstance(principles, str | os.PathLike):
            if principles not in FAMILY_NAMES:
                vars(self).update(
                    principles=os.fspath(principles), _opened=load_principles(os.fspath(principles))
                )
        elif not isinstance(principles, Fit):
            principle = as_principle(principles)
            vars(self).update(
                principles=principle if isinstance(principle, PolicyAgent) else (principle,)
            )
        if self.own_principle is not None:
            vars(self).update(own_principle=as_principle(self.own_principle))

    @property
    def family(self) -> tuple[AnyPrinciple, ...]:
        """The principles, in the order in which the `Belief` indexes them."""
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
                raise InputError(
                    "phi must be positive and finite for every number of dice from 1 to "
                    f"{max(rules.dice)}, but it gives {powers}"
                )
        if callable(self.reward):
            rewards.check(rules, self.reward)
        # Replace a run's path by its arrays, so that runs of the same size share a compilation.
        models, prepare = _principles(self), functools.partial(policies.for_rules, rules)
        return with_fields(
            self,
            principles=tuple(map(prepare, models))
            if isinstance(models, tuple)
            else prepare(models),
            own_principle=prepare(self.own_principle),
            _opened=None,
            _endgames=endgames.prepare_lookup(
                rules, endgames.equilibria_up_to(rules, self.equilibrium)
            ),
        )

    def hand_chances(
        self, rules: Rules, memory: Belief, observation: Observation
    ) -> tuple[Array, Array]:
        """Returns each seat's possible hands [P, H, F], and their posterior probabilities [P, H].

        Given the bids, the seats' hands are independent. NI's own hand has probability 1.
        """
        possible = hands.hands_of(rules, observation.dice)
        is_own = jnp.all(possible[observation.seat] == observation.hand, 1)
        own_chances = jnp.float32(
            is_own & (hands.prior(rules, observation.dice[observation.seat]) > 0)
        )
        chances = beliefs.hand_chances(rules, memory, observation)
        return possible, chances.at[observation.seat].set(own_chances)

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
        """Returns the action with the highest `value` [A], after any regularisation by `pull`."""
        search = _searcher(build_inner(self, rules), memory, observation.seat)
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
        """Returns an `Evaluation` of the legal moves. The observer must be the player to move.

        If `survival` is true, the `greedy` reward is used in place of the option `reward`. A move's
        value is then the probability of losing no die in this round.
        """
        search = _searcher(build_inner(self, rules, survival), memory, observation.seat)
        return search.evaluate(rules, memory, observation, key)[0]

    def evaluate_pairs(
        self,
        rules: Rules,
        memory: Belief,
        observation: Observation,
        key: Array,
        survival: ArrayLike,
    ) -> tuple[Evaluation, Array]:
        """Returns the same `Evaluation` as `evaluate`, and the covariance [A, A] of its values."""
        search = _searcher(
            build_inner(self, rules, survival, with_covariance=True), memory, observation.seat
        )
        evaluation, covariance = search.evaluate(rules, memory, observation, key)
        assert covariance is not None
        return evaluation, covariance

    def _inner(self, rules: Rules) -> Agent:
        return build_inner(self, rules)

    @property
    def has_policy(self) -> bool:
        """Whether NI's rollouts may use a policy, and not only response principles."""
        principles = *self.family, self.own_principle
        return self.learn or any(isinstance(principle, PolicyAgent) for principle in principles)

    @property
    def gpu_batch_size(self) -> int:  # type: ignore[override]
        """The games per call on a GPU. With a policy, one game is hundreds of positions."""
        return Agent.gpu_batch_size if self.has_policy else 4096

    def own_moves(self) -> Principle:
        """Returns the response principle for NI's own later moves, in rollouts without a policy."""
        if callable(self.own_principle) and not isinstance(self.own_principle, PolicyAgent):
            return self.own_principle
        model = _principles(self)
        if isinstance(model, PolicyAgent) or model == "fitted":
            model = saved.shipped()
        return model.principles()[model.own] if isinstance(model, Fit) else READER


def build_inner(
    agent: NI, rules: Rules, survival: ArrayLike = False, with_covariance: bool = False
) -> Naive | PolicySearch | Learning:
    """Builds the agent that an NI's options describe, ignoring the option `equilibrium`."""
    max_draws = agent.rollouts if agent.error is None else agent.max_rollouts
    quantile = sample_size.quantile(agent.confidence, agent.bound)
    naive = (WildEnds if rules.bids_end_wilds else Naive)(
        family=family_of(agent),
        own_principle=agent.own_moves(),
        reward=functools.partial(rewards.or_greedy, _reward_of(agent, rules), survival),
        estimator=ESTIMATORS[agent.estimator],
        budget=RolloutBudget(max_draws, agent.error, quantile, with_covariance),
        discount=agent.discount,
        react=agent.react,
        floor=agent.floor,
        drift=agent.drift,
    )
    if not agent.has_policy:
        return naive
    own_principle: Any = agent.own_principle
    pull = shortlist.DEFAULT_PULL if agent.pull is None else agent.pull
    search = PolicySearch(
        naive, own_principle, agent.candidates or shortlist.DEFAULT_CANDIDATES, pull
    )
    return Learning(search) if agent.learn else search


def _reward_of(agent: NI, rules: Rules) -> Reward:
    if callable(agent.reward):
        return functools.partial(rewards.of_dice, agent.reward)
    if rules.one_round:
        return rewards.round_payoff
    if agent.reward == "greedy":
        return rewards.greedy
    if agent.reward == "win":
        principles = _principles(agent)
        fit = principles if isinstance(principles, Fit) else saved.shipped()
        return functools.partial(rewards.win, fit.powers)
    return functools.partial(rewards.power, agent.phi or (lambda dice: dice**agent.power))


def _searcher(
    agent: Naive | PolicySearch | Learning, memory: Memory, seat: Array
) -> Naive | PolicySearch:
    """Returns the component that evaluates the moves."""
    return agent.with_models(memory, seat) if isinstance(agent, Learning) else agent


def family_of(agent: NI) -> Family:
    """Returns an NI's principles with their prior."""
    principles = _principles(agent)
    if isinstance(principles, Fit | PolicyAgent):
        return families.with_default_fallback(principles)
    if isinstance(principles, tuple):
        return Family(principles)
    return families.default() if principles == "fitted" else Family(FAMILIES[principles])


def learns(agent: Agent) -> TypeGuard[NI]:
    return isinstance(agent, NI) and agent.learn


def principles_of(agent: NI, memory: Memory, seat: Array | int) -> tuple[AnyPrinciple, ...]:
    """Returns the principles that the belief indexes: the family, and then any learned models."""
    return (*agent.family, *memory.models.principles(seat)) if agent.learn else agent.family


def _principles(agent: NI) -> Any:
    """Returns the option `principles`, with a name or path replaced by the loaded fit or policy."""
    return agent._opened or agent.principles  # noqa: SLF001
