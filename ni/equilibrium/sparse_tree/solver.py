"""Solves a game's rounds from the smallest up, with the two seats of each round in parallel.

A round's iterations are divided into epochs. Each epoch is half as long as all the earlier ones
together. The trees grow in the first half of an epoch, and the strategies converge in the second.
At the end of an epoch the books are rounded and certified. Near the target exploitability, they are
certified more often. A round that stalls restarts at a higher cutoff level (see
`growth.SAFE_BID_CUTOFFS`), which lets the hero make more of the safe bids.

Calza leads back to rounds that are not yet solved. Their values are then found by value iteration:
quick passes over all the rounds run until the values converge, and a final, full pass follows.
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
from ni.equilibrium.sparse_tree.growth import SAFE_BID_CUTOFFS
from ni.equilibrium.sparse_tree.rounds import RoundKey
from ni.equilibrium.sparse_tree.seat_solver import GROWTH_INTERVAL, SeatSolver
from ni.equilibrium.sparse_tree.strategy import SparseStrategy
from ni.equilibrium.sparse_tree.tree import SparseTree
from ni.game.rules import Rules

FIRST_EPOCH = 100  # iterations
MOVES_PER_ITERATION = 130  # The limit on a tree's moves, per iteration up to the epoch's end.
FINE_TARGET = 0.005  # A target below this starts at cutoff level 1, which allows more safe bids.
PEAK_MEMORY_FACTOR = 3  # Peak memory is at most this many times the size of the trees.
# Within this factor of the target, the books are certified after every 10% more iterations.
NEAR_TARGET_FACTOR = 1.5
# An epoch usually reduces the exploitability by a third. After MIN_STALL_ITERATIONS iterations, the
# solver checks the ratio of the exploitability after an epoch to that before it. Above
# RESTART_RATIO, the round restarts if it can. Otherwise, above STOP_RATIO, the round stops.
MIN_STALL_ITERATIONS, RESTART_RATIO, STOP_RATIO = 500, 0.85, 0.98
MAX_QUICK_PASSES, QUICK_ITERATIONS, VALUE_TOLERANCE = 8, 150, 0.003


class SolverBudget(NamedTuple):
    """Limits on the work for one round. It ends at any of them, or when progress has stopped."""

    target: float = SPARSE_TARGET
    iterations: int = SPARSE_ITERATIONS
    gigabytes: float = DEFAULT_GIGABYTES


class RoundSolution(NamedTuple):
    """The best books of a round so far.

    Attributes:
        books: Each seat's book.
        curve: [points, 3] The number of iterations, and each seat's guarantee at that point. The
            round's payoffs are scaled to run from -1 to 1.
    """

    books: Books
    curve: np.ndarray

    @property
    def exploitability(self) -> float:
        return -self.curve[-1, 1:].mean() if len(self.curve) else np.inf


class SolverState(NamedTuple):
    """The state of a solve in progress. An attempt is the work on one pair of trees.

    Attributes:
        solved: The best books of each round, in this pass over the rounds.
        number: [] The index of the current round.
        done: [] The iterations of that round's current attempt.
        trees: The attempt's trees, by seat.
        loosened: [] The attempt's cutoff level (see `growth.SAFE_BID_CUTOFFS`). A fine target may
            make the solver use a higher one.
        spent: [] The iterations of the round's earlier attempts.
        at_last_epoch: [] The attempt's exploitability at the end of its last epoch.
        quick_sweeps: [] The maximum number of quick passes left, including this one.
        guesses: [rounds] The opener's value of each round, from the previous pass.
    """

    solved: tuple[RoundSolution, ...]
    number: np.ndarray
    done: np.ndarray
    trees: tuple[SparseTree, ...]
    loosened: np.ndarray
    spent: np.ndarray
    at_last_epoch: np.ndarray
    quick_sweeps: np.ndarray
    guesses: np.ndarray


class Attempt(NamedTuple):
    """The trees with which a round was finished. The fields are as in `SolverState`."""

    trees: tuple[SparseTree, ...]
    done: np.ndarray
    loosened: np.ndarray
    spent: np.ndarray
    at_last_epoch: np.ndarray


class EarlierSolve(NamedTuple):
    """A finished solve from which a new one continues.

    Attributes:
        strategy: The strategy that it found.
        iterations: The number of iterations that it ran for each round.
        attempt: Loads a round's last attempt, or returns None if that was not saved.
    """

    strategy: SparseStrategy
    iterations: Mapping[RoundKey, int]
    attempt: Callable[[RoundKey], Attempt | None]


class GameSolver:
    """Solves the given rounds of a game, a few iterations for each call of `advance`.

    With an `earlier` solve, `budget.iterations` counts only the additional iterations.
    `save_attempt` is called with each round's last attempt.
    """

    def __init__(
        self,
        rules: Rules,
        round_keys: Iterable[RoundKey],
        budget: SolverBudget,
        earlier: EarlierSolve | None = None,
        save_attempt: Callable[[RoundKey, Attempt], None] | None = None,
    ):
        self.rules, self.budget, self.earlier = rules, budget, earlier
        self.save_attempt = save_attempt
        # A solve that continues for a fixed number of iterations (target 0) keeps its earlier
        # cutoff level.
        self._min_cutoff_level = int(
            budget.target < FINE_TARGET and not (earlier and not budget.target)
        )
        self.rounds = sorted(round_keys, key=rounds.sort_key)
        self._solvers: dict[tuple[int, ...], list[SeatSolver]] = {}

    @property
    def max_steps(self) -> int:
        """An upper bound on the number of calls of `advance`."""
        return (MAX_QUICK_PASSES + 1) * len(self.rounds) * (self.budget.iterations + 1)

    def start(self) -> SolverState:
        unsolved = RoundSolution((books.empty(), books.empty()), np.zeros((0, 3)))
        tree = trees.empty(rounds.single_round_duel(self.rules, self.rounds[0], 0))
        return SolverState(
            solved=(unsolved,) * len(self.rounds),
            number=np.array(0),
            done=np.array(0),
            trees=(tree, tree),
            loosened=np.array(0),
            spent=np.array(0),
            at_last_epoch=np.array(np.inf),
            quick_sweeps=np.array(
                MAX_QUICK_PASSES * (rounds.has_cycles(self.rules) and not self.earlier)
            ),
            guesses=np.array(list(map(self._first_guess, self.rounds))),
        )

    def _first_guess(self, key: RoundKey) -> float:
        if self.earlier is None:
            return rounds.coin_flip_value(self.rules, key)
        opening, second = self.earlier.strategy.sure[key]
        return (opening - second) / 2

    def finished_rounds(self, state: SolverState) -> tuple[RoundSolution, ...]:
        return state.solved[: int(state.number)]

    def is_finished(self, state: SolverState) -> bool:
        return int(state.number) >= len(self.rounds)

    def strategy(self, state: SolverState) -> SparseStrategy:
        round_books = {
            key: solved.books for key, solved in zip(self.rounds, state.solved, strict=True)
        }
        for key, seat in itertools.product(round_books, (0, 1)):
            books.check(rounds.single_round_duel(self.rules, key, seat), round_books[key][seat])
        return SparseStrategy.certified(self.rules, round_books)

    def advance(self, state: SolverState) -> SolverState:
        """Runs a few iterations of the current round. It changes the arrays of `state` in place."""
        if self.earlier and not len(state.solved[int(state.number)].curve):
            return self._resume_round(state, self.earlier)
        number, done, solvers = int(state.number), int(state.done), self._solvers_of(state)
        max_iterations = self._iterations(state) - int(state.spent)
        begin, end = next(epoch for epoch in _epochs(max_iterations) if done < epoch[1])
        stop, best = min(done + 5 * GROWTH_INTERVAL, end), state.solved[number]
        total = int(state.spent) + stop
        is_near = best.exploitability <= NEAR_TARGET_FACTOR * self.budget.target
        certifying = stop == end or (is_near and total >= 1.1 * best.curve[-1, 0])

        def run_seat(
            solver: SeatSolver, tree: SparseTree
        ) -> tuple[SparseTree, tuple[Book, float] | None]:
            tree = tree if done else solver.grower.first_tree()
            for iteration in range(done, stop, GROWTH_INTERVAL):
                if iteration:
                    tree = solver.prune_and_expand(
                        tree, iteration, _target_size(begin, end, iteration)
                    )
                solver.iterate(tree, iteration, min(iteration + GROWTH_INTERVAL, stop))
            return tree, solver.certified_book(tree, stop) if certifying else None

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            grown, (opener, other) = zip(*pool.map(run_seat, solvers, state.trees), strict=True)
        state = state._replace(done=np.array(stop), trees=grown)
        if opener is None or other is None:
            return state

        best = _with_better_books(best, total, opener, other)
        state = _with_best(state, best)
        is_full = stop == end and any(map(SeatSolver.is_full, solvers, grown))
        if best.exploitability <= self.budget.target or stop == max_iterations or is_full:
            return self._next_round(state)
        if stop < end:
            return state
        # One seat's book may get worse for an epoch. So progress is measured on the best books,
        # unless these all come from an earlier attempt.
        before_attempt = best._replace(curve=best.curve[best.curve[:, 0] <= state.spent])
        is_ahead = best.exploitability < before_attempt.exploitability
        latest = -(opener[1] + other[1]) / 2
        return self._after_epoch(state, best.exploitability if is_ahead else latest)

    def _resume_round(self, state: SolverState, earlier: EarlierSolve) -> SolverState:
        """Starts a round from its earlier books, and from their trees if those can be reused."""
        key = self.rounds[int(state.number)]
        earlier_books, iterations = earlier.strategy.books[key], earlier.iterations[key]
        duels = (_scaled(self._duel(key, seat, self._values(state))) for seat in (0, 1))
        # The guarantees are recomputed, because the later rounds' values may have changed.
        guarantees = map(certificate.guarantee, duels, earlier_books)
        state = _with_best(
            state, best := RoundSolution(earlier_books, np.array([[iterations, *guarantees]]))
        )
        is_finished, attempt = best.exploitability <= self.budget.target, earlier.attempt(key)
        if attempt and (is_finished or attempt.loosened >= self._min_cutoff_level):
            state = state._replace(**attempt._asdict())
        else:
            state = state._replace(spent=np.array(iterations))
        return self._next_round(state) if is_finished else state

    def _iterations(self, state: SolverState) -> int:
        before = self.earlier.iterations[self.rounds[int(state.number)]] if self.earlier else 0
        limit = before + self.budget.iterations
        return min(limit, QUICK_ITERATIONS) if state.quick_sweeps else limit

    def _after_epoch(self, state: SolverState, exploitability: float) -> SolverState:
        """Restarts a stalled round at a higher cutoff level, or ends it if it cannot improve."""
        fraction_left = (
            exploitability / state.at_last_epoch if state.done >= MIN_STALL_ITERATIONS else 0
        )
        spent = state.spent + state.done
        has_time = self._iterations(state) - spent >= state.done  # to catch up with this attempt
        if fraction_left > RESTART_RATIO and has_time and (level := self._next_cutoff_level(state)):
            return self._with_new_trees(state)._replace(loosened=np.array(level), spent=spent)
        # A target of 0 asks for every iteration.
        if fraction_left > STOP_RATIO and self.budget.target > 0:
            return self._next_round(state)
        return state._replace(at_last_epoch=np.array(exploitability))

    def _next_cutoff_level(self, state: SolverState) -> int | None:
        """Returns the next cutoff level that lets either seat make more bids."""
        solvers = self._solvers_of(state)
        for level in range(int(state.loosened) + 1, len(SAFE_BID_CUTOFFS)):
            looser = (self._new_solver(solver.duel, level) for solver in solvers)
            pairs = zip(solvers, looser, strict=True)
            if any(old.grower.low.sum() > new.grower.low.sum() for old, new in pairs):
                return level
        return None

    def _with_new_trees(self, state: SolverState) -> SolverState:
        kept = "solved", "number", "quick_sweeps", "guesses"
        return self.start()._replace(**{name: getattr(state, name) for name in kept})

    def _next_round(self, state: SolverState) -> SolverState:
        if self.save_attempt and state.done and not state.quick_sweeps:
            # A round that needed no more work still has the cutoff level of the earlier solve.
            has_worked = len(state.solved[int(state.number)].curve) > bool(self.earlier)
            last = state._replace(
                loosened=np.maximum(state.loosened, has_worked * self._min_cutoff_level)
            )
            attempt = Attempt(*(getattr(last, name) for name in Attempt._fields))
            self.save_attempt(self.rounds[int(state.number)], attempt)
        state = self._with_new_trees(state)._replace(number=state.number + 1)
        if not (self.is_finished(state) and state.quick_sweeps):
            return state
        values = np.array(list(self._values(state).values()))
        has_converged = np.abs(values - state.guesses).max() < VALUE_TOLERANCE
        passes_left = 0 if has_converged else int(state.quick_sweeps) - 1
        return self.start()._replace(quick_sweeps=np.array(passes_left), guesses=values)

    def _values(self, state: SolverState) -> dict[RoundKey, float]:
        """Returns the opener's value of every round: from this pass, or else the guess."""
        values = dict(zip(self.rounds, state.guesses.tolist(), strict=True))
        for key, solved in zip(self.rounds, self.finished_rounds(state), strict=False):
            payoffs = self._duel(key, 0, values).stakes.payoffs
            _, opening, second = solved.curve[-1]
            ends = payoffs.min(), payoffs.max()
            values[key] = float(np.interp((opening - second) / 2, (-1, 1), ends))
        return values

    def _solvers_of(self, state: SolverState) -> list[SeatSolver]:
        attempt = int(state.quick_sweeps), int(state.number), int(state.loosened)
        if attempt not in self._solvers:
            key, values = self.rounds[int(state.number)], self._values(state)
            duels = [_scaled(self._duel(key, seat, values)) for seat in (0, 1)]
            if state.done:  # The trees come from a checkpoint.
                for duel, tree in zip(duels, state.trees, strict=True):
                    trees.check(duel, tree)
            self._solvers = {
                attempt: [self._new_solver(duel, int(state.loosened)) for duel in duels]
            }
        return self._solvers[attempt]

    def _new_solver(self, duel: Duel, cutoff_level: int) -> SeatSolver:
        max_bytes = 1e9 * self.budget.gigabytes / (2 * PEAK_MEMORY_FACTOR)
        return SeatSolver(duel, max_bytes, max(cutoff_level, self._min_cutoff_level))

    def _duel(self, key: RoundKey, seat: int, values: dict[RoundKey, float]) -> Duel:
        """Returns a round whose payoffs come from the opener's `values` of later rounds.

        A round that is too large to be in `values` is valued as if a coin decided every round.
        """

        def later_value(next_round: RoundKey, seat: int) -> float:
            value = values.get(next_round, rounds.coin_flip_value(self.rules, next_round))
            return -value if seat else value

        return rounds.duel(self.rules, key, seat, later_value)


def _with_best(state: SolverState, best: RoundSolution) -> SolverState:
    number = int(state.number)
    return state._replace(solved=(*state.solved[:number], best, *state.solved[number + 1 :]))


def _epochs(iterations: int) -> list[tuple[int, int]]:
    geometric = (
        GROWTH_INTERVAL * round(FIRST_EPOCH * 1.5**n / GROWTH_INTERVAL) for n in itertools.count()
    )
    earlier = itertools.takewhile(lambda end: 1.2 * end < iterations, geometric)
    return list(itertools.pairwise([0, *earlier, iterations]))


def _target_size(begin: int, end: int, iteration: int) -> int:
    """Returns the target number of moves at an `iteration`, or 0 in an epoch's second half."""
    paced = begin + 2 * (iteration - begin)
    return MOVES_PER_ITERATION * paced if paced <= end else 0


def _scaled(duel: Duel) -> Duel:
    payoffs = duel.stakes.payoffs
    scaled = np.interp(payoffs, (payoffs.min(), payoffs.max()), (-1, 1))
    return dataclasses.replace(duel, stakes=duel.stakes._replace(payoffs=scaled))


def _with_better_books(
    solved: RoundSolution, done: int, *candidates: tuple[Book, float]
) -> RoundSolution:
    """Keeps the better book of each seat, and adds a point to the curve."""
    before = solved.curve[-1, 1:] if len(solved.curve) else (-np.inf, -np.inf)
    (opener, opening), (other, second) = (
        max(old, new, key=lambda pair: pair[1])
        for old, new in zip(zip(solved.books, before, strict=True), candidates, strict=True)
    )
    return RoundSolution((opener, other), np.vstack([solved.curve, [done, opening, second]]))
