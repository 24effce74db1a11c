"""Solving rounds from the smallest up, each with both seats side by side.

A round's iterations fall into epochs, each half as long as all before it. The trees grow in the
first half of an epoch and settle in the second. At its end the books are rounded and certified, and
close to the target that happens more often. A round that stalls starts again with more safe bids.

Calza leads back to rounds that are not yet solved. Their values are then found by value iteration:
quick sweeps over all the rounds, until the values settle, come before the one that counts.
"""

import concurrent.futures
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from bluffbox_common.memory import DEFAULT_GIGABYTES
from ni.equilibrium.full_tree.options import SPARSE_ITERATIONS, SPARSE_TARGET
from ni.equilibrium.sparse_tree import book as books
from ni.equilibrium.sparse_tree import certificate, rounds
from ni.equilibrium.sparse_tree import tree as trees
from ni.equilibrium.sparse_tree.book import Book, Books
from ni.equilibrium.sparse_tree.duel import Duel
from ni.equilibrium.sparse_tree.growth import FLOORS
from ni.equilibrium.sparse_tree.rounds import Round
from ni.equilibrium.sparse_tree.seat_solver import GROWTH_INTERVAL, SeatSolver
from ni.equilibrium.sparse_tree.strategy import SparseStrategy
from ni.equilibrium.sparse_tree.tree import Tree
from ni.game.rules import Rules

FIRST_EPOCH = 100  # iterations
MOVES_PER_ITERATION = 130  # A tree may have so many, for each iteration up to its epoch's end.
FINE_TARGET = 0.005  # For less than this, the trees must hold more of the safe bids from the start.
COPIES = 3  # The peak of memory is at most this many times the trees' own.
NEAR = 1.5  # Within this factor of the target, the books are certified after every tenth more work.
# An epoch usually takes a third off the exploitability. From so many iterations on, one that leaves
# more than the first share of it has stalled, and one that leaves more than the second is futile.
MATURE, STALLED, FUTILE = 500, 0.85, 0.98
QUICK_SWEEPS, QUICK_ITERATIONS, SETTLED_VALUES = 8, 150, 0.003


class Effort(NamedTuple):
    """A round is finished when it reaches any of these, or when more work would be futile."""

    target: float = SPARSE_TARGET
    iterations: int = SPARSE_ITERATIONS
    gigabytes: float = DEFAULT_GIGABYTES


class Solved(NamedTuple):
    """The best books of a round so far.

    Attributes:
        books: Each seat's.
        curve: [points, 3] The iterations, and what each seat was then sure of. The round's payoffs
            are scaled to run from -1 to 1.
    """

    books: Books
    curve: np.ndarray

    @property
    def exploitability(self) -> float:
        return -self.curve[-1, 1:].mean() if len(self.curve) else np.inf


class GameState(NamedTuple):
    """A solve under way. An attempt is the work on one pair of trees.

    Attributes:
        solved: For each round, in this sweep.
        number: [] That of the round under way.
        done: [] The iterations of its latest attempt.
        trees: Those of that attempt, by seat.
        loosened: [] How many steps that attempt's floor on safe bids has been raised.
        spent: [] The iterations of the round's earlier attempts.
        at_last_epoch: [] The attempt's exploitability as its last epoch ended.
        quick_sweeps: [] The most that are left, this one included.
        guesses: [rounds] The opener's value of each, from the sweep before.
    """

    solved: tuple[Solved, ...]
    number: np.ndarray
    done: np.ndarray
    trees: tuple[Tree, ...]
    loosened: np.ndarray
    spent: np.ndarray
    at_last_epoch: np.ndarray
    quick_sweeps: np.ndarray
    guesses: np.ndarray


class Attempt(NamedTuple):
    """The trees with which a round was finished. The fields are as in `GameState`."""

    trees: tuple[Tree, ...]
    done: np.ndarray
    loosened: np.ndarray
    spent: np.ndarray
    at_last_epoch: np.ndarray


class EarlierSolve(NamedTuple):
    """A finished solve to go on from.

    Attributes:
        strategy: What it found.
        iterations: Those of each round.
        attempt: Reads a round's last one, if that was kept.
    """

    strategy: SparseStrategy
    iterations: Mapping[Round, int]
    attempt: Callable[[Round], Attempt | None]


class GameSolver:
    """With an `earlier` solve, the effort's iterations are on top of its own.

    Each round's last attempt is handed to `keep`.
    """

    def __init__(
        self,
        rules: Rules,
        wanted: Iterable[Round],
        effort: Effort,
        earlier: EarlierSolve | None = None,
        keep: Callable[[Round, Attempt], None] | None = None,
    ):
        self.rules, self.effort, self.earlier, self.keep = rules, effort, earlier, keep
        # A solve that goes on for so many iterations keeps to the floor that it had.
        self._least_floor = int(effort.target < FINE_TARGET and not (earlier and not effort.target))
        self.rounds = sorted(wanted, key=rounds.in_order)
        self._learners: dict[tuple[int, ...], list[SeatSolver]] = {}

    @property
    def most_steps(self) -> int:
        """A bound on the calls of `advance`."""
        return (QUICK_SWEEPS + 1) * len(self.rounds) * (self.effort.iterations + 1)

    def start(self) -> GameState:
        unsolved = Solved((books.empty(), books.empty()), np.zeros((0, 3)))
        tree = trees.empty(rounds.alone(self.rules, self.rounds[0], 0))
        return GameState(
            solved=(unsolved,) * len(self.rounds),
            number=np.array(0),
            done=np.array(0),
            trees=(tree, tree),
            loosened=np.array(0),
            spent=np.array(0),
            at_last_epoch=np.array(np.inf),
            quick_sweeps=np.array(
                QUICK_SWEEPS * (rounds.has_cycles(self.rules) and not self.earlier)
            ),
            guesses=np.array(list(map(self._first_guess, self.rounds))),
        )

    def _first_guess(self, one: Round) -> float:
        if self.earlier is None:
            return rounds.fair_value(self.rules, one)
        opening, second = self.earlier.strategy.sure[one]
        return (opening - second) / 2

    def finished(self, state: GameState) -> tuple[Solved, ...]:
        return state.solved[: int(state.number)]

    def is_finished(self, state: GameState) -> bool:
        return int(state.number) >= len(self.rounds)

    def strategy(self, state: GameState) -> SparseStrategy:
        found = {one: solved.books for one, solved in zip(self.rounds, state.solved, strict=True)}
        for one, seat in itertools.product(found, (0, 1)):
            books.check(rounds.alone(self.rules, one, seat), found[one][seat])
        return SparseStrategy.certified(self.rules, found)

    def advance(self, state: GameState) -> GameState:
        """Runs a few iterations of the round under way. It changes the arrays of `state`."""
        if self.earlier and not len(state.solved[int(state.number)].curve):
            return self._taken_over(state, self.earlier)
        number, done, learners = int(state.number), int(state.done), self._learners_of(state)
        allowed = self._iterations(state) - int(state.spent)
        begin, end = next(epoch for epoch in _epochs(allowed) if done < epoch[1])
        stop, best = min(done + 5 * GROWTH_INTERVAL, end), state.solved[number]
        total = int(state.spent) + stop
        is_near = best.exploitability <= NEAR * self.effort.target
        certifying = stop == end or (is_near and total >= 1.1 * best.curve[-1, 0])

        def work(learner: SeatSolver, tree: Tree) -> tuple[Tree, tuple[Book, float] | None]:
            tree = tree if done else learner.grower.first_tree()
            for now in range(done, stop, GROWTH_INTERVAL):
                if now:
                    tree = learner.regrown(tree, now, _size(begin, end, now))
                learner.iterate(tree, now, min(now + GROWTH_INTERVAL, stop))
            return tree, learner.certified(tree, stop) if certifying else None

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            grown, (opener, other) = zip(*pool.map(work, learners, state.trees), strict=True)
        state = state._replace(done=np.array(stop), trees=grown)
        if opener is None or other is None:
            return state

        best = _improved(best, total, opener, other)
        state = _with_best(state, best)
        is_full = stop == end and any(map(SeatSolver.is_full, learners, grown))
        if best.exploitability <= self.effort.target or stop == allowed or is_full:
            return self._next_round(state)
        if stop < end:
            return state
        # One seat's book may slip back for an epoch, so progress is that of the best books, unless
        # they are all from an earlier attempt.
        earlier = best._replace(curve=best.curve[best.curve[:, 0] <= state.spent])
        is_ahead = best.exploitability < earlier.exploitability
        latest = -(opener[1] + other[1]) / 2
        return self._after_epoch(state, best.exploitability if is_ahead else latest)

    def _taken_over(self, state: GameState, earlier: EarlierSolve) -> GameState:
        """Starts a round from its earlier books, and from their trees if those can serve."""
        one = self.rounds[int(state.number)]
        found, iterations = earlier.strategy.books[one], earlier.iterations[one]
        duels = (_scaled(self._duel(one, seat, self._values(state))) for seat in (0, 1))
        sure = map(certificate.guarantee, duels, found)  # The later rounds' values may have moved.
        state = _with_best(state, best := Solved(found, np.array([[iterations, *sure]])))
        is_finished, attempt = best.exploitability <= self.effort.target, earlier.attempt(one)
        if attempt and (is_finished or attempt.loosened >= self._least_floor):
            state = state._replace(**attempt._asdict())
        else:
            state = state._replace(spent=np.array(iterations))
        return self._next_round(state) if is_finished else state

    def _iterations(self, state: GameState) -> int:
        before = self.earlier.iterations[self.rounds[int(state.number)]] if self.earlier else 0
        most = before + self.effort.iterations
        return min(most, QUICK_ITERATIONS) if state.quick_sweeps else most

    def _after_epoch(self, state: GameState, exploitability: float) -> GameState:
        """Starts a stalled round again with a higher floor, or ends one that gains nothing more."""
        left = exploitability / state.at_last_epoch if state.done >= MATURE else 0
        spent = state.spent + state.done
        has_time = self._iterations(state) - spent >= state.done  # to catch up with this attempt
        if left > STALLED and has_time and (loosened := self._looser(state)):
            return self._with_new_trees(state)._replace(loosened=np.array(loosened), spent=spent)
        if left > FUTILE and self.effort.target > 0:  # A target of 0 asks for every iteration.
            return self._next_round(state)
        return state._replace(at_last_epoch=np.array(exploitability))

    def _looser(self, state: GameState) -> int | None:
        """Returns the next value of `loosened` that lets either seat make more bids."""
        now = self._learners_of(state)
        for loosened in range(int(state.loosened) + 1, len(FLOORS)):
            looser = (self._learner(one.duel, loosened) for one in now)
            pairs = zip(now, looser, strict=True)
            if any(old.grower.low.sum() > new.grower.low.sum() for old, new in pairs):
                return loosened
        return None

    def _with_new_trees(self, state: GameState) -> GameState:
        kept = "solved", "number", "quick_sweeps", "guesses"
        return self.start()._replace(**{name: getattr(state, name) for name in kept})

    def _next_round(self, state: GameState) -> GameState:
        if self.keep and state.done and not state.quick_sweeps:
            # A round that needed no more work still has the floor of the earlier solve.
            has_worked = len(state.solved[int(state.number)].curve) > bool(self.earlier)
            last = state._replace(
                loosened=np.maximum(state.loosened, has_worked * self._least_floor)
            )
            attempt = Attempt(*(getattr(last, name) for name in Attempt._fields))
            self.keep(self.rounds[int(state.number)], attempt)
        state = self._with_new_trees(state)._replace(number=state.number + 1)
        if not (self.is_finished(state) and state.quick_sweeps):
            return state
        values = np.array(list(self._values(state).values()))
        has_settled = np.abs(values - state.guesses).max() < SETTLED_VALUES
        sweeps = 0 if has_settled else int(state.quick_sweeps) - 1
        return self.start()._replace(quick_sweeps=np.array(sweeps), guesses=values)

    def _values(self, state: GameState) -> dict[Round, float]:
        """Returns the opener's value of every round: from this sweep, or else the guess."""
        values = dict(zip(self.rounds, state.guesses.tolist(), strict=True))
        for one, solved in zip(self.rounds, self.finished(state), strict=False):
            payoffs = self._duel(one, 0, values).stakes.payoffs
            _, opening, second = solved.curve[-1]
            ends = payoffs.min(), payoffs.max()
            values[one] = float(np.interp((opening - second) / 2, (-1, 1), ends))
        return values

    def _learners_of(self, state: GameState) -> list[SeatSolver]:
        attempt = int(state.quick_sweeps), int(state.number), int(state.loosened)
        if attempt not in self._learners:
            one, values = self.rounds[int(state.number)], self._values(state)
            duels = [_scaled(self._duel(one, seat, values)) for seat in (0, 1)]
            if state.done:  # The trees come from a checkpoint.
                for duel, tree in zip(duels, state.trees, strict=True):
                    trees.check(duel, tree)
            self._learners = {attempt: [self._learner(duel, int(state.loosened)) for duel in duels]}
        return self._learners[attempt]

    def _learner(self, duel: Duel, loosened: int) -> SeatSolver:
        most_bytes = 1e9 * self.effort.gigabytes / (2 * COPIES)
        return SeatSolver(duel, most_bytes, max(loosened, self._least_floor))

    def _duel(self, one: Round, seat: int, values: dict[Round, float]) -> Duel:
        """Returns a round whose payoffs are the opener's `values` of later rounds.

        A round that is too large to be among them is valued as if coins decided the game.
        """

        def later(following: Round, seat: int) -> float:
            value = values.get(following, rounds.fair_value(self.rules, following))
            return -value if seat else value

        return rounds.duel(self.rules, one, seat, later)


def _with_best(state: GameState, best: Solved) -> GameState:
    number = int(state.number)
    return state._replace(solved=(*state.solved[:number], best, *state.solved[number + 1 :]))


def _epochs(iterations: int) -> list[tuple[int, int]]:
    geometric = (
        GROWTH_INTERVAL * round(FIRST_EPOCH * 1.5**n / GROWTH_INTERVAL) for n in itertools.count()
    )
    earlier = itertools.takewhile(lambda end: 1.2 * end < iterations, geometric)
    return list(itertools.pairwise([0, *earlier, iterations]))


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
