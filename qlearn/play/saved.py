"""Trained players on disk."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bluffbox_common import pytrees, storage
from bluffbox_common.errors import InputError
from bluffbox_common.storage import CHECKPOINT
from qlearn.core.board import Board
from qlearn.core.notation import parse_board
from qlearn.core.options import MAX_DEPTH, MAX_SIMULATIONS, MAX_WIDTH, SIMULATIONS
from qlearn.players.base import Learned
from qlearn.table import layout
from qlearn.table.player import TablePlayer

FILE_NAME = "player.npz"
VERSION = 1


def save_player(path: Path, player: Learned) -> None:
    header: dict[str, Any] = {"board": str(player.board)}
    if isinstance(player, TablePlayer):
        header |= {"learner": "table", "symmetries": player.fold is not None}
        arrays = {"q": player.q}
    else:
        network = player.network  # type: ignore[attr-defined]
        header |= {"learner": "network", "width": network.width, "depth": network.depth}
        arrays = {pytrees.name_of(at): leaf for at, leaf in jax.tree.leaves_with_path(network)}
    storage.save(path, "player", VERSION, header, arrays)


def load_player(path: str | os.PathLike[str], simulations: int | None = None) -> Learned:
    """Opens the table or network of a `boxes_train` run, given its folder or its `player.npz`.

    An unfinished run gives the player of its last checkpoint.
    A network searches before each move, for 200 `simulations` unless told otherwise; 0 is none.
    """
    if simulations is not None and simulations not in range(MAX_SIMULATIONS + 1):
        raise InputError(f"simulations must be from 0 to {MAX_SIMULATIONS}, not {simulations!r}")
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"there is no run folder or player file {path}")
    if path.is_dir():
        if not (
            found := [path / name for name in (FILE_NAME, CHECKPOINT) if (path / name).exists()]
        ):
            raise InputError(
                f"{path} has no {FILE_NAME} or {CHECKPOINT}; a boxes_train run has one"
            )
        path = found[0]
    source = _checkpoint(path) if path.name == CHECKPOINT else _finished(path)
    with source.archive.reading():
        learner, board = source.facts["learner"], parse_board(source.facts["board"])
        if learner not in ("table", "network"):
            raise InputError(f"its learner is {learner!r}")
    if learner == "table" and simulations:
        raise InputError(f"search needs a network, but {path} holds a table")
    if learner == "table":
        return _table(source, board)
    return _network(source, board, SIMULATIONS if simulations is None else int(simulations))


class _Source(NamedTuple):
    archive: storage.Archive
    facts: dict[str, Any]
    prefix: str = ""  # of its arrays' names


def _finished(path: Path) -> _Source:
    archive = storage.Archive(path, "player", VERSION)
    return _Source(archive, archive.header)


def _checkpoint(path: Path) -> _Source:
    archive = storage.Archive(path, "checkpoint", VERSION)
    with archive.reading():
        facts = dict(archive.header["settings"])
    if "learner" not in facts:
        raise InputError(f"{path.parent} is not a boxes_train run")
    prefix = "state.learner." + "network." * (facts["learner"] == "network")
    return _Source(archive, facts | {"symmetries": facts.get("symmetries") == "true"}, prefix)


def _table(source: _Source, board: Board) -> Learned:
    with source.archive.reading():
        layout.check_size(board)
        fold = layout.folding(board) if source.facts["symmetries"] else None
    shape = layout.rows(board, fold), board.lines
    if source.facts.get("update") == "double":
        return TablePlayer(board, _weights(source, "q", (2, *shape)).mean(0), fold)
    return TablePlayer(board, _weights(source, "q", shape), fold)


def _network(source: _Source, board: Board, simulations: int) -> Learned:
    # These bring in equinox and mctx, which a table can do without.
    from qlearn.network.model import QNetwork
    from qlearn.network.player import NetworkPlayer

    with source.archive.reading():
        width, depth = int(source.facts["width"]), int(source.facts["depth"])
        if not (0 < width <= MAX_WIDTH and 0 < depth <= MAX_DEPTH):
            raise InputError(f"its network is {width} wide and {depth} deep")
    shapes = jax.eval_shape(lambda: QNetwork(board, width, depth, jax.random.key(0)))
    network = jax.tree.map_with_path(
        lambda at, x: _weights(source, pytrees.name_of(at), x.shape), shapes
    )
    return NetworkPlayer(board, network, simulations)


def _weights(source: _Source, name: str, shape: tuple[int, ...]) -> jax.Array:
    return jnp.asarray(source.archive.weights(source.prefix + name, shape))
