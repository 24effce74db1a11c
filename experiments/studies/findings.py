"""What a study is given, and what it gives back."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from experiments.output import stats, terminal
from experiments.runs.folder import Run
from experiments.runs.stored import Result
from ni.play.names import parse

T = TypeVar("T")


class Setup(NamedTuple):
    run: Run
    devices: int
    quick: bool
    size: int | None
    ni_principles: str

    @property
    def dice(self) -> int:
        """Each player's, at the start of a game."""
        return 2 if self.quick else 5

    def named(self, agent: str) -> str:
        """Gives the study's principles to an NI that names none."""
        spec = parse(agent)
        is_open = spec.built_in == "ni" and not spec.has("principles")
        return spec.with_option("principles", self.ni_principles).text if is_open else agent

    def sized(self, full: int, quick: int) -> int:
        """Returns the games or seeds of each arm."""
        return self.size or (quick if self.quick else full)

    def some(self, cases: Sequence[T], quick: int = 1) -> Sequence[T]:
        return cases[:quick] if self.quick else cases


class Verdict(NamedTuple):
    claim: str
    verdict: str  # holds, fails or unclear
    evidence: str


class Findings(NamedTuple):
    tables: list[terminal.Table]
    verdicts: list[Verdict]
    data: Result


def gain(better: np.ndarray, worse: np.ndarray) -> tuple[str, list[float]]:
    """Returns the mean of paired differences as text, in points, and its interval."""
    difference = better.astype(float) - worse
    low, high = stats.mean_interval(difference, (-1, 1))
    return f"{100 * difference.mean():+.1f} ({100 * low:+.1f} to {100 * high:+.1f})", [low, high]


def beats(claim: str, better: np.ndarray, worse: np.ndarray) -> Verdict:
    """The claim holds if the interval of the paired difference lies above 0, and fails if below."""
    text, (low, high) = gain(better, worse)
    return Verdict(
        claim, "holds" if low > 0 else "fails" if high < 0 else "unclear", f"{text} points"
    )


def checked(claim: str, true: bool, evidence: str) -> Verdict:
    return Verdict(claim, "holds" if true else "fails", evidence)
