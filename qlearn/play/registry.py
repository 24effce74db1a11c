"""Players by name."""

import os
from collections.abc import Callable

from bluffbox_common import specs
from bluffbox_common.errors import InputError
from qlearn.core.board import Board
from qlearn.core.notation import as_board
from qlearn.play.saved import load_player
from qlearn.players import opponents
from qlearn.players.base import Player
from qlearn.players.plain import PythonPlayer

BUILT_IN: dict[str, Callable[[Board], Player]] = {
    "random": opponents.RandomPlayer,
    "greedy": opponents.GreedyPlayer,
    "chains": opponents.ChainsPlayer,
    "perfect": opponents.PerfectPlayer.on,
}


def make_player(
    name: str | os.PathLike[str] | Player,
    board: Board | str | None = None,
    simulations: int | None = None,
) -> Player:
    """Returns `random`, `greedy`, `chains` or `perfect` on `board`, or the run saved at `name`.

    A name may also be an import path, with options as in `my_module.Mine:depth=2`. It names a
    `Player`, its class, a function of `board` that makes one, or a plain function of one `Turn`.
    """
    board = None if board is None else as_board(board)
    if isinstance(name, Player):
        player = name
    elif is_saved(name):
        if not str(name) or not os.path.exists(os.path.expanduser(name)):
            raise InputError(
                f"{str(name)!r} is neither a run folder, an import path nor one of "
                f"{', '.join(BUILT_IN)}"
            )
        player = load_player(name, simulations)
    elif simulations:
        raise InputError(f"search needs a network, and {name} is not one")
    elif str(name).lower() in BUILT_IN:
        player = BUILT_IN[str(name).lower()](board or Board())
    else:
        player = _imported(str(name), board or Board())
    if board not in (None, player.board):
        shown = type(name).__name__ if isinstance(name, Player) else name
        raise InputError(f"{shown} was trained on {player.board}, not {board}")
    return player


def is_saved(name: str | os.PathLike[str]) -> bool:
    """Returns whether `name` is to be read as a path."""
    if str(name).lower() in BUILT_IN:
        return False
    if not isinstance(name, str) or name.endswith(".npz") or os.path.exists(name):
        return True
    return not specs.is_import_path(specs.split(name)[0])


def _imported(spec: str, board: Board) -> Player:
    name, settings = specs.split(spec)
    maker = specs.imported(name)
    if isinstance(maker, Player) and not settings:
        return maker
    if specs.sole_argument(maker) not in (None, "board") and not settings:
        return PythonPlayer(board, maker)
    if callable(maker) and isinstance(player := specs.made(name, maker, settings, board), Player):
        return player
    raise InputError(
        f"{name} is not a qlearn.Player, something that makes one, or a function of a Turn"
    )
