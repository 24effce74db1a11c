"""The limit on the memory that a computation may use."""

import os

DEFAULT_GIGABYTES = 8.0


def available(gigabytes: float) -> float:
    """Returns `gigabytes`, or the machine's memory if that is less."""
    if not hasattr(os, "sysconf"):
        return gigabytes
    return min(gigabytes, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9)
