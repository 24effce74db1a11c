"""The families that have fitted principles or a policy in them, and a label for each principle."""

import functools
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

from ni.agents.base import PolicyAgent
from ni.fitting import saved
from ni.fitting.fitted import Fitted
from ni.fitting.saved import Fit
from ni.naive.principles.family import HABITS, WIDE, Family
from ni.naive.principles.written import Habit, Reckoner, Weigher
from ni.search.policies import AnyPrinciple
from ni.selfplay.clones import Clones

FITTED_SHARE = 0.8  # The prior on a policy or a `dice_fit` run. The default family has the rest.
LEARNED = "as in earlier games"


@functools.cache
def default() -> Family:
    """Returns the shipped fit, with the hand-written principles that earned a place in it."""
    return _of(saved.shipped())


def before_default(given: Fit | PolicyAgent) -> Family:
    """Returns a run's principles or a policy, and the default family for when they do not fit."""
    own = _of(given) if isinstance(given, Fit) else Family((given,), np.ones(1, np.float32))
    behind = default()
    assert own.prior is not None and behind.prior is not None
    prior = [FITTED_SHARE * own.prior, (1 - FITTED_SHARE) * behind.prior]
    return Family((*own.principles, *behind.principles), jnp.concatenate(prior))


def _of(fit: Fit) -> Family:
    kept = np.array(fit.hand_written, int)
    join = jnp.concatenate if isinstance(fit.prior, jax.Array) else np.concatenate
    prior = join([fit.prior, fit.wide_prior[kept]])
    return Family((*fit.principles(), *(WIDE[n] for n in kept)), prior / prior.sum())


def styles(principles: Iterable[AnyPrinciple]) -> list[str]:
    """Returns a label for each principle, and no two alike."""
    words = list(map(_style, principles))
    return [
        f"{one}, kind {words[: n + 1].count(one)}" if words.count(one) > 1 else one
        for n, one in enumerate(words)
    ]


def _style(principle: AnyPrinciple) -> str:
    """Returns a few words on how a principle bids."""
    if isinstance(principle, PolicyAgent):
        if isinstance(principle, Clones):
            return f"{LEARNED}, by a network"
        return f"like {type(principle).__name__}"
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
