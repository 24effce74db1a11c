"""The value of each move: calls exactly, and raises by rollouts until there are enough of them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from ni.game.rules import Rules
from ni.inference.odds import Odds
from ni.naive import discount, sample_size
from ni.naive.decision import Decision, Draws, draw

DRAWS_AT_ONCE = 128  # More rollouts than this run in a loop, so memory does not grow with them.
Estimator = Callable[[Draws, Array], tuple[Array, Array]]  # γ^d·ω and γ^d [B, S], given a key


class Evaluation(NamedTuple):
    """NI's verdict on one decision.

    Attributes:
        value: [A] The expected reward of each move, and -inf for one that is illegal or was
            left off the shortlist.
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


class Budget(NamedTuple):
    """How long to draw: for the `most` draws, or until the bound gives `error`, if there is one.

    `quantile` is the factor a of that bound.
    """

    most: int
    error: float | None
    quantile: float


def evaluate(
    rules: Rules,
    decision: Decision,
    odds: Odds,
    estimator: Estimator,
    budget: Budget,
    key: Array,
    with_covariance: bool,
) -> tuple[Evaluation, Array]:
    """Returns the verdict, and the covariance [A, A] of its values, or zeros if that is not wanted.

    `odds` [B] are those of each bid, under NI's belief.
    """
    observation, own = decision.observation, pytrees.rows(decision.payoffs, 0)
    calls = jnp.stack(own.of_calls(odds.false[observation.bid], odds.exact[observation.bid]))
    typical_reward = (own.wrong + own.liar_right) / 2
    at_once = math.ceil(budget.most / math.ceil(budget.most / DRAWS_AT_ONCE))

    def draw_more(totals: discount.Totals) -> discount.Totals:
        deal_key, play_key = jax.random.split(jax.random.fold_in(key, totals.draws))
        paid, confidence = estimator(draw(decision, deal_key, at_once), play_key)
        within_budget = totals.draws + jnp.arange(at_once) < budget.most
        return discount.add(totals, paid, confidence, typical_reward, within_budget)

    def verdict(totals: discount.Totals) -> Evaluation:
        raises, stderr = discount.value_and_stderr(totals, typical_reward)
        legal = observation.legal_action_mask
        value = jnp.where(legal, jnp.concatenate([raises, calls]), -jnp.inf)
        best = jnp.clip(value.max(), 1e-9, 1)
        error = sample_size.error_reached(best, totals.draws, budget.quantile)
        capped = error > (math.inf if budget.error is None else budget.error)
        stderr = jnp.where(legal, jnp.pad(stderr, (0, 2)), 0)
        return Evaluation(value, stderr, odds.true, totals.draws, error, capped)

    def needs_more(totals: discount.Totals) -> Array:
        is_rough = budget.error is None or (totals.draws == 0) | verdict(totals).capped
        return (totals.draws < budget.most) & is_rough

    totals = discount.empty(rules.num_bids, with_covariance)
    if at_once == budget.most:
        totals = draw_more(totals)
    else:
        totals = lax.while_loop(needs_more, draw_more, totals)
    if not with_covariance:
        return verdict(totals), jnp.zeros((rules.num_actions,) * 2, jnp.float32)
    return verdict(totals), jnp.pad(discount.covariance(totals), (0, 2))
