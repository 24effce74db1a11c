"""The families of response principles: the hand-written `wide`, and those that were fitted."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bluffbox_common import formats
from bluffbox_common.errors import InputError
from ni.agents.base import PolicyAgent
from ni.game.options import FAMILY_NAMES
from ni.naive.principles import policies, saved
from ni.naive.principles.fitted import Fitted
from ni.naive.principles.policies import AnyPrinciple
from ni.naive.principles.saved import Fit
from ni.naive.principles.written import Habit, Principle, Reckoner, Weigher
from ni.selfplay.clones import Clones

SOFT = Weigher()
SHARP = Weigher(temperature=0.02, fussiness=2.5)
READER = SHARP._replace(reads=True)

_WEIGHERS = (
    SHARP,
    READER,
    *(
        weigher._replace(reads=reads)
        for reads in (False, True)
        for weigher in (
            Weigher(temperature=0.05, fussiness=0.7),
            Weigher(temperature=0.1, step=0.8, eagerness=1.0),
        )
    ),
    Weigher(temperature=100.0),  # Close to uniform.
)

_RAISING = {
    "safe and honest": Habit(caution=8, honesty=1.5, step=0.7),
    "bids its best face": Habit(honesty=3, step=0.65),
    "bluffs at times": Habit(honesty=1, caution=1, step=0.65),
    "next bid up": Habit(step=0.1),
    "any small raise": Habit(step=0.7),
    "one more of the same": Habit(step=0.1, loyalty=100),
    "jumps with its hand": Habit(caution=20, boldness=11, honesty=1),
    "jumps to the average": Habit(aim=1.5, honesty=0.3),
}

_HABITS = {
    habit._replace(threshold=at): name
    for name, habit in _RAISING.items()
    for at in (0.2, 0.35, 0.5)
} | {habit._replace(reads=True, firmness=2): name for name, habit in list(_RAISING.items())[:3]}

_RECKONERS = [
    Reckoner(credit, escapes=escapes) for credit in (0, 0.5, 1) for escapes in (False, True)
]

FAMILIES: dict[str, tuple[Principle, ...]] = {
    "wide": (*_WEIGHERS, *_HABITS, *_RECKONERS),
    "soft": (SOFT,),
    "sharp": (SHARP,),
    "reader": (READER,),
}


WIDE = FAMILIES["wide"]
FITTED_SHARE = 0.8  # The prior on a policy or a `dice_fit` run. The default family has the rest.
LEARNED = "as in earlier games"


class Family(NamedTuple):
    """Some principles, and the chance [K] of each for a new opponent, unless all are equal."""

    principles: tuple[AnyPrinciple, ...]
    prior: saved.Numbers | None = None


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


def opened(name: str) -> Fit | PolicyAgent:
    """Opens the principles of a `dice_fit` run, or the policy that has that name."""
    path = Path(name).expanduser()
    policy_files = [one.file for one in formats.IN_RUNS if one != formats.PRINCIPLES]
    if (path / formats.PRINCIPLES.file).exists() or (
        path.is_file() and path.name not in policy_files
    ):
        return saved.load(path)
    try:
        found = policies.as_principle(name)
    except InputError as error:
        families = ", ".join(FAMILY_NAMES)
        raise InputError(
            f"principles must be a policy, a dice_fit run or one of {families}: {error}"
        ) from error
    assert isinstance(found, PolicyAgent)
    return found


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
        return (
            f"{_HABITS.get(principle, 'a habit')}{reading}, calls under {principle.threshold:.0%}"
        )
    if isinstance(principle, Reckoner):
        return "counts, trusting bids" if principle.credit else "counts expected dice"
    return getattr(principle, "__name__", type(principle).__name__)
