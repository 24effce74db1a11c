"""NI under house rules in which a bid on the wild face turns the wilds off for the round.

The wilds may then go off in the middle of a rollout, which changes every hand's matching dice. So
the `Decision` is built twice, with and without wilds, and each estimator is given both. This
doubles NI's work.
"""

import dataclasses
import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree
from ni.game import engine
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import ei_belief
from ni.naive.agent import Naive
from ni.naive.backward_induction import (
    BackwardEstimator,
    BackwardPass,
    BidStep,
    RunningSums,
    Value,
    scan_bids,
    zero_value,
)
from ni.naive.decision import Decision, Draws, draws_from_indices
from ni.naive.evaluation import Estimator, EvaluationWithCovariance
from ni.naive.rollout import RolloutEstimator, Simulation


@dataclasses.dataclass(frozen=True, kw_only=True)
class WildEnds(Naive):
    """The plain agent, with each estimator wrapped so that a simulated bid can end the wilds."""

    def estimate(
        self, rules: Rules, decision: Decision, estimator: Estimator, key: Array
    ) -> EvaluationWithCovariance:
        belief, table = decision.belief, _with_wilds_off(rules, decision.observation)
        read = ei_belief.match_chances(rules, belief.public, table)
        no_wilds = self.build_decision(rules, belief._replace(read=read), table)
        if isinstance(estimator, RolloutEstimator):
            simulation_of = functools.partial(_two_simulations, no_wilds, estimator.simulation_of)
            estimator = RolloutEstimator(simulation_of, estimator.roll_out)
        else:
            assert isinstance(estimator, BackwardEstimator)
            estimator = functools.partial(_two_passes, no_wilds, estimator.pass_class)
        return super().estimate(rules, decision, estimator, key)


def _with_wilds_off(rules: Rules, observation: Observation) -> Observation:
    """Returns the observation with the wilds off, by giving the highest wild bid a dummy bidder."""
    is_marked = np.arange(rules.num_bids) == np.flatnonzero(ladder(rules).on_wild)[-1]
    is_marked &= ~engine.wilds_off(rules, observation)
    return observation._replace(bidders=jnp.where(is_marked, rules.players, observation.bidders))


def _two_simulations(
    no_wilds: Decision,
    simulation_of: Callable[[Rules, Decision, Draws], Simulation],
    rules: Rules,
    decision: Decision,
    draws: Draws,
) -> Simulation:
    """Returns a simulation that uses `no_wilds` once a rollout's bids have turned the wilds off."""

    def switch_on_wilds(
        before: Callable[..., Tree], after: Callable[..., Tree]
    ) -> Callable[..., Tree]:
        def function(table: Observation, *rest: Array) -> Tree:
            are_off = engine.wilds_off(rules, table)
            return pytrees.where(are_off, after(table, *rest), before(table, *rest))

        return function

    before = simulation_of(rules, decision, draws)
    after = simulation_of(
        rules, no_wilds, draws_from_indices(no_wilds, draws.principle, draws.hand)
    )
    return Simulation(
        switch_on_wilds(before.policy, after.policy),
        switch_on_wilds(before.call_odds, after.call_odds),
    )


def _two_passes(
    no_wilds: Decision,
    pass_class: type[BackwardPass],
    rules: Rules,
    decision: Decision,
    draws: Draws,
    key: Array,
    discount: float,
) -> tuple[Array, Array]:
    """Runs one backward pass without wilds, and then one with wilds.

    In the second pass, a bid on the wild face takes its value from the first.
    """
    on_wild = jnp.asarray(ladder(rules).on_wild)
    first = pass_class(
        rules, no_wilds, draws_from_indices(no_wilds, draws.principle, draws.hand), key, discount
    )
    second = pass_class(rules, decision, draws, key, discount)
    zero_faced = zero_value(discount, *draws.principle.shape)
    zero_raised = pytrees.rows(zero_faced, 0)

    def visit_first(
        running: RunningSums, bid_step: BidStep
    ) -> tuple[RunningSums, tuple[Value, Value]]:
        faced, raised = first.values_at(running, bid_step)
        return first.add_bid(running, bid_step, faced), (faced, raised)

    faced, raised = scan_bids(first, visit_first, (zero_faced, zero_raised))

    def visit_second(running: RunningSums, bid_step: BidStep) -> tuple[RunningSums, Value]:
        with_wilds, value = second.values_at(running, bid_step)
        value_faced = pytrees.where(
            on_wild[bid_step.action], pytrees.rows(faced, bid_step.action), with_wilds
        )
        return second.add_bid(running, bid_step, value_faced), value

    values = scan_bids(second, visit_second, zero_raised)
    return pytrees.where(on_wild[:, None], raised, values).as_arrays()
