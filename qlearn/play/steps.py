"""Converts games from `play_games` or from a log into arrays of states and actions."""

import os
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import logs, pytrees, unrolling
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.errors import InputError
from qlearn.game import engine, notation
from qlearn.game.board import Board


class Steps(NamedTuple):
    """The moves of G games. After a game's end, `valid` is false and the other arrays are padding.

    Attributes:
        state: [G, L] The `State` before each move.
        action: [G, L] The move, or -1 for padding.
        valid: [G, L] Whether the entry is a real move.
        end: [G] The `State` after the last move.
    """

    state: engine.State
    action: Array
    valid: Array
    end: engine.State


def steps_of(
    board: Board | str, games: tuple[engine.State, Array] | str | os.PathLike[str]
) -> Steps:
    """Returns every move of some games, together with the state before that move.

    Args:
        board: The board on which the games were played.
        games: The pair that `play_games` returned, or the path of a game log or of its run folder.
            A game in a log needs only its `lines`, counted from 1, and may be unfinished.

    Returns:
        The arrays `state`, `action` and `valid`, all [G, L], and each game's final state `end` [G].
    """
    board = notation.as_board(board)
    if isinstance(games, str | os.PathLike):
        return _of_log(board, games)
    if not isinstance(games, tuple) or not isinstance(games[0], engine.State):
        raise InputError(
            "games must be the path of a log, or the pair (states, actions) that play_games returns"
        )
    if games[0].board != board:
        raise InputError(f"the games are from a {games[0].board} board, and not from {board}")
    unrolling.check_size(games[0], *games[1].shape)
    return _unrolled(board, games[1], forfeits=True)


def _of_log(board: Board, path: str | os.PathLike[str]) -> Steps:
    if (run_board := logs.flag_of_run(path, "board")) and notation.parse_board(run_board) != board:
        raise InputError(f"the games in {path} are from a {run_board} board, and not from {board}")

    def read(record: logs.Record) -> tuple[list[int], object]:
        return notation.logged_lines(record.get("lines"), board), record.get("scores")

    games = logs.read_all(path, read)
    unrolling.check_size(engine.init(board), len(games), board.lines)
    padded = [lines + [0] * (board.lines - len(lines)) for lines, _ in games]
    steps = _unrolled(board, np.array(padded, np.int32) - 1, forfeits=False)
    for number, (scores, game) in enumerate(zip(steps.end.scores.tolist(), games, strict=True), 1):
        if game[1] not in (None, scores):
            raise InputError(
                f"game {number} of {path} has the scores {game[1]}, but on a {board} board its "
                f"lines give {scores}"
            )
    return steps


@jit(static=("board", "forfeits"), tuning=SMALL_OPERATIONS)
def _unrolled(board: Board, actions: Array, forfeits: bool) -> Steps:
    """Replays the `actions` [G, L].

    If `forfeits` is true, an action of -1 is an illegal move. Otherwise it is padding.
    """

    def move(state: engine.State, action: Array) -> tuple[engine.State, tuple[engine.State, Array]]:
        is_played = ~state.terminated & (forfeits | (action >= 0))
        after = pytrees.where(is_played, engine.step(board, state, action), state)
        return after, (state, is_played & ~after.illegal)

    end, (states, valid) = unrolling.vmap_in_blocks(
        lambda lines: lax.scan(move, engine.init(board), lines), actions
    )
    return Steps(states, jnp.where(valid, actions, -1), valid, end)
