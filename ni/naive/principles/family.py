"""The `Family` class, which is a set of principles with a prior, and the hand-written families."""

from typing import Any, NamedTuple

import jax
import numpy as np

from ni.naive.principles.written import Habit, Principle, Reckoner, Weigher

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
    "makes safe, honest bids": Habit(caution=8, honesty=1.5, step=0.7),
    "bids its best face": Habit(honesty=3, step=0.65),
    "sometimes bluffs": Habit(honesty=1, caution=1, step=0.65),
    "makes the lowest raise": Habit(step=0.1),
    "makes any small raise": Habit(step=0.7),
    "bids one more of the same face": Habit(step=0.1, loyalty=100),
    "bids as high as its hand supports": Habit(caution=20, boldness=11, honesty=1),
    "bids the expected count": Habit(aim=1.5, honesty=0.3),
}

HABITS = {
    habit._replace(threshold=threshold): name
    for name, habit in _RAISING.items()
    for threshold in (0.2, 0.35, 0.5)
} | {habit._replace(reads=True, firmness=2): name for name, habit in list(_RAISING.items())[:3]}

_RECKONERS = [
    Reckoner(credit, escapes=escapes) for credit in (0, 0.5, 1) for escapes in (False, True)
]

FAMILIES: dict[str, tuple[Principle, ...]] = {
    "wide": (*_WEIGHERS, *HABITS, *_RECKONERS),
    "soft": (SOFT,),
    "sharp": (SHARP,),
    "reader": (READER,),
}


WIDE = FAMILIES["wide"]


class Family(NamedTuple):
    """The K principles that an opponent might follow, and their `prior` [K], or None if uniform."""

    principles: tuple[Any, ...]
    prior: np.ndarray | jax.Array | None = None
