"""Explains an agent's decision to a person: the value and risk of each move, and its beliefs."""

import contextlib
import dataclasses
import math
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import traces
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.pytrees import Tree
from ni.agents import endgames
from ni.agents.base import Agent, Memory, PolicyAgent
from ni.agents.baselines import EI, ZI
from ni.agents.equilibrium import Equilibrium
from ni.equilibrium.sparse_tree.strategy import SparseStrategy
from ni.fitting import families
from ni.game import engine, notation
from ni.game.engine import Observation
from ni.game.notation import Move
from ni.game.options import FAMILY_NAMES
from ni.game.rules import Rules
from ni.inference import ei_belief, losses
from ni.naive import belief
from ni.naive.evaluation import Evaluation
from ni.play.naive_intelligence import NI, principles_of
from ni.play.seat import Seat, call_compiled

# The lead that the best move needs, in standard errors. It is high because the test is repeated.
MIN_LEAD_STDERRS = 3
NEGLIGIBLE_GAP = 1e-5  # No more rollouts are spent to resolve a difference in value this small.
POLICY_COST_FACTOR = 16  # Rollouts with a policy are expensive, so their limit is divided by this.
RISK_ROLLOUTS = 2048  # This gives a risk to about one percentage point, the precision shown.


class MoveOption(NamedTuple):
    move: Move
    value: float
    stderr: float
    gap_stderr: float  # the standard error of the first option's lead over this option
    bid_true: float  # the probability that the new bid is true, or for a call the standing bid
    # The probability of losing a die: in this round for NI, and immediately for ZI and EI. Under
    # drops=winner, it is the probability of failing to put a die away.
    lose_die: float | None
    bid_exact: float | None = None  # for the exact call, the probability that it is right


class OpponentSummary(NamedTuple):
    seat: int
    dice: int
    expected: list[float]  # the expected dice that count toward each face, wilds included
    styles: dict[str, float]  # the posterior of each kind of principle, the likeliest first
    has_moved: bool  # If not, its styles are only the prior.


class Advice(NamedTuple):
    move: Move
    meaning: str  # what `MoveOption.value` measures
    options: list[MoveOption]  # the best first
    opponents: list[OpponentSummary]
    sampling: dict[str, float]  # for NI: its rollouts, the error reached, and whether it was capped
    toss_up: list[Move]  # the best move and the moves statistically tied with it, if there are any
    standing: Move | None
    held: list[int]  # the player's own dice that count toward each face


def advise(seat: Seat) -> Advice:
    """Explains the decision of `seat`, whose turn it must be."""
    rules, agent, prepared = seat.rules, seat.agent, seat.agent.for_rules(seat.rules)
    memory, observation, _ = seat.decision()
    match_chances = np.asarray(_match_chances(rules, prepared, memory, observation))
    stderr, sampling, styles = np.zeros(rules.num_actions), {}, {}
    covariance = np.zeros((rules.num_actions, rules.num_actions))
    if isinstance(agent, NI):
        evaluation, covariance, batches = _evaluate_until_clear(seat, agent, prepared)
        # With a policy, only a shortlist of moves has values. Estimate risks for the same moves.
        shortlist = np.isfinite(evaluation.value)
        batch_numbers = range(min(batches, math.ceil(RISK_ROLLOUTS / agent.rollouts)))
        survival = [
            evaluate_batch(seat, prepared, n, True, shortlist)[0].value for n in batch_numbers
        ]
        risk = 1 - np.mean(survival, 0)
        value, stderr, bid_true = evaluation.value, evaluation.stderr, evaluation.bid_true
        meaning = "expected reward"
        sampling = {
            name: getattr(evaluation, name).item() for name in ("rollouts", "error", "capped")
        }
        styles = _styles(agent, seat, memory)
        best = (
            call_compiled(rules, "best_move", prepared, memory, observation, value)
            if agent.has_policy
            else value.argmax()
        )
        move = seat.decide() if agent.equilibrium else notation.to_move(int(best), rules)
    else:
        bid_true, risk = jax.device_get(_one_step(rules, prepared, memory, observation))
        move, value, meaning = seat.decide(), 1 - risk, "chance of not losing a die at once"
        if not isinstance(agent, ZI):
            value, meaning = np.zeros(rules.num_actions), "chance that the agent plays it"
            value[notation.to_action(move, rules)] = 1
            if isinstance(agent, PolicyAgent):
                value = np.asarray(call_compiled(rules, "policy", prepared, memory, observation))

    gaps, risk = gap_stderrs(covariance, notation.to_action(move, rules)), risk.clip(0, 1)

    def option(action: int) -> MoveOption:
        return MoveOption(
            move=notation.to_move(action, rules),
            value=float(value[action]),
            stderr=float(stderr[action]),
            gap_stderr=float(gaps[action]),
            bid_true=float(min(bid_true[action if action < len(bid_true) else observation.bid], 1)),
            lose_die=float(risk[action]) if isinstance(agent, NI | ZI) else None,
            bid_exact=float(1 - risk[action]) if action == rules.exact_action else None,
        )

    has_value = observation.legal_action_mask & np.isfinite(value)
    options = [option(action) for action in np.flatnonzero(has_value).tolist()]
    options.sort(key=lambda option: (option.move != move, -option.value))
    expected = match_chances @ np.arange(match_chances.shape[-1])
    others = [n for n in range(rules.players) if n != seat.seat and observation.dice[n]]
    opponents = [
        OpponentSummary(
            seat=n,
            dice=int(observation.dice[n]),
            expected=expected[n].tolist(),
            styles=styles.get(n, {}),
            has_moved=seat.has_seen_a_move_of(n),
        )
        for n in others
    ]
    opening, held = observation.bid == engine.NO_BID, _held(rules, observation).tolist()
    standing = None if opening else notation.to_move(int(observation.bid), rules)
    # The values of any other agent are action probabilities, so they have no statistical ties.
    tied = toss_up(options) if isinstance(agent, NI | ZI) else []
    return Advice(move, meaning, options, opponents, sampling, tied, standing, held)


def evaluate_batch(
    seat: Seat, prepared: Any, number: int, survival: bool = False, among: Tree = True
) -> tuple[Tree, np.ndarray]:
    """Returns NI's `Evaluation` and its covariance, from the rollout batch with this `number`.

    `survival` is as in `NI.evaluate`. Only the moves in the mask `among` [A] are evaluated.
    """
    memory, observation, key = seat.decision()
    observation = observation._replace(legal_action_mask=observation.legal_action_mask & among)
    key = jax.random.fold_in(key, number)
    return jax.device_get(_evaluate(seat.rules, prepared, memory, observation, key, survival))


def risks_with_fair_dice(seat: Seat, prepared: Any) -> np.ndarray:
    """Returns the probability [A] that each move loses at once, ignoring what the bids reveal."""
    return np.asarray(_one_step(seat.rules, prepared, *seat.decision()[:2])[1])


def gap_stderrs(covariance: np.ndarray, action: int) -> np.ndarray:
    """Returns the standard error [A] of the value gap between `action` and each action."""
    variance = covariance[action, action] + covariance.diagonal() - 2 * covariance[action]
    return np.sqrt(variance.clip(0))


def _evaluate_until_clear(seat: Seat, agent: NI, prepared: Any) -> tuple[Tree, np.ndarray, int]:
    """Pools batches of rollouts until the best move has a clear lead, or the budget is spent.

    It returns the pooled `Evaluation`, its covariance, and the number of batches. The budget keeps
    a person's wait short. It is in rollouts and not in seconds, so that the same seed gives the
    same advice.
    """
    max_rollouts = agent.max_rollouts // (POLICY_COST_FACTOR if agent.has_policy else 1)
    batches = [evaluate_batch(seat, prepared, 0)]
    while True:  # Each iteration adds a batch.
        evaluations, count = [batch for batch, _ in batches], len(batches)
        value = np.mean([batch.value for batch in evaluations], 0)
        rollouts = sum(batch.rollouts for batch in evaluations)
        covariance = np.sum([matrix for _, matrix in batches], 0) / count**2
        lead = value.max() - value + NEGLIGIBLE_GAP
        is_clear = np.all(lead >= MIN_LEAD_STDERRS * gap_stderrs(covariance, int(value.argmax())))
        if is_clear or agent.error is not None or rollouts + evaluations[0].rollouts > max_rollouts:
            stderr = np.linalg.norm([batch.stderr for batch in evaluations], axis=0) / count
            error = np.float32(evaluations[0].error / math.sqrt(count))
            pooled = evaluations[0]._replace(
                value=value, stderr=stderr, error=error, rollouts=rollouts
            )
            return pooled, covariance, count
        batches.append(evaluate_batch(seat, prepared, count))


def caching_traces(seat: Seat) -> contextlib.AbstractContextManager[None]:
    """Returns a context that caches the traced programs of `seat` on disk, to speed up later runs.

    No other seat may play inside the context. It has an effect only for an NI whose programs are
    fully determined by its scalar options and this package's files.
    """
    agent = seat.agent
    if type(agent) is NI and agent.principles in FAMILY_NAMES:
        options = {
            field.name: getattr(agent, field.name) for field in dataclasses.fields(NI) if field.init
        }
        scalars: dict[str, Any] = {
            k: v for k, v in options.items() if isinstance(v, int | float | str)
        }
        if agent == NI(**scalars) and not agent.learn and not agent.equilibrium:
            package = Path(__file__).parents[1]
            return traces.caching(package, repr(scalars), (belief.Belief, Evaluation))
    return contextlib.nullcontext()


def toss_up(options: list[MoveOption]) -> list[Move]:
    """Returns the best move and those tied with it at 95% confidence, or [] if none is tied."""
    best = options[0]
    tied = [
        option.move
        for option in options
        if abs(best.value - option.value) <= 1.96 * option.gap_stderr + 1e-6
    ]
    return tied if len(tied) > 1 else []


def _styles(agent: NI, seat: Seat, memory: Memory) -> dict[int, dict[str, float]]:
    names, by_seat = families.styles(principles_of(agent, memory, seat.seat)), {}
    if isinstance(agent.principles, str) and isinstance(agent.family[0], PolicyAgent):
        names[0] = f"like {Path(agent.principles).name}"
    for offset, row in enumerate(np.asarray(memory.joint).sum(1).tolist(), 1):
        ranked = sorted(zip(names, row, strict=True), key=lambda item: -item[1])
        by_seat[(seat.seat + offset) % seat.rules.players] = dict(ranked)
    return by_seat


_compiled = jit(static="rules", tuning=SMALL_OPERATIONS)
_held = _compiled(engine.own_matching_dice)
endgame_policy = _compiled(endgames.policy)


@jit(static="rules", tuning=SMALL_OPERATIONS, keep_trace=True)
def _evaluate(rules: Rules, prepared: Any, *position: Tree) -> tuple[Evaluation, Array]:
    return prepared.evaluate_pairs(rules, *position)


@_compiled
def _match_chances(rules: Rules, agent: Agent, memory: Memory, observation: Observation) -> Array:
    if isinstance(agent, NI):
        memory = belief.hand_chances(rules, memory, observation)
    elif not isinstance(agent, EI):
        memory = EI().start_round(rules, memory, observation)  # Fair dice.
    return ei_belief.match_chances(rules, memory, observation)


@_compiled
def _one_step(
    rules: Rules, agent: Agent, memory: Memory, observation: Observation
) -> tuple[Array, Array]:
    """Returns each bid's probability [B] of being true, and each move's immediate loss [A]."""
    chances = (agent if isinstance(agent, EI) else ZI()).odds(rules, memory, observation)
    loss = jnp.clip(losses.own_losses(rules, chances, observation), 0, 1)
    return losses.select_own_hand(rules, chances.true, observation), loss


class MixedStrategy(NamedTuple):
    """The equilibrium's mixed strategy at one decision.

    `guarantee` is a lower bound on its probability of winning the `prize`, against any opponent.
    It is measured at the start of the round, before the roll. It is None if the strategy was
    certified for a game with other rules.
    """

    chances: dict[Move, float]  # the likeliest first
    guarantee: float | None
    prize: str  # "round" or "game"


def mixed_strategy(seat: Seat) -> MixedStrategy | None:
    """Returns the strategy of `seat` on its turn, or None if it does not play an equilibrium."""
    rules, agent, (_, observation, _) = seat.rules, seat.agent, seat.decision()
    if not isinstance(agent, Equilibrium | NI) or np.count_nonzero(observation.dice) != 2:
        return None
    round_, place = endgames.round_of(rules, observation)
    if isinstance(agent, NI):
        strategies = endgames.equilibria_up_to(rules, agent.equilibrium)
    else:
        strategies = agent.strategies(rules)
    if (strategy := strategies.get(round_)) is None:
        return None

    policy = np.asarray(
        endgame_policy(rules, endgames.prepare_lookup(rules, strategies), observation)
    )
    ranked = np.argsort(-policy, stable=True).tolist()
    chances = {notation.to_move(a, rules): float(policy[a]) for a in ranked if policy[a] >= 0.005}
    if not isinstance(strategy, SparseStrategy):
        return MixedStrategy(chances, (1 - strategy.best_responses[1 - place]) / 2, "round")
    guarantee = (1 + strategy.sure[strategy.key_of(round_) or round_][place]) / 2
    if strategy.rules.one_round:
        return MixedStrategy(chances, guarantee, "round")
    return MixedStrategy(chances, guarantee if strategy.is_certified_for(rules) else None, "game")
