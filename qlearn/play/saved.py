"""Saves and loads trained players."""

import os
from pathlib import Path
from typing import Any, cast

import jax
import jax.numpy as jnp

from bluffbox_common import formats, pytrees, saved_objects
from bluffbox_common.errors import InputError, check_number
from bluffbox_common.trained import TrainedFile, TrainingArchive
from qlearn.game.board import Board
from qlearn.game.notation import parse_board
from qlearn.game.options import DEFAULT_SIMULATIONS, MAX_SIMULATIONS
from qlearn.players.base import Learned, Player, checked_player
from qlearn.table import layout
from qlearn.table.player import TablePlayer


def load_player(path: str | os.PathLike[str], simulations: int | None = None) -> Learned:
    """Loads the table or network of a `boxes_train` run, given its folder or its `player.npz`.

    For an unfinished run, it loads the player from the last checkpoint. A network searches before
    each move, with 200 `simulations` by default. `simulations=0` turns the search off.
    """
    if simulations is not None and simulations not in range(MAX_SIMULATIONS + 1):
        raise InputError(f"simulations must be from 0 to {MAX_SIMULATIONS}, not {simulations!r}")
    if any(
        formats.find_file(Path(path).expanduser(), file_format)
        for file_format in (formats.LEARNER, formats.PYTREE)
    ):
        raise InputError(f"{path} holds neither a table nor a Q-network; load it with make_player")
    source = TrainedFile(formats.PLAYER, "boxes_train", "learner").open(path)
    with source.archive.reading():
        learner, board = source.metadata["learner"], parse_board(source.metadata["board"])
        if learner not in ("table", "network"):
            raise InputError(f"its learner is {learner!r}, and not table or network")
    if learner == "table" and simulations:
        raise InputError(
            f"simulations applies only to a network, but {source.archive.path} holds a table"
        )
    if learner == "table":
        return _table(source, board)
    return _network(source, board, DEFAULT_SIMULATIONS if simulations is None else int(simulations))


def save_player(player: Player, folder: str | os.PathLike[str]) -> None:
    """Saves a player in `folder`. `make_player` and every command then accept that folder's path.

    It is the counterpart of `ni.save_agent`. The player of a `TableLearner` or a `NetworkLearner`
    is saved in the format of `boxes_train`, so `load_player` and `--start` also accept it. That
    format does not store a network's `simulations`, which you choose when you load it.

    Args:
        player: Any player.
        folder: The folder, which is created if necessary. A player already saved there is replaced.
    """
    from qlearn.network.player import NetworkPlayer  # Lazy, as it imports equinox and mctx.

    if type(checked_player(player)) in (TablePlayer, NetworkPlayer):
        cast(Any, player).save(saved_objects.new_file(folder, formats.PLAYER))
    else:
        saved_objects.save(player, folder)


def load_expert(
    board: Board, simulations: int = DEFAULT_SIMULATIONS, solver: bool = True
) -> Player:
    """Loads the shipped network for `board`, with or without the `solver` that checks its moves."""
    # Lazy imports: these modules load equinox and mctx, which other players do not need.
    from qlearn.network import architectures, expert
    from qlearn.network.player import NetworkPlayer

    shipped = load_player(expert.WEIGHTS, simulations)
    assert isinstance(shipped, NetworkPlayer)
    player_class = expert.Expert if solver else NetworkPlayer
    return player_class(
        board, architectures.on_board(shipped.network, board), simulations, shipped.rewards
    )


def _table(source: TrainingArchive, board: Board) -> Learned:
    with source.archive.reading():
        layout.check_size(board)
        folded = source.metadata["symmetries"] in (True, "true")
        fold = layout.folding(board) if folded else None
    shape = layout.rows(board, fold), board.lines
    if source.metadata.get("update") == "double":
        return TablePlayer(board, source.weights("", "q", (2, *shape)).mean(0), fold)
    return TablePlayer(board, source.weights("", "q", shape), fold)


def _network(source: TrainingArchive, board: Board, simulations: int) -> Learned:
    # Lazy imports: these modules load equinox and mctx, which a table does not need.
    from qlearn.network import architectures
    from qlearn.network.moves import Rewards
    from qlearn.network.player import NetworkPlayer

    metadata = source.metadata
    with source.archive.reading():
        architecture = (
            metadata["model"],
            int(metadata["width"]),
            int(metadata["depth"]),
            metadata["chain_features"] in (True, "true"),
        )
        architectures.check_architecture(*architecture)
        rewards = [float(metadata[f"{name}_reward"]) for name in Rewards._fields]
        for reward in rewards:
            check_number("a reward", reward, -1e6, 1e6)
    shapes = jax.eval_shape(lambda: architectures.make(board, jax.random.key(0), *architecture))
    network = jax.tree.map_with_path(
        lambda path, x: source.weights("network.", pytrees.name_of(path), x.shape), shapes
    )
    return NetworkPlayer(board, network, simulations, Rewards(*map(jnp.float32, rewards)))
