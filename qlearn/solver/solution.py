"""Solves positions exactly, with a table of all positions if it fits, and otherwise by search."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from bluffbox_common import storage
from bluffbox_common.errors import InputError, check_number
from bluffbox_common.formats import Format
from bluffbox_common.memory import DEFAULT_GIGABYTES, available
from qlearn.game.board import Board, boxes_left
from qlearn.game.notation import as_board, check_lines
from qlearn.solver.retrograde import retrograde

if TYPE_CHECKING:
    from qlearn.solver.searcher import Searcher

MAX_LINES = 31  # the largest whole board that is solved into a table, which takes 2 GiB
MAX_FREE_LINES = 26  # the largest endgame table on a larger board. It is not cached.
CACHE_FROM_LINES = 24
CACHE_FORMAT = Format("solution", 1)
DEFAULT_SECONDS = 600.0
POLL_SECONDS = 0.5  # the approximate seconds of search between checks of the deadline and of Ctrl-C
# The "low" and "high" tests in `_SearchSolution` wait until the "middle" test has used
# BOUND_TEST_DELAY nodes. Each of their nodes then counts as BOUND_TEST_COST of the middle test's.
BOUND_TEST_DELAY, BOUND_TEST_COST = 100_000, 16

Bounds = tuple[int, int]


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """The exact value of every position that can follow from one start. Lines count from 1.

    A position's value is its margin under perfect play: the boxes that the player to move will
    still win, minus the boxes that the other player will still win.

    Attributes:
        board: The board.
        free: The lines that were free at the start.
        margins: The table of margins [2^n] as int8, for n free lines. Bit i of the index says that
            free[i] is drawn. The table is empty if the solution uses search instead.
        seconds: The time limit of the search for one query.
    """

    board: Board
    free: tuple[int, ...]
    margins: np.ndarray
    seconds: float = DEFAULT_SECONDS

    def value(self, lines: Iterable[int] = ()) -> int:
        """Returns the margin once `lines` are drawn, or raises if a search runs out of time."""
        return _exact_value(self.bounds(lines))

    def move_values(self, lines: Iterable[int] = ()) -> dict[int, int]:
        """Returns the margin that each free line gives the player who draws it."""
        return {line: _exact_value(bounds) for line, bounds in self.move_bounds(lines).items()}

    def bounds(self, lines: Iterable[int] = (), seconds: float | None = None) -> Bounds:
        """Returns a lower and an upper bound on `value`. They differ only if time ran out."""
        return self._bounds(self._drawn(lines), self._deadline(seconds))

    def move_bounds(self, lines: Iterable[int] = ()) -> dict[int, Bounds]:
        """Returns a lower and an upper bound on each entry of `move_values`."""
        drawn, deadline, by_line = self._drawn(lines), self._deadline(), {}
        _, max_margin = self._bounds(drawn, deadline)
        for line in sorted(set(self.free) - drawn):
            low, high = self._bounds(drawn | {line}, deadline)
            won = boxes_left(self.board, drawn) - boxes_left(self.board, drawn | {line})
            low, high = (won + low, won + high) if won else (-high, -low)
            by_line[line] = low, min(high, max_margin)
        return by_line

    def _deadline(self, seconds: float | None = None) -> float:
        return time.monotonic() + (self.seconds if seconds is None else seconds)

    def _drawn(self, lines: Iterable[int]) -> frozenset[int]:
        drawn = frozenset(check_lines(self.board, lines))
        if missing := set(range(1, self.board.lines + 1)) - drawn - set(self.free):
            raise InputError(
                f"this solution starts from a position in which line {min(missing)} is drawn, so "
                "the lines must include it"
            )
        return drawn

    def _bounds(self, drawn: frozenset[int], deadline: float) -> Bounds:
        margin = int(self.margins[sum(1 << i for i, line in enumerate(self.free) if line in drawn)])
        return margin, margin


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class _SearchSolution(Solution):
    """A `Solution` that searches for each value on demand, and caches the bounds that it finds."""

    searcher: "Searcher"
    advance: Callable[[int], None]
    known: dict[frozenset[int], Bounds] = dataclasses.field(default_factory=dict)

    def _bounds(self, drawn: frozenset[int], deadline: float) -> Bounds:
        remaining, nodes = boxes_left(self.board, drawn), self.searcher.nodes
        low, high = self.known.get(drawn, (-remaining, remaining))
        # The value is usually near 0, so null-window tests near 0 ("middle") find it fastest. The
        # "low" and "high" tests get a little time, so that there are bounds to report on a timeout.
        spent, budget = {"middle": 0, "low": BOUND_TEST_DELAY, "high": BOUND_TEST_DELAY}, 100
        while low < high and (now := time.monotonic()) < deadline:
            test = min(spent, key=spent.__getitem__)
            margin = {"middle": min(max(0, low + 2), high), "low": low + 2, "high": high}[test]
            bound = self.searcher.bound(drawn, margin, budget)
            if bound is None:
                budget = budget * 2 if time.monotonic() - now < POLL_SECONDS else budget // 2 + 1
            else:
                low, high = (bound, high) if bound >= margin else (low, bound)
            self.known[drawn] = low, high
            self.advance(self.searcher.nodes - nodes)
            spent[test] += (self.searcher.nodes - nodes) * (
                1 if test == "middle" else BOUND_TEST_COST
            )
            nodes = self.searcher.nodes
        return low, high


def solve(
    board: Board | str,
    lines: Iterable[int] = (),
    *,
    advance: Callable[[int], None] = lambda positions: None,
    memory: float = DEFAULT_GIGABYTES,
    seconds: float = DEFAULT_SECONDS,
) -> Solution:
    """Returns the `Solution` of the game from the position in which `lines` are drawn.

    Boards up to 3x4, and endgames of up to 26 free lines, are solved into a table if the table fits
    in `memory` gigabytes. Any other position is searched on demand, for up to `seconds` per query.
    The tables of whole boards with 24 or more lines are stored in the cache folder.

    `advance` is a progress callback. It receives the number of positions in each finished batch, or
    the number of nodes in each finished part of a search.
    """
    drawn = check_lines(board := as_board(board), lines)
    check_number("memory", memory, 0, math.inf)
    check_number("seconds", seconds, 0, math.inf)
    if (free := lines_to_tabulate(board, drawn, memory)) is None:
        from qlearn.solver.searcher import Searcher  # Numba is slow to import.

        searcher = Searcher(board, drawn, available(memory))
        return _SearchSolution(
            board,
            _free(board, drawn),
            np.zeros(0, np.int8),
            seconds,
            searcher=searcher,
            advance=advance,
        )
    path = storage.cache_folder() / f"solution-{board}.npz"
    cached = len(free) == board.lines >= CACHE_FROM_LINES
    if cached:
        with contextlib.suppress(InputError, OSError):  # A missing or damaged file is made again.
            archive = storage.Archive(path, CACHE_FORMAT)
            if archive.header.get("board") == str(board):
                return Solution(board, free, archive.array("margins", (1 << len(free),), np.int8))
    margins = retrograde(board, [line - 1 for line in free], advance)
    if cached:
        with contextlib.suppress(OSError):  # Without a cache, the next call is only slower.
            path.parent.mkdir(parents=True, exist_ok=True)
            header = {"board": str(board)}
            storage.save(path, CACHE_FORMAT, header, {"margins": margins})
    return Solution(board, free, margins)


def lines_to_tabulate(board: Board, drawn: list[int], memory: float) -> tuple[int, ...] | None:
    """Returns the free lines of the table that `solve` would make, or None if it would search."""
    free = _free(board, drawn)
    if len(free) > MAX_FREE_LINES:
        free = _free(board, [])
    return free if len(free) <= MAX_LINES and 2 ** len(free) <= memory * 1e9 else None


def _free(board: Board, drawn: list[int]) -> tuple[int, ...]:
    return tuple(line for line in range(1, board.lines + 1) if line not in drawn)


def _exact_value(bounds: Bounds) -> int:
    low, high = bounds
    if low < high:
        raise InputError(
            f"the search ran out of time, and proved only that the margin is from {low:+d} to "
            f"{high:+d}; pass more seconds to solve, or call bounds or move_bounds"
        )
    return low
