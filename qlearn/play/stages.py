"""Compares any player's moves with the solver's, at several stages of a game on any board.

A stage is defined by its number of free lines.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from qlearn.game import engine
from qlearn.game.board import Board
from qlearn.play.match import play_games
from qlearn.players.base import Player, choose_line, replay
from qlearn.players.opponents import ChainsPlayer
from qlearn.solver.solution import solve

STAGE_SPACING, MAX_FREE_LINES = 4, 32  # free lines
SOLVER_GIGABYTES = 0.2


class Stage(NamedTuple):
    """Counts of the distinct positions that were judged at one stage."""

    free_lines: int
    positions: int
    kept_margin: int  # positions in which the player's move keeps the optimal margin
    winnable: int  # positions in which the player can force a win
    kept_win: int  # winnable positions in which the player can still force a win after its move


def stages_of(board: Board) -> range:
    return range(STAGE_SPACING, min(board.lines, MAX_FREE_LINES) + 1, STAGE_SPACING)


def judge_by_stage(
    player: Player, count: int, advance: Callable[[int], None] = lambda done: None
) -> list[Stage]:
    """Judges the player's move at each stage of `count` fixed games, and returns the counts.

    The games are played by `chains` against itself, and are the same in every call. A position that
    occurs in several games counts once.
    """
    board, chains = player.board, ChainsPlayer(player.board)
    games = np.asarray(play_games(chains, chains, jax.random.key(0), np.arange(count))[1]) + 1
    solution, stages = solve(board, memory=SOLVER_GIGABYTES), []
    for free in stages_of(board):
        # For each position, the mover's optimal final margin before and after the player's move.
        margins = {}
        for n, lines in enumerate(games[:, : board.lines - free].tolist()):
            state = replay(board, lines)
            if (position := (frozenset(lines), int(engine.lead(state)))) not in margins:
                lines_after = [*lines, choose_line(player, state, n)]
                after = replay(board, lines_after)
                sign = 1 if after.current_player == state.current_player else -1
                margins[position] = (
                    int(engine.lead(state)) + solution.value(lines),
                    sign * (int(engine.lead(after)) + solution.value(lines_after)),
                )
            advance(1)
        best, achieved = np.array(list(margins.values())).T
        counts = (int(x.sum()) for x in (achieved == best, best > 0, achieved > 0))
        stages.append(Stage(free, len(margins), *counts))
    return stages
