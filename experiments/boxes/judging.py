"""A player's exact record, over whole small boards and at stages of any."""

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

QUICK_POSITIONS = 2**17  # Every position of 2x3. A network is judged on no more than this,
SLOW_POSITIONS = 2**13  # and on a larger board a user's slow player on this.
VARIES = "It draws random numbers, so its worst case is against an opponent who foresees them."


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


def exact_record(player: Player) -> Result:
    """Returns the keys of `result.json` that describe a player. A network is without its search."""
    if not can_judge(board := player.board):
        return {}
    positions, is_ours = 2**board.lines - 1, isinstance(player, Learned)
    # A user's player that is slow, or varies, would be asked about millions of positions.
    is_dear = not is_ours and player.is_slow and positions > QUICK_POSITIONS
    most = SLOW_POSITIONS if is_dear else QUICK_POSITIONS
    judged = positions if isinstance(player, TablePlayer) else min(positions, most)
    with terminal.progress_bar("judging by exact play", None):
        found: Result = {"optimal_move_rate": optimal_move_rate(player, judged)}
        found["positions_judged"] = judged
        if not is_ours and _varies(player):
            found["varies"] = True
        if is_dear or ("varies" in found and positions > QUICK_POSITIONS):
            return found
        first, second = worst_case_margins(player)
    value = solution(board).value()
    return found | {
        "worst_case_margin": {"first": first, "second": second},
        "perfect_margin": {"first": value, "second": -value},
    }


def _varies(player: Player) -> bool:
    some = np.random.RandomState(0).randint(2**player.board.lines - 1, size=1024)
    once, again = (chosen_lines(player, some, 0 * some, seed=seed) for seed in (0, 1))
    return bool(np.any(once != again))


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
        if not total:
            return "-"
        low, high = stats.wilson(count, total)
        return f"{count} of {total} ({low:.0%} to {high:.0%})"

    rows = [
        (
            one["free_lines"],
            share(one["kept_margin"], one["positions"]),
            share(one["kept_win"], one["winnable"]),
        )
        for one in found
    ]
    columns = "Free lines", "Keeps the best margin", "Keeps a win that is there"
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
    table = terminal.Table("The player, judged exactly", ("", "It", "Perfect"), rows)
    return [table, *([VARIES] if result.get("varies") else [])]
