"""Compares a player's moves with those of the exact solver.

On a small board, this gives the optimal-move rate and the worst-case margins. A worst-case margin
is the player's final lead in boxes against a best response to it. On any board, the player can
also be judged at several stages of a game. A stage is a number of free lines.
"""

import functools

import numpy as np

from experiments.output import stats, terminal
from experiments.runs.folder import Run
from experiments.runs.stored import Result
from qlearn.game.board import Board
from qlearn.game.notation import parse_board
from qlearn.play import stages
from qlearn.players.base import Learned, Player
from qlearn.players.positions import chosen_lines
from qlearn.solver import judge
from qlearn.solver.solution import Solution, solve
from qlearn.table.player import TablePlayer

# The maximum number of positions on which a network is judged. It covers every position of 2x3.
MAX_JUDGED_POSITIONS = 2**17
MAX_POSITIONS_IF_SLOW = 2**13  # The limit for a user's slow player, on a board larger than 2x3.
STOCHASTIC_NOTE = (
    "The player is stochastic. Its worst case assumes an opponent who foresees its random choices."
)


def can_judge(board: Board) -> bool:
    return board.lines <= judge.MAX_LINES


@functools.lru_cache(1)
def solution(board: Board) -> Solution:
    return solve(board)


def optimal_move_rate(player: Player, sample: int | None) -> float:
    policy = functools.partial(chosen_lines, player)
    return judge.optimal_move_rate(solution(player.board), policy, sample)


def worst_case_margins(player: Player) -> tuple[int, int]:
    policy = functools.partial(chosen_lines, player)
    if isinstance(player, Learned):
        return judge.worst_case_margins(player.board, policy, player.sees_score)
    return judge.worst_case_margins(player.board, policy, sees_score=True, sees_seat=True)


def optimality_metrics(player: Player) -> Result:
    """Returns the entries of `result.json` that compare a player with perfect play.

    A network is judged without its search. The result is empty if the board is too large.
    """
    if not can_judge(board := player.board):
        return {}
    positions, is_learned = 2**board.lines - 1, isinstance(player, Learned)
    # The worst-case margins may need a move in millions of positions. So on a large board they are
    # skipped for a user's player that is slow or stochastic.
    is_expensive = not is_learned and player.is_slow and positions > MAX_JUDGED_POSITIONS
    max_positions = MAX_POSITIONS_IF_SLOW if is_expensive else MAX_JUDGED_POSITIONS
    num_judged = positions if isinstance(player, TablePlayer) else min(positions, max_positions)
    with terminal.progress_bar("comparing with perfect play", None):
        metrics: Result = {"optimal_move_rate": optimal_move_rate(player, num_judged)}
        metrics["positions_judged"] = num_judged
        if not is_learned and _is_stochastic(player):
            metrics["varies"] = True
        if is_expensive or ("varies" in metrics and positions > MAX_JUDGED_POSITIONS):
            return metrics
        first, second = worst_case_margins(player)
    value = solution(board).value()
    return metrics | {
        "worst_case_margin": {"first": first, "second": second},
        "perfect_margin": {"first": value, "second": -value},
    }


def _is_stochastic(player: Player) -> bool:
    sample = np.random.RandomState(0).randint(2**player.board.lines - 1, size=1024)
    first_choices, second_choices = (
        chosen_lines(player, sample, 0 * sample, seed=seed) for seed in (0, 1)
    )
    return bool(np.any(first_choices != second_choices))


def by_stage(run: Run, player: Player, count: int) -> Result:
    """Judges up to `count` positions at each stage, and writes the table `stages`.

    Returns the entry `stages` of `result.json`, or nothing if `count` is 0.
    """
    if not count:
        return {}
    with terminal.progress_bar("judging", count * len(stages.stages_of(player.board))) as advance:
        rows = [stage._asdict() for stage in stages.judge_by_stage(player, count, advance)]
    run.table("stages", rows)
    return {"stages": rows}


def summary(result: Result) -> terminal.Summary:
    """Returns the comparison as text and tables. It omits the stages if all positions were used."""
    positions = 2 ** parse_board(result["board"]).lines - 1
    is_complete = result.get("positions_judged") == positions
    return [*_optimality_summary(result), *_stages([] if is_complete else result.get("stages", []))]


def _stages(stage_counts: list[dict[str, int]]) -> terminal.Summary:
    def share(count: int, total: int) -> str:
        if not total:
            return "-"
        low, high = stats.wilson(count, total)
        return f"{count} of {total} ({low:.0%} to {high:.0%})"

    rows = [
        (
            stage["free_lines"],
            share(stage["kept_margin"], stage["positions"]),
            share(stage["kept_win"], stage["winnable"]),
        )
        for stage in stage_counts
    ]
    columns = "Free lines", "Keeps the best margin", "Keeps a forced win"
    title = "The player's moves at each stage of a game, with 95% confidence intervals"
    return [terminal.Table(title, columns, rows)] if rows else []


def _optimality_summary(result: Result) -> terminal.Summary:
    if "optimal_move_rate" not in result:
        return []
    # Rounded down, so that 100% means that every move is optimal.
    rate = int(result["optimal_move_rate"] * 10000) / 100
    if "worst_case_margin" not in result:
        judged = result["positions_judged"]
        return [f"The player's move is optimal in {rate:.2f}% of {judged:,} positions."]
    rows = [
        (
            f"Worst-case margin, moving {seat}",
            f"{result['worst_case_margin'][seat]:+d}",
            f"{result['perfect_margin'][seat]:+d}",
        )
        for seat in ("first", "second")
    ]
    rows.append(
        (f"Optimal moves in {result['positions_judged']:,} positions", f"{rate:.2f}%", "100%")
    )
    table = terminal.Table(
        "The player compared with perfect play", ("", "Player", "Perfect play"), rows
    )
    return [table, *([STOCHASTIC_NOTE] if result.get("varies") else [])]
