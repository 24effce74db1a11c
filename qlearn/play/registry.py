"""Makes a player from a built-in name, a saved run or an import path."""

import os
from pathlib import Path
from typing import Any

from bluffbox_common import formats, instantiate, saved_objects
from bluffbox_common.errors import InputError
from bluffbox_common.specs import Kind, Spec
from qlearn.game.board import Board
from qlearn.game.notation import as_board
from qlearn.play import names
from qlearn.play.names import BUILT_IN, LOADERS
from qlearn.players.base import Player
from qlearn.players.plain import PythonPlayer

PlayerName = str | os.PathLike[str] | Player  # or the player itself


def make_player(
    name: PlayerName,
    board: Board | str | None = None,
    simulations: int | None = None,
) -> Player:
    """Returns the player that `name` specifies, on `board`.

    `name` is a built-in player (`random`, `greedy`, `chains`, `perfect` or `expert`), the path of a
    saved run, or an import path. `expert:solver=false` is the expert's network and search without
    its exact solver.

    An import path can have options, as in `my_module.Mine:depth=2`. It can refer to a `Player`, a
    subclass of `Player`, a function of `board` that returns a `Player`, or a plain Python function
    of one `Turn`.
    """
    board = None if board is None else as_board(board)
    if isinstance(name, Player):
        player = name
    elif isinstance(name, str | os.PathLike):
        player = _from_spec(names.parse(name), board or Board(), simulations)
    else:
        raise InputError(f"a player must be a name or a qlearn.Player, not {name!r}")
    if board not in (None, player.board):
        if isinstance(name, Player):
            raise InputError(f"{type(name).__name__} was made for {player.board}, not {board}")
        raise InputError(f"{name} was trained on {player.board}, not {board}")
    return player


def can_search(spec: Spec) -> bool:
    """Returns whether `spec` may name a network, which takes the option `simulations`."""
    return spec.is_saved or spec.built_in == "expert"


def _from_spec(spec: Spec, board: Board, simulations: int | None) -> Player:
    if spec.kind is Kind.UNKNOWN:
        raise InputError(
            f"{spec.text!r} is neither a run folder, an import path nor one of "
            f"{', '.join(BUILT_IN)}"
        )
    if spec.is_saved and not simulations:
        path = Path(spec.name).expanduser()
        if pytree_file := formats.find_file(path, formats.PYTREE):
            return instantiate.build(spec, lambda: saved_objects.load(pytree_file, Player))  # type: ignore[type-abstract]
        if file := formats.find_file(path, formats.LEARNER):
            return instantiate.build(spec, lambda: LOADERS["learner"](file))
    if simulations is not None and can_search(spec):
        if spec.has("simulations"):
            raise InputError(f"the option simulations of {spec.name} is given twice")
        spec = spec.with_option("simulations", simulations)
    elif simulations:
        raise InputError(f"simulations applies only to a network, and {spec.text} is not a network")
    if spec.is_saved:
        return instantiate.build(
            spec, lambda simulations=None: LOADERS["player"](spec.name, simulations)
        )
    if spec.built_in:
        return instantiate.build(spec, BUILT_IN[spec.built_in], board)
    imported = instantiate.import_object(spec.name)
    return instantiate.record_as_input(spec, _from_import(spec, imported, board))


def _from_import(spec: Spec, imported: Any, board: Board) -> Player:
    if isinstance(imported, Player) and not spec.options:
        return imported
    if instantiate.sole_argument(imported) not in (None, "board") and not spec.options:
        return PythonPlayer(board, imported)
    player = instantiate.build(spec, imported, board) if callable(imported) else None
    if isinstance(player, Player):
        return player
    raise InputError(
        f"{spec.name} is not a qlearn.Player, a class or function that returns one, or a function "
        "that takes a qlearn.Turn"
    )
