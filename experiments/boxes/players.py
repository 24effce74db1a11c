"""The player that a flag names."""

import os
import re
from collections.abc import Mapping

from experiments.flags.config import about, absolute
from qlearn.core.board import Board
from qlearn.core.notation import parse_board
from qlearn.play.registry import built_in, is_saved, make_player
from qlearn.players.base import Player
from qlearn.table.player import TablePlayer


def anchored(name: str) -> str:
    return absolute(name) if is_saved(name) else name.lower() if built_in(name) else name


def own_code(flags: Mapping[str, str | None]) -> str:
    """Lists the flags that name a user's own code."""
    named = {flag: text for flag, text in flags.items() if text and not os.path.exists(text)}
    return ", ".join(
        f"--{flag}={text}" for flag, text in named.items() if re.search(r"\w\.[^\W\d]", text)
    )


def board_of(text: str | None) -> Board | None:
    with about("board"):
        return None if text is None else parse_board(text)


def load(flag: str, name: str, board: Board | None, simulations: int | None) -> Player:
    with about(flag):
        return make_player(name, board, simulations)


def public_name(name: str, player: Player) -> str:
    """Says what a player is without its path, which a result must not hold."""
    if not is_saved(name):
        return anchored(name)
    if isinstance(player, TablePlayer):
        return "table"
    return f"network ({simulations(name, player)} simulations)"


def simulations(name: str, player: Player) -> int | None:
    """Returns the value to store for a flag of simulations, unless the name holds it."""
    if built_in(name) == "expert":
        return None if "simulations" in name else getattr(player, "simulations", 0)
    return getattr(player, "simulations", 0) if is_saved(name) else 0
