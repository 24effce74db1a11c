"""Trained players on disk."""

import os
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bluffbox_common import storage
from bluffbox_common.errors import InputError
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
        width, depth = network.entry.out_features, len(network.hidden) + 1
        header |= {"learner": "network", "width": width, "depth": depth}
        arrays = {_name(at): leaf for at, leaf in jax.tree.leaves_with_path(network)}
    storage.save(path, "player", VERSION, header, arrays)


def load_player(path: str | os.PathLike[str], simulations: int | None = None) -> Learned:
    """Opens the table or network of a `boxes_train` run, given its folder or its `player.npz`.

    A network searches before each move, for 200 `simulations` unless told otherwise; 0 is none.
    """
    if simulations is not None and simulations not in range(MAX_SIMULATIONS + 1):
        raise InputError(f"simulations must be from 0 to {MAX_SIMULATIONS}, not {simulations!r}")
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"there is no run folder or player file {path}")
    if path.is_dir() and not (path := path / FILE_NAME).exists():
        raise InputError(f"{path.parent} has no {FILE_NAME}; a finished boxes_train run has one")
    archive = storage.Archive(path, "player", VERSION)
    with archive.reading():
        learner = archive.header["learner"]
        if learner not in ("table", "network"):
            raise InputError(f"its learner is {learner!r}")
    if learner == "table" and simulations:
        raise InputError(f"search needs a network, but {path} holds a table")
    if learner == "table":
        return _table(archive)
    return _network(archive, SIMULATIONS if simulations is None else int(simulations))


def _table(archive: storage.Archive) -> Learned:
    with archive.reading():
        board = parse_board(archive.header["board"])
        layout.check_size(board)
        fold = layout.folding(board) if archive.header["symmetries"] else None
    return TablePlayer(board, _weights(archive, "q", (layout.rows(board, fold), board.lines)), fold)


def _network(archive: storage.Archive, simulations: int) -> Learned:
    # These bring in equinox and mctx, which a table can do without.
    from qlearn.network.model import QNetwork
    from qlearn.network.player import NetworkPlayer

    with archive.reading():
        board = parse_board(archive.header["board"])
        width, depth = archive.header["width"], archive.header["depth"]
        if not (0 < width <= MAX_WIDTH and 0 < depth <= MAX_DEPTH):
            raise InputError(f"its network is {width} wide and {depth} deep")
        shapes = jax.eval_shape(lambda: QNetwork(board, width, depth, jax.random.key(0)))
    network = jax.tree.map_with_path(lambda at, x: _weights(archive, _name(at), x.shape), shapes)
    return NetworkPlayer(board, network, simulations)


def _weights(archive: storage.Archive, name: str, shape: tuple[int, ...]) -> jax.Array:
    values = archive.array(name, shape, np.float32)
    with archive.reading():
        if not np.isfinite([values.min(), values.max()]).all():
            raise InputError(f"{name} holds numbers that are not finite")
    return jnp.asarray(values)


def _name(at: Any) -> str:
    return jax.tree_util.keystr(at, simple=True, separator=".")
