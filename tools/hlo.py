"""Counts a program's kernel launches and dynamic loops, from the text of its optimised HLO."""

import functools
import re
from typing import NamedTuple

# These instructions launch no kernel, because they only refer to existing data.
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
    """The counts for one execution of a program.

    Attributes:
        launches: The number of kernel launches and copies. A loop is counted for its maximum
            number of iterations, or for one iteration if it has no stated bound, like the loop over
            a game's turns. A conditional is counted for its longest branch.
        dynamic_loops: The number of loops whose trip count is unknown at compile time. Each of
            their iterations must synchronise with the host.
    """

    launches: int
    dynamic_loops: int


def count(text: str) -> Counts:
    computations = _COMPUTATION.findall(text)
    bodies = {name: _INSTRUCTION.findall(body) for _, name, body in computations}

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
        if trips := _TRIPS.search(details):  # With a known trip count, the condition never runs.
            return int(trips[1]) * launches(re.findall(r"body=%([\w.-]+)", details)[0])
        passes = _PASSES.search(details)
        return (int(passes[1]) if passes else 1) * sum(inside)

    instructions = [instruction for body in bodies.values() for instruction in body]
    return Counts(
        launches(next(name for is_entry, name, _ in computations if is_entry)),
        sum(kind == "while" and not _TRIPS.search(rest) for kind, rest in instructions),
    )
