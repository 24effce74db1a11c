"""`boxes_values`: shows a trained player's Q-values in one position."""

import dataclasses
import functools
from typing import BinaryIO

import numpy as np

from bluffbox_common.errors import InputError
from experiments.boxes import players, positions, screen
from experiments.boxes_values import Config
from experiments.output import terminal, tidy
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from qlearn.game import svg
from qlearn.game.board import describe
from qlearn.players.base import Learned, line_values
from qlearn.table.player import TablePlayer


def run(config: Config) -> FinishedRun:
    if not config.player:
        raise InputError(
            "give the folder of a boxes_train run, as in: bluffbox boxes_values runs/table"
        )
    player = players.load("player", config.player, players.board_of(config.board), 0)
    if not isinstance(player, Learned):
        raise InputError(
            f"--player: {config.player} has no Q-values; only a trained table or network has them"
        )
    if config.table and not isinstance(player, TablePlayer):
        raise InputError(f"--table needs a Q-table, and {config.player} is not one")
    position = positions.from_flags(player.board, config.position, config.first_line, config.lines)

    def work(run: Run) -> Result:
        values = line_values(player, state := position.state())
        run.write("values.svg", svg.draw(state, values))
        moves = [{"line": line, "value": value} for line, value in values.items()]
        run.table("moves", moves)
        if config.table and isinstance(player, TablePlayer):
            run.write("q_table.csv", functools.partial(_write_table, player))
        return positions.to_result(position) | {"moves": moves}

    resolved = dataclasses.replace(
        config,
        player=players.with_absolute_paths(config.player),
        **positions.to_flags(position, config.position),
    )
    return execute(resolved, work)


def _write_table(player: TablePlayer, file: BinaryIO) -> None:
    """Writes a row for each of the table's positions, with a column for each line."""
    q, lines = np.asarray(player.q), range(1, player.board.lines + 1)
    masks = np.arange(len(q)) if player.fold is None else np.asarray(player.fold.position)

    def row(mask: int, values: np.ndarray) -> list[str]:
        drawn = [line for line in lines if mask >> line - 1 & 1]
        cells = ("" if n in drawn else f"{x:.7g}" for n, x in enumerate(values.tolist(), 1))
        return [" ".join(map(str, drawn)), *cells]

    columns = ["drawn", *(f"line_{line}" for line in lines)]
    tidy.write(file, columns, map(row, masks.tolist(), q))


def summary(result: Result) -> terminal.Summary:
    position = positions.from_result(result)
    board, state = position.board, position.state()
    values = {move["line"]: move["value"] for move in result["moves"]}
    ending = "The game is over."
    if values:
        mover, best = "AB"[int(state.current_player)], max(values, key=values.__getitem__)
        ending = f"{mover} is to move. Line {best} has the highest Q-value."
    return [describe(board), screen.picture(board, state, values=values).plain, ending]
