"""Measures the throughput, compile time and peak memory of workloads."""

import contextlib
import os
import re
import statistics
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

# A workload takes a seed, runs to the end, and returns how many units (such as games) it completed.
Workload = Callable[[int], float]
Timing = dict[str, float | None]
CAN_PIN_TO_ONE_CORE = hasattr(os, "sched_setaffinity")


def measure(
    implementations: Sequence[Callable[[], Workload]],
    repeats: int,
    seconds: float,
    seed: int,
    on_one_core: Collection[int] = (),
) -> list[Timing]:
    """Returns each implementation's units per second, compile time and peak memory.

    An implementation is given as a function that prepares its workload. Each is timed `repeats`
    times, for at least `seconds` each time. They take turns, so that a slow period on the machine
    affects all of them. Those whose indices are in `on_one_core` are pinned to one core.
    """
    timers = [_Timer(prepare, seed) for prepare in implementations]
    for _ in range(repeats):
        for index, timer in enumerate(timers):
            with _one_core() if index in on_one_core else contextlib.nullcontext():
                timer.time_for(seconds)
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
    def __init__(self, prepare: Callable[[], Workload], seed: int):
        """Makes a warm-up call, which compiles the workload and measures its peak memory."""
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # This resets Linux's record of the peak.
        began, resident = time.perf_counter(), _megabytes("VmRSS")
        self.work, self.seed = prepare(), seed
        self.work(seed)
        self.first_call, peak = time.perf_counter() - began, _megabytes("VmHWM")
        self.peak = None if peak is None or resident is None else peak - resident
        self.rates, self.calls = list[float](), list[float]()

    def time_for(self, seconds: float) -> None:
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
            "compile_seconds": max(self.first_call - statistics.median(self.calls), 0),
            "peak_megabytes": self.peak,
        }


def _megabytes(field: str) -> float | None:
    with contextlib.suppress(OSError):
        if match := re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return int(match[1]) / 1000
    return None
