"""The player that a flag names."""

import os

from experiments.flags.config import about
from qlearn.core.board import Board
from qlearn.core.notation import parse_board
from qlearn.play.registry import BUILT_IN, make_player
from qlearn.players.base import Player
from qlearn.table.player import TablePlayer


def is_saved(name: str) -> bool:
    return name.lower() not in BUILT_IN


def anchored(name: str) -> str:
    """Makes a path absolute, so that config.flags repeats the run from any folder."""
    return os.path.abspath(os.path.expanduser(name)) if is_saved(name) else name.lower()


def board_of(text: str | None) -> Board | None:
    with about("board"):
        return None if text is None else parse_board(text)


def load(flag: str, name: str, board: Board | None, simulations: int | None) -> Player:
    with about(flag):
        return make_player(name, board, simulations)


def public_name(name: str, player: Player) -> str:
    """Says what a player is without its path, which a result must not hold."""
    if not is_saved(name):
        return name.lower()
    if isinstance(player, TablePlayer):
        return "table"
    return f"network ({getattr(player, 'simulations', 0)} simulations)"
