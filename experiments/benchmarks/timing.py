"""Timing a piece of work."""

import contextlib
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Takes a seed, does the work to the end, and returns how many units it really did.
Work = Callable[[int], float]


def measure(prepare: Callable[[], Work], repeats: int, seconds: float, seed: int) -> dict[str, Any]:
    """Returns units a second in `repeats` spells of `seconds`, after one call to compile."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the peak so far.
    began, held = time.perf_counter(), _megabytes("VmRSS")
    work = prepare()
    work(seed)
    first, rates, calls = time.perf_counter() - began, [], list[float]()
    for _ in range(repeats):
        units = spent = 0.0
        while not spent or spent < seconds:
            began = time.perf_counter()
            units += work((seed + len(calls) + 1) % 2**31)
            calls.append(time.perf_counter() - began)
            spent += calls[-1]
        rates.append(units / spent)
    peak = _megabytes("VmHWM")
    return {
        "median": statistics.median(rates),
        "low": min(rates),
        "high": max(rates),
        "compile_seconds": max(first - statistics.median(calls), 0),
        "peak_megabytes": None if peak is None or held is None else peak - held,
    }


def _megabytes(field: str) -> float | None:
    with contextlib.suppress(OSError):
        if found := re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return int(found[1]) / 1000
    return None
