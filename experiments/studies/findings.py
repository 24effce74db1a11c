"""The input of a study (`Setup`), its output (`Findings`), and the tests that give a verdict."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from experiments.output import stats, terminal
from experiments.runs.folder import Run
from experiments.runs.stored import Result
from ni.play.names import parse

T = TypeVar("T")


class Setup(NamedTuple):
    """The run and the flags that the `study` command passes to a study."""

    run: Run
    devices: int
    quick: bool
    size: int | None
    ni_principles: str

    @property
    def dice(self) -> int:
        """The number of dice that each player starts a game with."""
        return 2 if self.quick else 5

    def with_principles(self, agent: str) -> str:
        """Returns the agent's name, adding `ni_principles` if it is an NI without `principles`."""
        spec = parse(agent)
        needs_principles = spec.built_in == "ni" and not spec.has("principles")
        return (
            spec.with_option("principles", self.ni_principles).text if needs_principles else agent
        )

    def sample_size(self, full: int, quick: int) -> int:
        """Returns the number of games or seeds for each arm: --size, or else `full` or `quick`."""
        return self.size or (quick if self.quick else full)

    def subset_if_quick(self, cases: Sequence[T], quick: int = 1) -> Sequence[T]:
        """Returns all the cases, or only the first `quick` of them under --quick."""
        return cases[:quick] if self.quick else cases


class Verdict(NamedTuple):
    claim: str
    verdict: str  # holds, fails or unclear
    evidence: str


class Findings(NamedTuple):
    tables: list[terminal.Table]
    verdicts: list[Verdict]
    data: Result


def paired_difference(better: np.ndarray, worse: np.ndarray) -> tuple[str, list[float]]:
    """Returns the mean paired difference as text in percentage points, and its 95% interval."""
    difference = better.astype(float) - worse
    low, high = stats.mean_interval(difference, (-1, 1))
    return f"{100 * difference.mean():+.1f} ({100 * low:+.1f} to {100 * high:+.1f})", [low, high]


def paired_verdict(claim: str, better: np.ndarray, worse: np.ndarray) -> Verdict:
    """Returns the verdict on a claim that `better` exceeds `worse`, from paired samples.

    The claim holds if the 95% confidence interval of the mean difference is above 0, and fails if
    the interval is below 0. Otherwise it is unclear.
    """
    text, (low, high) = paired_difference(better, worse)
    return Verdict(
        claim, "holds" if low > 0 else "fails" if high < 0 else "unclear", f"{text} points"
    )


def bool_verdict(claim: str, holds: bool, evidence: str) -> Verdict:
    return Verdict(claim, "holds" if holds else "fails", evidence)
