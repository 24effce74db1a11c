"""The built-in response principles: the default family, and the single ones that have names."""

from ni.naive.principles import Habit, Principle, Weigher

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

_RAISING = (
    Habit(caution=8, honesty=1.5, step=0.7),  # safe and honest
    Habit(honesty=3, step=0.65),  # its best face
    Habit(honesty=1, caution=1, step=0.65),  # leans to its hand, and bluffs
    Habit(step=0.1),  # the next bid up
    Habit(step=0.7),  # any small raise
    Habit(step=0.1, loyalty=100),  # one more of the same
    Habit(caution=8, boldness=4, honesty=1),  # jumps as far as its hand allows
    Habit(aim=1.5, honesty=0.3),  # jumps to the average
)

_HABITS = (
    *(habit._replace(threshold=at) for habit in _RAISING for at in (0.2, 0.35, 0.5)),
    *(habit._replace(reads=True, firmness=2) for habit in _RAISING[:3]),
)

FAMILIES: dict[str, tuple[Principle, ...]] = {
    "wide": (*_WEIGHERS, *_HABITS),
    "soft": (SOFT,),
    "sharp": (SHARP,),
    "reader": (READER,),
}
