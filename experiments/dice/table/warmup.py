"""Warm-up for a game with a person: compiles programs on two threads before they are needed."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures

from experiments.dice.table import hints
from experiments.output import terminal
from ni.agents.plain import PythonBot
from ni.play.seat import Seat

Task = Callable[[], object]


@contextlib.contextmanager
def in_background(tasks: Sequence[Task], later: Sequence[Task] = ()) -> Iterator[Task]:
    """Runs `tasks` and then `later` on threads, and yields a function that waits for `tasks`.

    An exception in a task is ignored. If it matters, the real game will raise it again.
    """
    pool = futures.ThreadPoolExecutor(2)
    started = [pool.submit(task) for task in (*tasks, *later)][: len(tasks)]

    def wait() -> None:
        if not all(task.done() for task in started):
            with terminal.progress_bar("getting ready", None):
                futures.wait(started)

    try:
        yield wait
    finally:
        pool.shutdown(cancel_futures=True)


def compile_belief_updates(seat: Seat, hears_counts: bool = False) -> None:
    """Compiles the belief updates of `seat`, by playing a dummy round on a copy of it."""
    seat, rules = _opening(seat), seat.rules
    seat.observe(seat.seat, "1x2" if rules.wild == "ones" else "1x1")
    seat.observe((seat.seat + 1) % rules.players, "liar")
    if hears_counts:
        copy.copy(seat).announce(rules.players)
    seat.showdown([[1]] * rules.players)


def compile_decision(seat: Seat) -> None:
    if not isinstance(seat.agent, PythonBot):  # A bot may keep state, so it gets no warm-up.
        _opening(seat).decide()


def compile_advice(seat: Seat) -> None:
    if not isinstance(seat.agent, PythonBot):
        hints.advice_of(_opening(seat), [""] * seat.rules.players)


def _opening(seat: Seat) -> Seat:
    """Returns a copy of `seat` that opens a round of one die each, the cheapest decision."""
    seat = copy.copy(seat)
    seat.start_round([1] * seat.rules.players, [1], seat.seat, palifico=False)
    return seat
