"""NI: infer the opponents, then take the move of the best simulated value."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import defaults
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.packing import number, with_fields
from ni.agents import endgames
from ni.agents.base import Agent, Memory
from ni.agents.endgames import Endgames
from ni.core.game import NO_BID, Observation
from ni.core.ladder import ladder
from ni.core.options import FAMILY_NAMES
from ni.core.rules import MAX_DICE, Rules
from ni.core.sampling import sample
from ni.inference import odds, reading
from ni.inference.losses import own_row
from ni.naive import belief as beliefs
from ni.naive import estimate, reward, sample_size, saved, taught
from ni.naive import family as families
from ni.naive import scene as scenes
from ni.naive.belief import Belief
from ni.naive.family import FAMILIES, READER, Family
from ni.naive.principles import Principle
from ni.naive.sampled import roll_out
from ni.naive.saved import Fit
from ni.naive.swept import sweep

if TYPE_CHECKING:
    from ni.naive.student import Student

ESTIMATORS = {"swept": sweep, "sampled": roll_out}
MAX_ROLLOUTS = 1_000_000
DRAWS_AT_ONCE = 128  # More rollouts than this run in a loop, so memory does not grow with them.


class Evaluation(NamedTuple):
    """NI's verdict on one decision.

    Attributes:
        value: [A] The expected reward of each move, and -inf for an illegal one.
        stderr: [A] Its standard error, which is 0 for the calls, as they are valued exactly.
        bid_true: [B] The chance of each bid under NI's belief.
        rollouts: [] The draws in which each candidate was played out.
        error: [] The relative error, in percent, that the bound gives for the best move.
        capped: [] Whether `max_rollouts` came before the error that was asked for.
    """

    value: Array
    stderr: Array
    bid_true: Array
    rollouts: Array
    error: Array
    capped: Array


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

    principles: str | tuple[Principle, ...] = "fitted"
    own_principle: Principle = None  # type: ignore[assignment]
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
    _filled: defaults.Filled = defaults.filled()
    _fit: Fit | None = dataclasses.field(default=None, init=False, repr=False)
    _endgames: Endgames | None = dataclasses.field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        whole_number("rollouts", self.rollouts, 2, MAX_ROLLOUTS)
        whole_number("max_rollouts", self.max_rollouts, 2, MAX_ROLLOUTS)
        whole_number("equilibrium", self.equilibrium, 0, 2 * MAX_DICE)
        sample_size.quantile(self.confidence, self.bound)
        given: Any = self.principles
        if not isinstance(given, str | os.PathLike):
            given = (given,) if callable(given) else tuple(given)
            object.__setattr__(self, "principles", given)
        elif given not in FAMILY_NAMES and os.path.exists(os.path.expanduser(given)):
            vars(self).update(principles=os.fspath(given), _fit=saved.load(given))
        fit = self._fit or (saved.shipped() if self.principles == "fitted" else None)
        own = READER if fit is None else self.family[fit.own]
        defaults.fill(self, own_principle=own)
        checks = {
            "principles": (
                len(given) > 0 and all(map(callable, given))
                if isinstance(given, tuple)
                else given in FAMILY_NAMES or self._fit is not None,
                f"response principles, a dice_fit run or one of {', '.join(FAMILY_NAMES)}",
            ),
            "own_principle": (callable(self.own_principle), "a response principle"),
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
        return self._family().principles

    def for_rules(self, rules: Rules) -> Self:
        ready = with_fields(self, _endgames=self._prepared_endgames(rules))
        if self._fit is None:
            return ready
        # Without their paths and own principles, `dice_fit` runs of one size share a compilation.
        is_usual = self.own_principle == self.family[self._fit.own]
        own = None if is_usual else self.own_principle
        return with_fields(ready, principles="fitted", own_principle=own)

    def start(self, rules: Rules) -> Memory:
        if self.phi is not None:
            with jax.ensure_compile_time_eval():
                powers = np.asarray(self.phi(jnp.arange(1.0, max(rules.dice) + 1)))
            if not np.all(np.isfinite(powers) & (powers > 0)):
                raise InputError(f"phi must be positive from one die up, but it gives {powers}")
        belief = beliefs.initial(rules, self._family())
        return taught.of(belief, taught.no_insight(rules.players - 1)) if self.learn else belief

    def next_game(self, rules: Rules, memory: Memory) -> Memory:
        return self.start(rules)._replace(insight=memory.insight) if self.learn else memory

    def start_round(self, rules: Rules, memory: Memory, observation: Observation) -> Memory:
        def deal(belief: Belief) -> Belief:
            return beliefs.new_round(rules, belief, observation, self._family(), self.drift)

        return taught.new_round(memory, deal) if self.learn else deal(memory)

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
        if not strategies.full and strategies.grown is None:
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
        scene = scenes.build(
            rules,
            memory,
            observation,
            principles_of(self, memory),
            self.own_principle or self.family[self._fit.own if self._fit else 0],
            functools.partial(self._pay, rules),
            self.react,
            survival,
        )
        chances = bid_chances(rules, memory, observation)
        own = jax.tree.map(lambda payoff: payoff[0], scene.payoffs)
        right = jnp.stack([chances.false, chances.exact])[:, observation.bid]
        calls = own.wrong + right * (jnp.stack([own.liar_right, own.exact_right]) - own.wrong)
        centre = (own.wrong + own.liar_right) / 2
        limit = self.rollouts if self.error is None else self.max_rollouts
        count = math.ceil(limit / math.ceil(limit / DRAWS_AT_ONCE))
        a = sample_size.quantile(self.confidence, self.bound)

        def draw_more(totals: estimate.Totals) -> estimate.Totals:
            deal_key, play_key = jax.random.split(jax.random.fold_in(key, totals.draws))
            draws = scenes.draw(scene, deal_key, count)
            results = ESTIMATORS[self.estimator](rules, scene, draws, play_key, self.discount)
            return estimate.add(totals, *results, centre, totals.draws + jnp.arange(count) < limit)

        def verdict(totals: estimate.Totals) -> Evaluation:
            raises, stderr = estimate.value_and_stderr(totals, centre)
            legal = observation.legal_action_mask
            value = jnp.where(legal, jnp.concatenate([raises, calls]), -jnp.inf)
            error = sample_size.error_reached(jnp.clip(value.max(), 1e-9, 1), totals.draws, a)
            capped = error > (math.inf if self.error is None else self.error)
            stderr = jnp.where(legal, jnp.pad(stderr, (0, 2)), 0)
            return Evaluation(value, stderr, chances.true, totals.draws, error, capped)

        def unfinished(totals: estimate.Totals) -> Array:
            rough = self.error is None or (totals.draws == 0) | verdict(totals).capped
            return (totals.draws < limit) & rough

        start = estimate.empty(rules.num_bids, paired)
        totals = (
            draw_more(start) if count == limit else lax.while_loop(unfinished, draw_more, start)
        )
        raises = estimate.covariance(totals) if paired else jnp.zeros((rules.num_bids,) * 2, "f4")
        return verdict(totals), jnp.pad(raises, (0, 2))

    def _prepared_endgames(self, rules: Rules) -> Endgames:
        return endgames.prepared(rules, endgames.up_to(rules, self.equilibrium))

    def _family(self) -> Family:
        if self._fit is not None:
            return families.before_default(self._fit)
        if self.principles == "fitted":
            return families.default()
        return Family(
            FAMILIES[self.principles] if isinstance(self.principles, str) else self.principles
        )

    def _pay(self, rules: Rules, before: Array, after: Array) -> Array:
        if self.reward == "greedy":
            return reward.greedy(rules, before, after)
        if self.reward == "win":
            return reward.win_chance(rules, after, (self._fit or saved.shipped()).powers)
        return reward.relative_power(rules, after, self.phi or (lambda dice: dice**self.power))


def learns(agent: Agent) -> TypeGuard[NI]:
    return isinstance(agent, NI) and agent.learn


def refuse_learning(agents: Iterable[Agent], reason: str) -> None:
    """Refuses an NI that is to learn, where no game follows another."""
    if any(map(learns, agents)):
        raise InputError(f"NI's learn=true needs one game after another, but {reason}")


def new_student(agent: NI, opponents: int) -> "Student":
    """Returns what learns for `agent` between games."""
    from ni.naive.student import Student  # It brings in optax.

    return Student.of(agent._family(), opponents)  # noqa: SLF001


def principles_of(agent: NI, memory: Memory) -> tuple[Principle, ...]:
    """Returns those on the belief's axis: the family's, and then any that it has learned."""
    return (*agent.family, *memory.insight.principles()) if agent.learn else agent.family


def bid_chances(rules: Rules, belief: Belief, observation: Observation) -> odds.Odds:
    """Returns the exact odds [B] of every bid, given NI's belief and its own hand."""
    posterior = beliefs.hand_chances(rules, belief, observation)
    chances = reading.match_chances(rules, posterior, observation)
    tables = odds.exact_odds(rules, chances[beliefs.opponent_seats(rules, observation.seat)])
    return odds.Odds(*(own_row(rules, table, observation) for table in tables))
