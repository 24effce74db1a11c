"""The raises that are worth playing out, where a policy makes rollouts too dear to try them all.

They are those that NI's own policy likes, and then the safest of the small raises. A wider search
finds odd bids that the model answers badly, and a real opponent seldom shares those faults.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ni.game.rules import Rules
from ni.naive.decision import Decision
from ni.naive.principles import policies

USUAL_LENGTH = 6
SAFETY = 0.05  # A small raise that is sure to be true ranks with one that is played so often.


def narrowed(
    rules: Rules, decision: Decision, among: ArrayLike, true: Array, length: int
) -> Decision:
    """Returns the decision with at most `length` raises legal.

    Args:
        rules: The rules.
        decision: The decision, which has a policy.
        among: [B] The raises to choose from.
        true: [B] The chance of each bid, under NI's belief.
        length: How many to keep.
    """
    seen, guide = decision.observation, decision.own_policy or decision.policies[0]
    raises, calls = jnp.split(seen.legal_action_mask, [rules.num_bids])
    liked = policies.chances(decision.game, guide, seen, seen.seat, seen.hand)[: rules.num_bids]
    is_small = jnp.cumsum(raises) <= rules.faces + 2
    promise = jnp.where(raises & among, liked + SAFETY * true * jnp.where(is_small, 1, 0.01), -1)
    is_lower = jnp.tri(rules.num_bids, k=-1, dtype=bool)  # Of equals, the lower bid comes first.
    ahead = (promise > promise[:, None]) | ((promise == promise[:, None]) & is_lower)
    kept = (ahead.sum(1) < length) & raises & among
    return decision._replace(
        observation=seen._replace(legal_action_mask=jnp.concatenate([kept, calls]))
    )
