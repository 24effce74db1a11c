"""Uses NI's own policy to guide a search in which rollouts are too expensive to try every raise.

A wide search exploits errors in the opponent model: it finds unusual bids to which the model
responds badly. A real opponent seldom makes the same errors. So only the raises that NI's policy
ranks highest are simulated.

For the same reason, the final choice is regularised toward that policy, by a variant of piKL (Jacob
et al., 2022). NI does not sample from the KL-regularised policy. It takes that policy's most
probable move, and scales the regularisation by the reward at stake.
"""

import jax.numpy as jnp
from jax import Array

from ni.game.rules import Rules
from ni.naive.belief import bid_chances
from ni.naive.decision import Decision

DEFAULT_CANDIDATES, DEFAULT_PULL = 8, 0.01  # The defaults of NI's options `candidates` and `pull`.
# The ranking bonus of a small raise that is certainly true. `regularised` also adds it to the
# policy π, to keep log π finite.
SAFE_RAISE_BONUS = 1e-3


def keep_top_raises(rules: Rules, decision: Decision, own_policy: Array, length: int) -> Decision:
    """Returns the decision with only the best `length` raises left legal.

    Raises are ranked by their probability under NI's `own_policy` [A], plus a small bonus for being
    likely to be true. If the policy favours only a few raises, the bonus fills the rest of the list
    with the safest small raises.
    """
    observation, own_policy = decision.observation, own_policy[: rules.num_bids]
    true_chance = bid_chances(rules, decision.belief, observation).true
    raises, calls = jnp.split(observation.legal_action_mask, [rules.num_bids])
    is_small = jnp.cumsum(raises) <= rules.faces + 2
    score = jnp.where(
        raises, own_policy + SAFE_RAISE_BONUS * true_chance * jnp.where(is_small, 1, 0.01), -1
    )
    is_lower = jnp.tri(rules.num_bids, k=-1, dtype=bool)  # A tie goes to the lower bid.
    ranks_higher = (score > score[:, None]) | ((score == score[:, None]) & is_lower)
    is_shortlisted = (ranks_higher.sum(1) < length) & raises
    return decision._replace(
        observation=observation._replace(legal_action_mask=jnp.concatenate([is_shortlisted, calls]))
    )


def regularised(decision: Decision, own_policy: Array, value: Array, pull: float) -> Array:
    """Returns the regularised values [A]: value + pull · stake · log π, where π is `own_policy`.

    The stake is the difference in NI's reward between a right and a wrong call of liar by NI.
    """
    stake = jnp.abs(decision.payoffs.liar_right[0] - decision.payoffs.wrong[0])
    return value + pull * stake * jnp.log(own_policy + SAFE_RAISE_BONUS)
