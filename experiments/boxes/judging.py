"""A player's exact record, over whole small boards and at stages of any."""

import functools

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

QUICK_POSITIONS = 2**17  # Every position of 2x3. A network is judged on no more than this.


def can_judge(board: Board) -> bool:
    return board.lines <= judge.MAX_LINES


@functools.lru_cache(1)
def solution(board: Board) -> Solution:
    return solve(board)


def optimal_move_rate(player: Player, sample: int | None) -> float:
    policy = functools.partial(chosen_lines, player)
    return judge.optimal_move_rate(solution(player.board), policy, sample)


def worst_case_margins(player: Learned) -> tuple[int, int]:
    return judge.worst_case_margins(
        player.board, functools.partial(chosen_lines, player), player.sees_score
    )


def exact_record(player: Learned) -> Result:
    """Returns the keys of `result.json` that describe the greedy player, without search."""
    if not can_judge(board := player.board):
        return {}
    positions = 2**board.lines - 1
    judged = positions if isinstance(player, TablePlayer) else min(positions, QUICK_POSITIONS)
    with terminal.progress_bar("judging by exact play", None):
        rate, (first, second) = optimal_move_rate(player, judged), worst_case_margins(player)
    value = solution(board).value()
    return {
        "optimal_move_rate": rate,
        "positions_judged": judged,
        "worst_case_margin": {"first": first, "second": second},
        "perfect_margin": {"first": value, "second": -value},
    }


def by_stage(run: Run, player: Player, count: int) -> Result:
    """Returns the result's key for `count` positions at each stage, and writes its table."""
    if not count:
        return {}
    with terminal.progress_bar("judging", count * len(stages.stages_of(player.board))) as advance:
        rows = [stage._asdict() for stage in stages.judged(player, count, advance)]
    run.table("stages", rows)
    return {"stages": rows}


def summary(result: Result) -> terminal.Summary:
    """A sample of stages adds nothing where every position has been judged."""
    positions = 2 ** parse_board(result["board"]).lines - 1
    is_complete = result.get("positions_judged") == positions
    return [*_whole_board(result), *_stages([] if is_complete else result.get("stages", []))]


def _stages(found: list[dict[str, int]]) -> terminal.Summary:
    def share(count: int, total: int) -> str:
        return terminal.percent(count / total, stats.wilson(count, total)) if total else "-"

    rows = [
        (
            one["free_lines"],
            one["positions"],
            share(one["kept_margin"], one["positions"]),
            one["winnable"],
            share(one["kept_win"], one["winnable"]),
        )
        for one in found
    ]
    columns = "Free lines", "Positions", "Keeps the margin", "Winnable", "Keeps the win"
    return [terminal.Table("Its moves at each stage of a game", columns, rows)] if rows else []


def _whole_board(result: Result) -> terminal.Summary:
    if "optimal_move_rate" not in result:
        return []
    rate = int(result["optimal_move_rate"] * 10000) / 100  # Down, so that 100% means every one.
    if "worst_case_margin" not in result:
        return [f"Its move is optimal in {rate:.2f}% of {result['positions_judged']:,} positions."]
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
    return [terminal.Table("The greedy player, judged exactly", ("", "Learned", "Perfect"), rows)]
