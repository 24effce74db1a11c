"""The exploitability of an agent that states no probabilities, from samples of its moves.

A best response to the sampled frequencies also exploits their noise, so it wins too much. A
response that is chosen on one half of the samples and valued on the other wins what it would
against the agent itself, which is at most what the true best response does.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ni.core.rules import Rules
from ni.exact import tree
from ni.exact.strategy import Strategy, from_weights
from ni.exact.tree import Moves

Z = 1.96  # standard errors, on each side of a 95% interval


class Payoff(NamedTuple):
    mean: float
    stderr: float


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SampledStrategy(Strategy):
    """An agent's frequencies. Its `best_responses` are valued on samples that did not choose them.

    Attributes:
        halves: The frequencies in two independent halves of the samples.
        samples: The decisions behind each frequency of one half.
    """

    halves: tuple[Strategy, Strategy] = dataclasses.field(repr=False)
    samples: int

    @classmethod
    def of(
        cls, rules: Rules, first: Sequence[Moves], second: Sequence[Moves], samples: int
    ) -> Self:
        both = (Moves(*map(np.add, *seat)) for seat in zip(first, second, strict=True))
        halves = from_weights(rules, first), from_weights(rules, second)
        return cls(rules, from_weights(rules, both).policies, halves=halves, samples=samples)

    @functools.cached_property
    def best_responses(self) -> tuple[float, float]:
        return self._held_out[0].mean, self._held_out[1].mean

    @property
    def exploitability(self) -> float:
        """What those responses win on average, or 0 if they lose, as the best one cannot."""
        return max(super().exploitability, 0.0)

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        """95% bounds on the exploitability: from those responses, and from one that sees all."""
        low = _over_seats(self._held_out)
        high = _over_seats([self._valued(self, self, seat) for seat in (0, 1)])
        most = max(high.mean + Z * high.stderr, self.exploitability)
        return max(low.mean - Z * low.stderr, 0.0), min(most, 1.0)

    @functools.cached_property
    def _held_out(self) -> list[Payoff]:
        """Each half chooses in turn. The two results are not independent, so errors add up."""
        first, second = self.halves
        both_ways = [
            (self._valued(first, second, seat), self._valued(second, first, seat))
            for seat in (0, 1)
        ]
        return [Payoff(*seat) for seat in np.mean(both_ways, 1).tolist()]

    def _valued(self, chosen_on: Strategy, valued_on: Strategy, seat: int) -> Payoff:
        """Returns a response's payoff in `seat`, with its error by the delta method."""
        rules, agent = self.rules, valued_on.policies[1 - seat]
        response = _best_response(chosen_on, seat)
        moving, waiting = tree.reach(np, rules, seat, response)
        root, nodes, moves = tree.values(
            np, rules, 1 - seat, agent, waiting, moving * response.calls
        )
        reach = tree.reach(np, rules, 1 - seat, agent)[0]
        raise_gains = tree.to_children(np, rules, reach) * (
            moves.raises - tree.to_children(np, rules, nodes)
        )
        call_gains = reach * (moves.calls - nodes)
        variance = np.sum(agent.raises * raise_gains**2) + np.sum(agent.calls * call_gains**2)
        payoff = -float(root @ tree.hands(rules, 1 - seat)[1])
        return Payoff(payoff, math.sqrt(variance / self.samples))


def _best_response(strategy: Strategy, seat: int) -> Moves:
    """Returns its policy. Where moves tie, as after a bid that it has never seen, it calls."""
    rules, theirs = strategy.rules, strategy.policies[1 - seat]
    moving, waiting = tree.reach(np, rules, 1 - seat, theirs)
    _, best, moves = tree.values(np, rules, seat, None, waiting, moving * theirs.calls)
    legal = tree.legal(rules, seat)
    calls = legal.calls & (moves.calls >= best)
    calls &= np.cumsum(calls, 0) == 1
    raises = legal.raises & (moves.raises >= tree.to_children(np, rules, best))
    raises &= ~tree.to_children(np, rules, calls.any(0))
    return tree.normalise(np, rules, seat, Moves(1.0 * raises, 1.0 * calls))


def _over_seats(payoffs: Sequence[Payoff]) -> Payoff:
    opening, second = payoffs
    return Payoff((opening.mean + second.mean) / 2, math.hypot(opening.stderr, second.stderr) / 2)
