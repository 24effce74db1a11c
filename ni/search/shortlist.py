"""How NI's own policy guides a search in which rollouts are too expensive to try every raise.

A wide search finds odd bids that the model answers badly, and a real opponent seldom shares those
faults. So only the raises that the policy likes best are played out, and the choice of a move is
pulled toward it, as in piKL (Jacob et al., 2022).
"""

import jax.numpy as jnp
from jax import Array

from ni.game.rules import Rules
from ni.naive.belief import bid_chances
from ni.naive.decision import Decision

USUAL_LENGTH, USUAL_PULL = 8, 0.01
SAFETY = 1e-3  # A small raise that is certainly true ranks as if it had this probability.


def narrowed(rules: Rules, decision: Decision, liked: Array, length: int) -> Decision:
    """Returns the decision with at most `length` raises legal. `liked` [A] is the policy."""
    seen, liked = decision.observation, liked[: rules.num_bids]
    true = bid_chances(rules, decision.belief, seen).true
    raises, calls = jnp.split(seen.legal_action_mask, [rules.num_bids])
    is_small = jnp.cumsum(raises) <= rules.faces + 2
    promise = jnp.where(raises, liked + SAFETY * true * jnp.where(is_small, 1, 0.01), -1)
    is_lower = jnp.tri(rules.num_bids, k=-1, dtype=bool)  # Of equals, the lower bid comes first.
    ahead = (promise > promise[:, None]) | ((promise == promise[:, None]) & is_lower)
    kept = (ahead.sum(1) < length) & raises
    return decision._replace(
        observation=seen._replace(legal_action_mask=jnp.concatenate([kept, calls]))
    )


def pulled(decision: Decision, liked: Array, value: Array, pull: float) -> Array:
    """Returns value + pull · stake · log π [A]. The stake is what NI's own call of liar decides."""
    stake = jnp.abs(decision.payoffs.liar_right[0] - decision.payoffs.wrong[0])
    return value + pull * stake * jnp.log(liked + SAFETY)
