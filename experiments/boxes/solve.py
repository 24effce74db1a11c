"""A solved position, with the value of each line."""

import dataclasses

import numpy as np

from experiments.boxes import screen
from experiments.boxes_solve import Config
from experiments.flags.config import about
from experiments.output import charts, terminal
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from qlearn.core import notation
from qlearn.core.board import Board, describe, grids
from qlearn.exact import solver
from qlearn.players.base import replay


def run(config: Config) -> Finished:
    with about("board"):
        board = notation.parse_board(config.board)
    with about("lines"):
        lines = notation.parse_lines(config.lines, board)
    with about("board", "lines"):
        whole = solver.solves_whole(board, len(lines))
    settled = dataclasses.replace(config, board=str(board), lines=",".join(map(str, lines)))
    return execute(settled, lambda run: _work(run, board, lines, whole))


def _work(run: Run, board: Board, lines: list[int], whole: bool) -> Result:
    with terminal.progress_bar(
        "positions", 2 ** (board.lines - len(lines) * (not whole))
    ) as advance:
        solution = solver.solve(board, lines, advance=advance)
    state, future = replay(board, lines), solution.value(lines)
    mover, scores = int(state.current_player), np.asarray(state.scores).tolist()
    result = {
        "board": str(board),
        "lines": lines,
        "to_move": ("first", "second")[mover],
        "scores": scores,
        "value": scores[0] - scores[1] + (-future if mover else future),
        "moves": [{"line": n, "value": value} for n, value in solution.move_values(lines).items()],
    }
    run.table("moves", result["moves"])
    run.plot(
        "move_values", _draw, board, result, width=max(board.columns + 1, 5), height=board.rows + 2
    )
    return result


def summary(result: Result) -> terminal.Summary:
    board, moves = notation.parse_board(result["board"]), result["moves"]
    rows = [
        (", ".join(str(move["line"]) for move in moves if move["value"] == value), f"{value:+d}")
        for value in sorted({move["value"] for move in moves}, reverse=True)
    ]
    title = f"The {result['to_move']} player is to move"
    return [
        describe(board),
        screen.picture(board, replay(board, result["lines"])).plain,
        *([terminal.Table(title, ("Lines", "Its margin from here on"), rows)] if rows else []),
        f"With perfect play the first player's final margin is {result['value']:+d}.",
    ]


def _draw(figure: charts.Figure, board: Board, result: Result) -> None:
    axes, values = figure.subplots(), {move["line"]: move["value"] for move in result["moves"]}
    for down, grid in enumerate(grids(board)):
        for (row, column), line in np.ndenumerate(grid + 1):
            x, y = np.array([column, column + 1 - down]), np.array([row, row + down])
            if line not in values:
                axes.plot(x, y, color="black", linewidth=3)
                continue
            best = values[line] == max(values.values())
            style = {"color": "C0", "weight": "bold"} if best else {"color": "gray"}
            axes.text(x.mean(), y.mean(), f"{values[line]:+d}", ha="center", va="center", **style)
    axes.scatter(*np.mgrid[: board.columns + 1, : board.rows + 1], color="black")
    axes.set(aspect="equal", ylim=(board.rows + 0.3, -0.3), xlim=(-0.3, board.columns + 0.3))
    axes.set_title("The mover's margin after each line")
    axes.axis("off")
