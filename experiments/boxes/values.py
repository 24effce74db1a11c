"""A trained player's Q-values in one position."""

import dataclasses

from bluffbox_common.errors import InputError
from experiments.boxes import players, screen
from experiments.boxes_values import Config
from experiments.flags.config import about
from experiments.output import terminal
from experiments.runs import compiling
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from qlearn.core import notation
from qlearn.core.board import describe
from qlearn.players.base import Learned, replay


def run(config: Config) -> Finished:
    compiling.configure()
    if not config.player:
        raise InputError("name a boxes_train run, as in: bluffbox boxes_values runs/table")
    player = players.load("player", config.player, players.board_of(config.board), 0)
    if not isinstance(player, Learned):
        raise InputError(
            f"--player: {config.player} has no Q-values; a trained table or network does"
        )
    with about("lines"):
        lines = notation.parse_lines(config.lines, player.board)

    def work(run: Run) -> Result:
        run.write("values.svg", player.picture(lines))
        moves = [{"line": n, "value": value} for n, value in player.move_values(lines).items()]
        run.table("moves", moves)
        return {"board": str(player.board), "lines": lines, "moves": moves}

    name, drawn = players.anchored(config.player), ",".join(map(str, lines))
    return execute(
        dataclasses.replace(config, player=name, board=str(player.board), lines=drawn), work
    )


def summary(result: Result) -> terminal.Summary:
    board = notation.parse_board(result["board"])
    state, values = (
        replay(board, result["lines"]),
        {move["line"]: move["value"] for move in result["moves"]},
    )
    ending = "The game is over."
    if values:
        mover, best = "AB"[int(state.current_player)], max(values, key=values.__getitem__)
        ending = f"{mover} is to move. Line {best} has the highest Q."
    return [describe(board), screen.picture(board, state, values=values).plain, ending]
