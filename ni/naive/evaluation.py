"""Computes the value of each move: calls exactly, and raises by rollouts within a budget."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from ni.game.rules import Rules
from ni.naive import discount, sample_size
from ni.naive.belief import bid_chances
from ni.naive.decision import Decision, Draws, draw

MAX_BATCH_SIZE = 128  # The largest batch of draws. More draws run in a loop, to bound the memory.
# Given a key and γ, an estimator returns γ^d·ω and γ^d [B, S], for each raise in each draw.
Estimator = Callable[[Rules, Decision, Draws, Array, float], tuple[Array, Array]]


class Evaluation(NamedTuple):
    """NI's estimate of the value of every move in one decision.

    Attributes:
        value: [A] The expected reward of each move. It is -inf for a move that is illegal or was
            not simulated.
        stderr: [A] The standard error of `value`. It is 0 for the calls, which are valued exactly.
        bid_true: [B] The probability that each bid is true, under NI's belief.
        rollouts: [] The number of rollouts of each simulated raise.
        error: [] The relative error of the best move's value, in percent, by the bound of
            `sample_size`.
        capped: [] Whether NI stopped at `max_rollouts` before it reached the requested error.
    """

    value: Array
    stderr: Array
    bid_true: Array
    rollouts: Array
    error: Array
    capped: Array


# The second item is the covariance [A, A] of the values, or None if it was not requested.
EvaluationWithCovariance = tuple[Evaluation, Array | None]


class RolloutBudget(NamedTuple):
    """How many rollouts to make.

    Attributes:
        max_draws: The number of draws. If `error` is set, it is the maximum number.
        error: Sampling stops once the sample-size bound gives this relative error, in percent.
        quantile: The factor a of that bound, from `sample_size.quantile`.
        with_covariance: Whether to estimate the covariance of the moves' values too.
    """

    max_draws: int
    error: float | None
    quantile: float
    with_covariance: bool = False


def evaluate(
    rules: Rules,
    decision: Decision,
    estimator: Estimator,
    gamma: float,
    budget: RolloutBudget,
    key: Array,
) -> EvaluationWithCovariance:
    """Returns the value of each move, under the discount `gamma`."""
    odds = bid_chances(rules, decision.belief, decision.observation)
    observation, own_payoffs = decision.observation, pytrees.rows(decision.payoffs, 0)
    call_values = jnp.stack(
        own_payoffs.call_values(odds.false[observation.bid], odds.exact[observation.bid])
    )
    typical_reward = (own_payoffs.wrong + own_payoffs.liar_right) / 2
    batch_size = math.ceil(budget.max_draws / math.ceil(budget.max_draws / MAX_BATCH_SIZE))

    def draw_more(totals: discount.Totals) -> discount.Totals:
        deal_key, play_key = jax.random.split(jax.random.fold_in(key, totals.draws))
        draws = draw(decision, deal_key, batch_size)
        discounted_reward, discount_weight = estimator(rules, decision, draws, play_key, gamma)
        within_budget = totals.draws + jnp.arange(batch_size) < budget.max_draws
        return discount.add(
            totals, discounted_reward, discount_weight, typical_reward, within_budget
        )

    def evaluation_of(totals: discount.Totals) -> Evaluation:
        raise_values, stderr = discount.value_and_stderr(totals, typical_reward)
        legal = observation.legal_action_mask
        value = jnp.where(legal, jnp.concatenate([raise_values, call_values]), -jnp.inf)
        best = jnp.clip(value.max(), 1e-9, 1)
        error = sample_size.error_reached(best, totals.draws, budget.quantile)
        capped = error > (math.inf if budget.error is None else budget.error)
        stderr = jnp.where(legal, jnp.pad(stderr, (0, 2)), 0)
        return Evaluation(value, stderr, odds.true, totals.draws, error, capped)

    def needs_more(totals: discount.Totals) -> Array:
        is_under_budget = totals.draws < budget.max_draws
        if budget.error is None:
            return is_under_budget
        return is_under_budget & (
            (totals.draws == 0) | (evaluation_of(totals).error > budget.error)
        )

    totals = discount.empty(rules.num_bids, budget.with_covariance)
    if batch_size == budget.max_draws:
        totals = draw_more(totals)
    else:
        totals = lax.while_loop(needs_more, draw_more, totals)
    if not budget.with_covariance:
        return evaluation_of(totals), None
    return evaluation_of(totals), jnp.pad(discount.covariance(totals), (0, 2))
