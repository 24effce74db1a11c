"""Players by name."""

import os
from collections.abc import Callable

from bluffbox_common.errors import InputError
from qlearn.core.board import Board
from qlearn.play.saved import load_player
from qlearn.players import opponents
from qlearn.players.base import Player

BUILT_IN: dict[str, Callable[[Board], Player]] = {
    "random": opponents.RandomPlayer,
    "greedy": opponents.GreedyPlayer,
    "chains": opponents.ChainsPlayer,
    "perfect": opponents.PerfectPlayer.on,
}


def make_player(name: str, board: Board | None = None, simulations: int | None = None) -> Player:
    """Returns `random`, `greedy`, `chains` or `perfect` on `board`, or the run saved at `name`."""
    if str(name).lower() in BUILT_IN:
        if simulations:
            raise InputError(f"search needs a network, and {name} is not one")
        return BUILT_IN[name.lower()](board or Board())
    if not name or not os.path.exists(os.path.expanduser(name)):
        raise InputError(f"{name!r} is neither a run folder nor one of {', '.join(BUILT_IN)}")
    player = load_player(name, simulations)
    if board not in (None, player.board):
        raise InputError(f"{name} was trained on {player.board}, not {board}")
    return player
