"""How NI's own policy guides a search in which rollouts are too dear to try every raise.

A wide search finds odd bids that the model answers badly, and a real opponent seldom shares those
faults. So only the raises that the policy likes best are played out, and the choice among them is
pulled toward it, as in piKL (Jacob et al., 2022).
"""

import jax.numpy as jnp
from jax import Array

from ni.game.rules import Rules
from ni.naive.decision import Decision
from ni.naive.principles import policies

USUAL_LENGTH, USUAL_PULL = 8, 0.01
SAFETY = 1e-3  # A small raise that is sure to be true ranks with one that is played so often.


def narrowed(rules: Rules, decision: Decision, true: Array, length: int) -> Decision:
    """Returns the decision with at most `length` raises legal. `true` [B] is each bid's chance."""
    seen, liked = decision.observation, _liked(rules, decision)[: rules.num_bids]
    raises, calls = jnp.split(seen.legal_action_mask, [rules.num_bids])
    is_small = jnp.cumsum(raises) <= rules.faces + 2
    promise = jnp.where(raises, liked + SAFETY * true * jnp.where(is_small, 1, 0.01), -1)
    is_lower = jnp.tri(rules.num_bids, k=-1, dtype=bool)  # Of equals, the lower bid comes first.
    ahead = (promise > promise[:, None]) | ((promise == promise[:, None]) & is_lower)
    kept = (ahead.sum(1) < length) & raises
    return decision._replace(
        observation=seen._replace(legal_action_mask=jnp.concatenate([kept, calls]))
    )


def pulled(rules: Rules, decision: Decision, value: Array, pull: float) -> Array:
    """Returns value + pull · stake · log π [A]. The stake is what NI's own call of liar decides."""
    stake = jnp.abs(decision.payoffs.liar_right[0] - decision.payoffs.wrong[0])
    return value + pull * stake * jnp.log(_liked(rules, decision) + SAFETY)


def _liked(rules: Rules, decision: Decision) -> Array:
    seen, guide = decision.observation, decision.own_policy or decision.policies[0]
    return policies.chances(rules, guide, seen, seen.seat, seen.hand)
