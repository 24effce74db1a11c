"""The raises that are worth playing out, where a policy makes rollouts too dear to try them all.

The best raise against a network is often an odd one that it answers badly. So a long list is tried
in a few draws, and its best are played out in fresh ones. For the same time, that loses about a
third less than to play out a list of middling length.
"""

import jax
import jax.numpy as jnp
from jax import Array

from ni.game.rules import Rules
from ni.naive import weighted
from ni.naive.decision import Decision, draw

USUAL_LENGTH = 4
LONGER, FEWER = 6, 10  # The long list has so many times the raises, and a so much smaller sample.
MOST_DRAWS = 128


def narrowed(
    rules: Rules,
    decision: Decision,
    promise: Array,
    length: int,
    rollouts: int,
    key: Array,
    discount: float,
) -> Decision:
    """Returns the decision with at most `length` raises legal.

    Args:
        rules: The rules.
        decision: The decision.
        promise: [B] A cheap guess at each raise's value, or -inf to leave it out.
        length: How many to keep.
        rollouts: The draws in which those will be played out.
        key: The key of the long list's draws.
        discount: γ.
    """
    longer = min(LONGER * length, rules.num_bids)
    long_list = _keeping(decision, promise, longer)
    if length == longer:
        return long_list
    deal_key, play_key = jax.random.split(key)
    draws = draw(decision, deal_key, min(max(rollouts // FEWER, 2), MOST_DRAWS))
    paid, confidence = weighted.roll_out(rules, long_list, draws, play_key, discount, longer)
    return _keeping(long_list, paid.sum(1) / jnp.maximum(confidence.sum(1), 1e-30), length)


def _keeping(decision: Decision, scores: Array, count: int) -> Decision:
    """Keeps the legal raises of the highest `scores` [B]. Of equals, the lower bid comes first."""
    raises, calls = jnp.split(decision.observation.legal_action_mask, [len(scores)])
    scores, is_lower = jnp.where(raises, scores, -jnp.inf), jnp.tri(len(scores), k=-1, dtype=bool)
    ahead = jnp.sum((scores > scores[:, None]) | ((scores == scores[:, None]) & is_lower), 1)
    mask = jnp.concatenate([(ahead < count) & (scores > -jnp.inf), calls])
    return decision._replace(observation=decision.observation._replace(legal_action_mask=mask))
