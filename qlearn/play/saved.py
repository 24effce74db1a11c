"""Trained players on disk."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bluffbox_common import pytrees, storage
from bluffbox_common.errors import InputError, check_number
from bluffbox_common.storage import CHECKPOINT
from qlearn.core.board import Board
from qlearn.core.notation import parse_board
from qlearn.core.options import MAX_SIMULATIONS, SIMULATIONS
from qlearn.players.base import Learned
from qlearn.table import layout
from qlearn.table.player import TablePlayer

FILE_NAME = "player.npz"
VERSION, CHECKPOINT_VERSION = 2, 1


def save_player(path: Path, player: Learned) -> None:
    header: dict[str, Any] = {"board": str(player.board)}
    if isinstance(player, TablePlayer):
        header |= {"learner": "table", "symmetries": player.fold is not None}
        arrays = {"q": player.q}
    else:
        from qlearn.network.kinds import shape_of

        network, rewards = player.network, player.rewards  # type: ignore[attr-defined]
        header |= {"learner": "network", **shape_of(network)}
        header |= {f"{name}_reward": float(value) for name, value in rewards._asdict().items()}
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
    archive = storage.Archive(path, "checkpoint", CHECKPOINT_VERSION)
    with archive.reading():
        facts = dict(archive.header["settings"])
    if "learner" not in facts:
        raise InputError(f"{path.parent} is not a boxes_train run")
    prefix = "state.learner." + "network." * (facts["learner"] == "network")
    facts = {name: text for name, text in facts.items() if text != "auto"}
    switches = {
        "symmetries": facts.get("symmetries") == "true",
        "chain_features": facts.get("chain_features") != "false",
    }
    return _Source(archive, facts | switches, prefix)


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
    from qlearn.network import kinds
    from qlearn.network.moves import Rewards
    from qlearn.network.player import NetworkPlayer

    facts: dict[str, Any] = {"model": "perceptron", "chain_features": True}  # as in version 1
    facts |= source.facts
    with source.archive.reading():
        shape = (
            facts["model"],
            int(facts["width"]),
            int(facts["depth"]),
            bool(facts["chain_features"]),
        )
        kinds.check_shape(*shape)
        rewards = [float(facts.get(f"{name}_reward", name == "box")) for name in Rewards._fields]
        for reward in rewards:
            check_number("a reward", reward, -1e6, 1e6)
    shapes = jax.eval_shape(lambda: kinds.make(board, jax.random.key(0), *shape))
    network = jax.tree.map_with_path(
        lambda at, x: _weights(source, pytrees.name_of(at), x.shape), shapes
    )
    return NetworkPlayer(board, network, simulations, Rewards(*map(jnp.float32, rewards)))


def _weights(source: _Source, name: str, shape: tuple[int, ...]) -> jax.Array:
    return jnp.asarray(source.archive.weights(source.prefix + name, shape))
