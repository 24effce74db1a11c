"""What a compiled program asks of a GPU, counted from the text of its optimised HLO."""

import functools
import re
from typing import NamedTuple

# These only name data that is already there.
_FREE = {
    "after-all",
    "bitcast",
    "constant",
    "get-tuple-element",
    "opt-barrier",
    "parameter",
    "tuple",
}
_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r" = .*? ([a-z][a-z-]*)\((.*)")
_CALLED = re.compile(r"(?:body|condition|to_apply|_computation)=%([\w.-]+)")
_BRANCHES = re.compile(r"branch_computations=\{(.*?)\}")
_TRIPS = re.compile(r'known_trip_count":\{"n":"(\d+)"')
_PASSES = re.compile(r'at_most_(\d+)_passes\)*/while"')  # See `blocks.loop_bound`.


class Counts(NamedTuple):
    """One pass through a program.

    Attributes:
        launches: Kernels and copies. A loop counts the most passes that it can make, and a choice
            its longest branch. A loop with no stated bound, such as that over a game's turns,
            counts one pass.
        dynamic_loops: Loops of unknown length, in which every pass waits for the host.
    """

    launches: int
    dynamic_loops: int


def count(text: str) -> Counts:
    found = _COMPUTATION.findall(text)
    bodies = {name: _INSTRUCTION.findall(body) for _, name, body in found}

    @functools.cache
    def launches(name: str) -> int:
        return sum(launches_of(kind, details) for kind, details in bodies[name])

    def launches_of(kind: str, details: str) -> int:
        if kind not in ("while", "conditional", "call"):
            return kind not in _FREE and not kind.endswith("-done")
        branches = re.findall(r"%([\w.-]+)", "".join(_BRANCHES.findall(details)))
        inside = [launches(name) for name in (*_CALLED.findall(details), *branches)]
        if kind == "conditional":
            return max(inside)
        if trips := _TRIPS.search(details):  # Its condition is never run.
            return int(trips[1]) * launches(re.findall(r"body=%([\w.-]+)", details)[0])
        passes = _PASSES.search(details)
        return (int(passes[1]) if passes else 1) * sum(inside)

    instructions = [one for body in bodies.values() for one in body]
    return Counts(
        launches(next(name for is_entry, name, _ in found if is_entry)),
        sum(kind == "while" and not _TRIPS.search(rest) for kind, rest in instructions),
    )
