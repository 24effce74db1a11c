"""Solving rounds from the smallest up, each with both seats side by side.

A round's iterations fall into epochs, each half as long as all before it. The trees grow in the
first half of an epoch and settle in the second. At its end the books are rounded and certified.
"""

import concurrent.futures
import dataclasses
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bluffbox_common.memory import DEFAULT_GIGABYTES
from ni.core.rules import Rules
from ni.exact.options import GROWN_ITERATIONS, GROWN_TARGET
from ni.grown import book as books
from ni.grown import rounds
from ni.grown import tree as trees
from ni.grown.book import Book, Books
from ni.grown.duel import Duel
from ni.grown.learner import TENDING, Learner
from ni.grown.rounds import Dice
from ni.grown.strategy import GrownStrategy
from ni.grown.tree import Tree

FIRST_EPOCH = 100  # iterations
MOVES_PER_ITERATION = 130  # A tree may have so many, for each iteration up to its epoch's end.
FINE_TARGET = 0.005  # For less than this, the trees must hold more of the safe bids.
COPIES = 3  # The peak of memory is at most this many times the trees' own.


class Effort(NamedTuple):
    """A round is finished when it reaches any of these."""

    target: float = GROWN_TARGET
    iterations: int = GROWN_ITERATIONS
    gigabytes: float = DEFAULT_GIGABYTES


class Solved(NamedTuple):
    """The best books of a round so far.

    Attributes:
        books: Each seat's.
        curve: [epochs, 3] The iterations, and what each seat was then sure of. The round's payoffs
            are scaled to run from -1 to 1.
    """

    books: Books
    curve: np.ndarray


class GameState(NamedTuple):
    solved: tuple[Solved, ...]  # for each round
    number: np.ndarray  # [] of the round under way
    done: np.ndarray  # [] its iterations
    trees: tuple[Tree, ...]  # its trees, by seat


class GameSolver:
    def __init__(self, rules: Rules, wanted: Iterable[Dice], effort: Effort):
        self.rules, self.effort = rules, effort
        self.rounds = sorted(wanted, key=lambda dice: (sum(dice), dice))
        geometric = (TENDING * round(FIRST_EPOCH * 1.5**n / TENDING) for n in itertools.count())
        earlier = itertools.takewhile(lambda end: 1.2 * end < effort.iterations, geometric)
        self._epochs = list(itertools.pairwise([0, *earlier, effort.iterations]))
        self._learners: dict[int, list[Learner]] = {}

    def start(self) -> GameState:
        unsolved = Solved((books.empty(), books.empty()), np.zeros((0, 3)))
        tree = trees.empty(rounds.alone(self.rules, self.rounds[0], 0))
        return GameState((unsolved,) * len(self.rounds), np.array(0), np.array(0), (tree, tree))

    def finished(self, state: GameState) -> tuple[Solved, ...]:
        return state.solved[: int(state.number)]

    def is_finished(self, state: GameState) -> bool:
        return int(state.number) >= len(self.rounds)

    def strategy(self, state: GameState) -> GrownStrategy:
        found = {dice: one.books for dice, one in zip(self.rounds, state.solved, strict=True)}
        for dice, seat in itertools.product(found, (0, 1)):
            books.check(rounds.alone(self.rules, dice, seat), found[dice][seat])
        return GrownStrategy.certified(self.rules, found)

    def advance(self, state: GameState) -> GameState:
        """Runs a few iterations of the round under way. It changes the arrays of `state`."""
        number, done, learners = int(state.number), int(state.done), self._learners_of(state)
        begin, end = next(epoch for epoch in self._epochs if done < epoch[1])
        stop = min(done + 5 * TENDING, end)

        def work(learner: Learner, tree: Tree) -> tuple[Tree, tuple[Book, float] | None]:
            tree = tree if done else learner.gardener.planted()
            for now in range(done, stop, TENDING):
                if now:
                    tree = learner.tended(tree, now, _size(begin, end, now))
                learner.iterate(tree, now, min(now + TENDING, stop))
            return tree, learner.certified(tree, stop) if stop == end else None

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            grown, (opener, other) = zip(*pool.map(work, learners, state.trees), strict=True)
        state = state._replace(done=np.array(stop), trees=grown)
        if opener is None or other is None:
            return state

        best = _improved(state.solved[number], stop, opener, other)
        state = state._replace(solved=(*state.solved[:number], best, *state.solved[number + 1 :]))
        reached = -best.curve[-1, 1:].mean() <= self.effort.target
        if reached or stop == self.effort.iterations or any(map(Learner.is_full, learners, grown)):
            return self.start()._replace(solved=state.solved, number=np.array(number + 1))
        return state

    def _learners_of(self, state: GameState) -> list[Learner]:
        number = int(state.number)
        if number not in self._learners:
            values: dict[Dice, float] = {}
            for dice, solved in zip(self.rounds, self.finished(state), strict=False):
                payoffs = self._duel(dice, 0, values).stakes.payoffs
                _, opening, second = solved.curve[-1]
                ends = payoffs.min(), payoffs.max()
                values[dice] = float(np.interp((opening - second) / 2, (-1, 1), ends))
            duels = [_scaled(self._duel(self.rounds[number], seat, values)) for seat in (0, 1)]
            if state.done:  # The trees come from a checkpoint.
                for duel, tree in zip(duels, state.trees, strict=True):
                    trees.check(duel, tree)
            most_bytes = 1e9 * self.effort.gigabytes / (2 * COPIES)
            patient = self.effort.target < FINE_TARGET
            self._learners = {number: [Learner(duel, most_bytes, patient) for duel in duels]}
        return self._learners[number]

    def _duel(self, dice: Dice, seat: int, values: dict[Dice, float]) -> Duel:
        """Returns a round whose payoffs are the opener's `values` of later rounds, or guesses."""

        def later(dice: Dice, seat: int) -> float:
            value = values.get(dice, rounds.fair_value(self.rules, dice))
            return -value if seat else value

        return rounds.duel(self.rules, dice, seat, later)


def _size(begin: int, end: int, now: int) -> int:
    """Returns the moves to grow toward at one point of an epoch, or 0 while the tree settles."""
    paced = begin + 2 * (now - begin)
    return MOVES_PER_ITERATION * paced if paced <= end else 0


def _scaled(duel: Duel) -> Duel:
    payoffs = duel.stakes.payoffs
    scaled = np.interp(payoffs, (payoffs.min(), payoffs.max()), (-1, 1))
    return dataclasses.replace(duel, stakes=duel.stakes._replace(payoffs=scaled))


def _improved(solved: Solved, done: int, *found: tuple[Book, float]) -> Solved:
    """Keeps the better book of each seat, and adds a point to the curve."""
    before = solved.curve[-1, 1:] if len(solved.curve) else (-np.inf, -np.inf)
    (opener, opening), (other, second) = (
        max(old, new, key=lambda one: one[1])
        for old, new in zip(zip(solved.books, before, strict=True), found, strict=True)
    )
    return Solved((opener, other), np.vstack([solved.curve, [done, opening, second]]))
