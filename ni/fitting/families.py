"""Builds the families that contain fitted principles or a policy, and labels each principle.

A *family* is the set of principles that NI considers for each opponent, with a prior. A model that
the user gives may not describe the real opponents. So `with_default_fallback` keeps the default
family as a fallback, and Bayes' rule moves the posterior there if the given model predicts badly.
The priors are:

- For a `dice_fit` run: 80% on its principles, and 20% on the default family.
- For a policy: 80% on the policy, 16% on the default family, and 4% on a `BlindBidder`, which tests
  whether the opponent's raises depend on its hand as the policy's do.

`ni.search.agent` has the thresholds on the posterior at which NI searches with a policy.
"""

import functools
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

from ni.agents.base import PolicyAgent
from ni.agents.ensemble import Ensemble, Member
from ni.fitting import saved
from ni.fitting.fitted import Fitted
from ni.fitting.saved import Fit
from ni.naive.principles.family import HABITS, WIDE, Family
from ni.naive.principles.written import Habit, Reckoner, Weigher
from ni.search.blind import BlindBidder
from ni.search.policies import AnyPrinciple
from ni.selfplay.clones import Clones

# The prior on the given policy or `dice_fit` run. It is above the search's `UNPROVEN_THRESHOLD`, so
# NI searches with a given policy from the first move, until the evidence is against that policy.
GIVEN_MODEL_PRIOR = 0.8
# The prior on a policy's `BlindBidder`. It is taken out of the default family's share.
BLIND_PRIOR = 0.04
LEARNED_LABEL = "the style learned from earlier games"
_INFERS = ", infers hands from bids"


@functools.cache
def default() -> Family:
    """Returns the default family: the shipped fit, and the hand-written principles it kept."""
    return _of(saved.shipped())


def with_default_fallback(model: Fit | PolicyAgent) -> Family:
    """Returns a family of a run's principles or a policy, with the default family as a fallback."""
    fallback, rest = default(), 1 - GIVEN_MODEL_PRIOR
    if isinstance(model, Fit):
        parts = [(GIVEN_MODEL_PRIOR, _of(model)), (rest, fallback)]
    else:
        blind = Family((BlindBidder(),), np.ones(1, np.float32))
        parts = [
            (GIVEN_MODEL_PRIOR, _of_policy(model)),
            (rest - BLIND_PRIOR, fallback),
            (BLIND_PRIOR, blind),
        ]
    return Family(
        tuple(principle for _, part in parts for principle in part.principles),
        jnp.concatenate([weight * jnp.asarray(part.prior) for weight, part in parts]),
    )


def _of_policy(policy: PolicyAgent) -> Family:
    """Returns the family of one policy.

    For an ensemble, half of the prior goes to the mean policy, which best describes an unknown
    player. The members share the other half, as each member best describes itself.
    """
    members = policy.members if isinstance(policy, Ensemble) else ()
    prior = np.array([len(members) or 1, *[1] * len(members)], np.float32)
    return Family((policy, *members), prior / prior.sum())


def _of(fit: Fit) -> Family:
    hand_written = np.array(fit.hand_written, int)
    join = jnp.concatenate if isinstance(fit.prior, jax.Array) else np.concatenate
    prior = join([fit.prior, fit.wide_prior[hand_written]])
    return Family((*fit.principles(), *(WIDE[n] for n in hand_written)), prior / prior.sum())


def styles(principles: Iterable[AnyPrinciple | BlindBidder]) -> list[str]:
    """Returns a unique label for each principle."""
    labels = list(map(_style, principles))
    return [
        f"{label}, variant {labels[: n + 1].count(label)}" if labels.count(label) > 1 else label
        for n, label in enumerate(labels)
    ]


def _style(principle: AnyPrinciple | BlindBidder) -> str:
    """Returns a few words on how a principle bids."""
    if isinstance(principle, PolicyAgent):
        if isinstance(principle, Clones):
            return f"{LEARNED_LABEL}, modelled by a network"
        if isinstance(principle, Member):
            return f"plays like network {principle.number + 1}"
        return f"plays like {type(principle).__name__}"
    if isinstance(principle, BlindBidder):
        return "bids without regard to its hand"
    if isinstance(principle, Fitted):
        return principle.style
    if isinstance(principle, Weigher):
        if principle.temperature >= 1:
            return "random"
        return f"takes the least risky move{_INFERS if principle.reads else ''}"
    if isinstance(principle, Habit):
        habit = HABITS.get(principle, "raises by fixed preferences")
        calls = f"calls liar on bids that are less than {principle.threshold:.0%} likely"
        return f"{habit}{_INFERS if principle.reads else ''}, {calls}"
    if isinstance(principle, Reckoner):
        return f"bids by the expected count{_INFERS if principle.credit else ''}"
    return getattr(principle, "__name__", type(principle).__name__)
