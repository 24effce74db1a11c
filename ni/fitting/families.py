"""The families that have fitted principles or a policy in them, and a label for each principle."""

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

FITTED_SHARE = 0.8  # The prior on a policy or a `dice_fit` run. The default family has the rest.
BLIND_SHARE = 0.04  # The prior on a policy's `BlindBidder`, out of that rest.
LEARNED = "as in earlier games"


@functools.cache
def default() -> Family:
    """Returns the shipped fit, with the hand-written principles that earned a place in it."""
    return _of(saved.shipped())


def before_default(given: Fit | PolicyAgent) -> Family:
    """Returns a run's principles or a policy, and the default family for when they do not fit."""
    behind, rest = default(), 1 - FITTED_SHARE
    if isinstance(given, Fit):
        parts = [(FITTED_SHARE, _of(given)), (rest, behind)]
    else:
        blind = Family((BlindBidder(),), np.ones(1, np.float32))
        parts = [
            (FITTED_SHARE, _of_policy(given)),
            (rest - BLIND_SHARE, behind),
            (BLIND_SHARE, blind),
        ]
    return Family(
        tuple(one for _, part in parts for one in part.principles),
        jnp.concatenate([share * jnp.asarray(part.prior) for share, part in parts]),
    )


def _of_policy(policy: PolicyAgent) -> Family:
    """An ensemble's mean describes a stranger best, and each member describes itself."""
    members = policy.members if isinstance(policy, Ensemble) else ()
    prior = np.array([len(members) or 1, *[1] * len(members)], np.float32)
    return Family((policy, *members), prior / prior.sum())


def _of(fit: Fit) -> Family:
    kept = np.array(fit.hand_written, int)
    join = jnp.concatenate if isinstance(fit.prior, jax.Array) else np.concatenate
    prior = join([fit.prior, fit.wide_prior[kept]])
    return Family((*fit.principles(), *(WIDE[n] for n in kept)), prior / prior.sum())


def styles(principles: Iterable[AnyPrinciple | BlindBidder]) -> list[str]:
    """Returns a label for each principle, and no two alike."""
    words = list(map(_style, principles))
    return [
        f"{one}, kind {words[: n + 1].count(one)}" if words.count(one) > 1 else one
        for n, one in enumerate(words)
    ]


def _style(principle: AnyPrinciple | BlindBidder) -> str:
    """Returns a few words on how a principle bids."""
    if isinstance(principle, PolicyAgent):
        if isinstance(principle, Clones):
            return f"{LEARNED}, by a network"
        if isinstance(principle, Member):
            return f"like network {principle.number + 1}"
        return f"like {type(principle).__name__}"
    if isinstance(principle, BlindBidder):
        return "bids without regard to its hand"
    if isinstance(principle, Fitted):
        return principle.style
    if isinstance(principle, Weigher):
        if principle.temperature >= 1:
            return "random"
        return "reads bids, weighs risks" if principle.reads else "weighs risks"
    if isinstance(principle, Habit):
        reading = ", reads bids" if principle.reads else ""
        return f"{HABITS.get(principle, 'a habit')}{reading}, calls under {principle.threshold:.0%}"
    if isinstance(principle, Reckoner):
        return "counts, trusting bids" if principle.credit else "counts expected dice"
    return getattr(principle, "__name__", type(principle).__name__)
