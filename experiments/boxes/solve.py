"""`boxes_solve`: solves a position, and gives the value of each free line.

A line's value is the margin on the remaining boxes: the boxes that the player to move will still
win, minus those that the opponent will win, if both play perfectly after that line.
"""

import dataclasses

import numpy as np

from experiments.boxes import players, positions, screen
from experiments.boxes_solve import Config
from experiments.output import charts, terminal
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from qlearn.game.board import Board, describe, grids
from qlearn.game.position import Position
from qlearn.solver.solution import Bounds, lines_to_tabulate, solve


def run(config: Config) -> FinishedRun:
    position = positions.from_flags(
        players.board_of(config.board), config.position, config.first_line, config.lines
    )
    resolved = dataclasses.replace(config, **positions.to_flags(position, config.position))
    return execute(resolved, lambda run: _work(run, config, position))


def _work(run: Run, config: Config, position: Position) -> Result:
    board, state = position.board, position.state()
    (low, high), moves = _solved(config, position)
    mover, (first, second) = int(state.current_player), state.scores.tolist()
    is_ordered, is_exact = position.owners is None, low == high
    result: Result = positions.to_result(position) | {
        "to_move": ("first", "second")[mover] if is_ordered else None,
        "scores": [first, second],
        "value": first - second + (-low if mover else low) if is_ordered and is_exact else None,
        "bounds": [low, high],
        "moves": [
            {"line": line, "value": line_low if line_low == line_high else None}
            | (
                {}
                if all(a == b for a, b in moves.values())
                else {"low": line_low, "high": line_high}
            )
            for line, (line_low, line_high) in moves.items()
        ],
    }
    run.table("moves", result["moves"])
    run.plot(
        "move_values", _draw, board, result, width=max(board.columns + 1, 5), height=board.rows + 2
    )
    return result


def _solved(config: Config, position: Position) -> tuple[Bounds, dict[int, Bounds]]:
    board, lines, searched = position.board, list(position.lines), 0
    if (table_lines := lines_to_tabulate(board, lines, config.memory)) is not None:
        with terminal.progress_bar("positions", 2 ** len(table_lines)) as advance:
            solution = solve(board, lines, advance=advance, memory=config.memory)
        return solution.bounds(lines), solution.move_bounds(lines)

    def show(nodes: int) -> None:
        nonlocal searched
        searched += nodes
        margin = _range_text(*solution.bounds(lines, 0))
        retitle(f"{searched:,} positions searched; the margin is {margin}")

    solution = solve(board, lines, advance=show, memory=config.memory, seconds=config.seconds)
    try:
        with terminal.status("starting the search") as retitle:
            moves = solution.move_bounds(lines)
    except KeyboardInterrupt:
        margin = _range_text(*solution.bounds(lines, 0))
        terminal.say(f"For the player to move, the margin on the remaining boxes is {margin}.")
        raise
    return solution.bounds(lines, 0), moves


def _range_text(low: int, high: int) -> str:
    return f"{low:+d}" if low == high else f"{low:+d} to {high:+d}"


def _bounds(result: Result) -> dict[int, Bounds]:
    return {
        move["line"]: (move.get("low", move["value"]), move.get("high", move["value"]))
        for move in result["moves"]
    }


def summary(result: Result) -> terminal.Summary:
    position, moves = positions.from_result(result), _bounds(result)
    rows = [
        (", ".join(str(line) for line in moves if moves[line] == bounds), _range_text(*bounds))
        for bounds in sorted(set(moves.values()), reverse=True)
    ]
    title = f"The {result['to_move']} player is to move"
    if result["to_move"] is None:
        title = "The position does not say who is to move"
    if result["value"] is None:
        margin = _range_text(*result["bounds"])
        ending = f"the player to move has a margin of {margin} on the remaining boxes"
    else:
        ending = f"the first player's final margin is {result['value']:+d}"
    picture = screen.picture(position.board, position.state())
    parts: terminal.Summary = [describe(position.board), picture.plain]
    if rows:
        parts.append(terminal.Table(title, ("Lines", "Margin on the remaining boxes"), rows))
    if any(low < high for low, high in moves.values()):
        parts.append(
            "The search ran out of time, so some margins are only ranges; raise --seconds."
        )
    return [*parts, f"With perfect play, {ending}."]


def _draw(figure: charts.Figure, board: Board, result: Result) -> None:
    axes, values = figure.subplots(), _bounds(result)
    for is_vertical, grid in enumerate(grids(board)):
        for (row, column), line in np.ndenumerate(grid + 1):
            x, y = np.array([column, column + 1 - is_vertical]), np.array([row, row + is_vertical])
            if line not in values:
                axes.plot(x, y, color="black", linewidth=3)
                continue
            label = _range_text(*values[line]).replace(" to ", "\nto ")
            is_best = values[line] == max(values.values())
            style = {"color": "C0", "weight": "bold"} if is_best else {"color": "gray"}
            axes.text(x.mean(), y.mean(), label, ha="center", va="center", **style)
    axes.scatter(*np.mgrid[: board.columns + 1, : board.rows + 1], color="black")
    axes.set(aspect="equal", ylim=(board.rows + 0.3, -0.3), xlim=(-0.3, board.columns + 0.3))
    axes.set_title("Each line's margin on the remaining boxes, for the player to move")
    axes.axis("off")
