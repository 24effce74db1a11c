"""Reviews a game: finds how many boxes of final margin each move lost. Lines count from 1.

The margin is a player's boxes minus the opponent's. The solver evaluates the moves exactly, from
the last move backward, until its budget runs out. The expert's network estimates the earlier moves.
The budget counts search nodes and not seconds, so a review is reproducible.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from qlearn.game import engine
from qlearn.game.board import Board, boxes_left
from qlearn.game.notation import check_lines
from qlearn.game.position import Position
from qlearn.play.registry import make_player
from qlearn.players.base import Learned, line_values
from qlearn.solver.solution import MAX_LINES

if TYPE_CHECKING:
    from qlearn.solver.searcher import Searcher

NODE_BUDGET = 3_000_000  # the search nodes for one query to the solver
SMALL_BOARD_BUDGET = 10**9  # On any board that `perfect` can play, the whole review is exact.
SOLVER_GIGABYTES = 0.25


class MoveReview(NamedTuple):
    """The evaluation of one move. `turn` counts from 0. If `loss` is 0, `best` equals `move`."""

    turn: int
    player: int
    move: int
    best: int
    loss: int
    judge: str  # "solver" or "expert"


def review(start: Position, lines: Sequence[int]) -> list[MoveReview]:
    """Returns a `MoveReview` for each of the `lines` that were drawn after `start`."""
    all_lines = check_lines(start.board, [*start.lines, *lines])
    exact = list(_solved_backward(start.board, all_lines, len(lines)))[::-1]
    states = [start.state(lines[:turn]) for turn in range(len(lines))]
    num_estimated = len(lines) - len(exact)
    verdicts = [(*verdict, "expert") for verdict in _estimate_losses(states[:num_estimated], lines)]
    verdicts += [(*verdict, "solver") for verdict in exact]
    return [
        MoveReview(turn, int(states[turn].current_player), lines[turn], *verdict)
        for turn, verdict in enumerate(verdicts)
    ]


def _solved_backward(board: Board, lines: list[int], count: int) -> Iterator[tuple[int, int]]:
    """Yields the best line and the loss for each of the last `count` moves, last move first.

    It stops early if the solver's budget runs out.
    """
    from qlearn.solver.searcher import Searcher  # Numba is slow to import.

    searcher = Searcher(board, (), SOLVER_GIGABYTES)
    nodes = SMALL_BOARD_BUDGET if board.lines <= MAX_LINES else NODE_BUDGET
    value = _margin(searcher, set(lines), -boxes_left(board, lines), nodes)
    for ply in range(len(lines) - 1, len(lines) - 1 - count, -1):
        if value is None:
            return
        drawn, line = set(lines[:ply]), lines[ply]
        won = boxes_left(board, drawn) - boxes_left(board, drawn | {line})
        played_value = won + value if won else -value
        if (value := _margin(searcher, drawn, played_value, nodes)) is None:
            return
        best = line if value == played_value else _line_with_margin(searcher, drawn, value, nodes)
        if best is None:
            return
        yield best, value - played_value


def _margin(searcher: "Searcher", drawn: set[int], lower: int, nodes: int) -> int | None:
    """Returns the mover's margin, given a `lower` bound, or None if the `nodes` run out."""
    while lower < boxes_left(searcher.board, drawn):  # Each iteration raises the lower bound.
        if (bound := searcher.bound(drawn, lower + 2, nodes)) is None:
            return None
        if bound <= lower:
            break
        lower = bound
    return lower


def _line_with_margin(searcher: "Searcher", drawn: set[int], margin: int, nodes: int) -> int | None:
    free = sorted(set(range(1, searcher.board.lines + 1)) - drawn)
    # Try a small budget first: the line that proved the margin is still in the transposition table.
    for budget in (nodes // 100, nodes):
        for line in free:
            bound = searcher.bound_after(drawn, line, margin, budget)
            if bound is not None and bound >= margin:
                return line
    return None


def _estimate_losses(
    states: Sequence[engine.State], lines: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Yields the best line and the loss for each move, as estimated by the expert's Q-values.

    The loss is rounded to a multiple of two boxes, because margins differ by multiples of two.
    """
    if not states:
        return
    expert = make_player("expert", states[0].board)
    assert isinstance(expert, Learned)
    for state, line in zip(states, lines, strict=False):
        values = line_values(expert, state)
        best = max(values, key=values.__getitem__)
        loss = 2 * round((values[best] - values[line]) / 2)
        yield best if loss else line, loss
