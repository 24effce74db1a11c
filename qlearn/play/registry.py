"""Players by name."""

import os
from collections.abc import Callable
from typing import Any

from bluffbox_common import specs
from bluffbox_common.errors import InputError
from qlearn.core.board import Board
from qlearn.core.notation import as_board
from qlearn.core.options import SIMULATIONS
from qlearn.play.saved import load_player
from qlearn.players import opponents
from qlearn.players.base import Player
from qlearn.players.plain import PythonPlayer


def _expert(board: Board, simulations: int = SIMULATIONS, solver: bool = True) -> Player:
    # These bring in equinox and mctx, which other players can do without.
    from qlearn.network import expert, kinds
    from qlearn.network.player import NetworkPlayer

    shipped: Any = load_player(expert.WEIGHTS, simulations)
    kind = expert.Expert if solver else NetworkPlayer
    return kind(board, kinds.on_board(shipped.network, board), simulations, shipped.rewards)


BUILT_IN: dict[str, Callable[..., Player]] = {
    "random": opponents.RandomPlayer,
    "greedy": opponents.GreedyPlayer,
    "chains": opponents.ChainsPlayer,
    "perfect": opponents.PerfectPlayer.on,
    "expert": _expert,
}


def make_player(
    name: str | os.PathLike[str] | Player,
    board: Board | str | None = None,
    simulations: int | None = None,
) -> Player:
    """Returns `random`, `greedy`, `chains`, `perfect` or `expert` on `board`, or a saved run.

    `expert:solver=false` is its network and search alone.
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
    elif simulations and built_in(name) != "expert":
        raise InputError(f"search needs a network, and {name} is not one")
    elif known := built_in(name):
        settings = specs.split(str(name))[1]
        if known == "expert" and simulations is not None:
            settings.append(f"simulations={simulations}")
        player = specs.made(known, BUILT_IN[known], settings, board or Board())
    else:
        player = _imported(str(name), board or Board())
    if board not in (None, player.board):
        shown = type(name).__name__ if isinstance(name, Player) else name
        raise InputError(f"{shown} was trained on {player.board}, not {board}")
    return player


def built_in(name: str | os.PathLike[str]) -> str | None:
    """Returns the built-in player that `name` names, without its options, if it names one."""
    return known if (known := specs.split(str(name))[0].lower()) in BUILT_IN else None


def is_saved(name: str | os.PathLike[str]) -> bool:
    """Returns whether `name` is to be read as a path."""
    if built_in(name):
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
