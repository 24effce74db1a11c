"""Timing a piece of work."""

import contextlib
import os
import re
import statistics
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

# Takes a seed, does the work to the end, and returns how many units it really did.
Work = Callable[[int], float]
Timing = dict[str, float | None]
CAN_HOLD_TO_ONE_CORE = hasattr(os, "sched_setaffinity")


def measure(
    sides: Sequence[Callable[[], Work]],
    repeats: int,
    seconds: float,
    seed: int,
    on_one_core: Collection[int] = (),
) -> list[Timing]:
    """Returns each side's units a second, in `repeats` spells of `seconds`.

    The sides take turns, so that a slow minute on the machine falls on all of them. Some, by their
    places, may be held `on_one_core`.
    """
    timers = [_Timer(prepare, seed) for prepare in sides]
    for _ in range(repeats):
        for place, timer in enumerate(timers):
            with _one_core() if place in on_one_core else contextlib.nullcontext():
                timer.spell(seconds)
    return [timer.result() for timer in timers]


@contextlib.contextmanager
def _one_core() -> Iterator[None]:
    def allow(cores: set[int]) -> None:
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)

    allowed = os.sched_getaffinity(0)
    allow({min(allowed)})
    try:
        yield
    finally:
        allow(allowed)


class _Timer:
    def __init__(self, prepare: Callable[[], Work], seed: int):
        """Makes one call, which compiles and shows the memory that the work needs."""
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the peak so far.
        began, held = time.perf_counter(), _megabytes("VmRSS")
        self.work, self.seed = prepare(), seed
        self.work(seed)
        self.first, peak = time.perf_counter() - began, _megabytes("VmHWM")
        self.peak = None if peak is None or held is None else peak - held
        self.rates, self.calls = list[float](), list[float]()

    def spell(self, seconds: float) -> None:
        units = spent = 0.0
        while not spent or spent < seconds:
            began = time.perf_counter()
            units += self.work((self.seed + len(self.calls) + 1) % 2**31)
            self.calls.append(time.perf_counter() - began)
            spent += self.calls[-1]
        self.rates.append(units / spent)

    def result(self) -> Timing:
        return {
            "median": statistics.median(self.rates),
            "low": min(self.rates),
            "high": max(self.rates),
            "compile_seconds": max(self.first - statistics.median(self.calls), 0),
            "peak_megabytes": self.peak,
        }


def _megabytes(field: str) -> float | None:
    with contextlib.suppress(OSError):
        if found := re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return int(found[1]) / 1000
    return None
