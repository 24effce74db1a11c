"""Compiling all that a game with a person will need, while that person reads and types."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures

from experiments.dice.table import hints
from experiments.output import terminal
from ni.agents.plain import PythonBot
from ni.play.seat import Seat

Step = Callable[[], object]


@contextlib.contextmanager
def in_background(steps: Sequence[Step]) -> Iterator[Callable[[], None]]:
    """Takes `steps` in turn, and yields a function that waits for them with a progress bar.

    A step's failure is dropped: the game will meet it again where it matters.
    """
    pool = futures.ThreadPoolExecutor(1)
    started = [pool.submit(step) for step in steps]

    def wait() -> None:
        if left := [step for step in started if not step.done()]:
            with terminal.progress_bar(
                "getting ready", len(steps), len(steps) - len(left)
            ) as advance:
                for _ in futures.as_completed(left):
                    advance(1)

    terminal.say("Getting ready, which can take half a minute the first time. Go ahead and type.")
    try:
        yield wait
    finally:
        pool.shutdown(cancel_futures=True)


def of_seat(seat: Seat, advises: bool) -> list[Step]:
    """Returns the steps of a made-up round, for a copy of `seat`."""
    seat, rules = copy.copy(seat), seat.rules
    hands = [[1] * dice for dice in rules.dice]
    bid = "1x2" if rules.wild == "ones" else "1x1"
    think: Step = seat.decide
    if isinstance(seat.agent, PythonBot):  # It may keep state, so it sees only real turns.
        think = seat.decision
    elif advises:
        think = functools.partial(hints.advice_of, seat, [""] * rules.players)
    following = (seat.seat + 1) % rules.players
    return [
        lambda: seat.start_round(rules.dice, hands[seat.seat], seat.seat),
        think,
        lambda: seat.observe(seat.seat, bid),
        lambda: seat.observe(following, "liar"),
        lambda: seat.showdown(hands),
    ]
