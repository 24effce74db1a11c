"""Loads and names the Dots and Boxes players that flags specify."""

from collections.abc import Iterable

from bluffbox_common import specs
from experiments.flags import agents
from experiments.flags.config import absolute, prefix_errors
from qlearn.game.board import Board
from qlearn.game.notation import parse_board
from qlearn.play.names import BUILT_IN, parse
from qlearn.play.registry import can_search, make_player
from qlearn.players.base import Player
from qlearn.table.player import TablePlayer


def with_absolute_paths(name: str) -> str:
    """Returns a player's name as a run stores it: with absolute paths, valid from any folder."""
    spec = parse(name)
    return name.lower() if spec.built_in and not spec.label else spec.with_paths(absolute).text


def pool(text: str) -> list[str]:
    """Splits the value of --opponent into the names of its players."""
    with prefix_errors("opponent"):
        return specs.pool(text, BUILT_IN) if text else []


def is_saved(name: str) -> bool:
    return parse(name).is_saved


def user_code_flags(flag: str, name: str | None) -> list[str]:
    """Returns `["--flag=name"]` if the name refers to a user's own code, and otherwise `[]`."""
    return [f"--{flag}={name}"] if name and parse(name).is_user_code else []


def board_of(text: str | None) -> Board | None:
    with prefix_errors("board"):
        return None if text is None else parse_board(text)


def load(flag: str, name: str, board: Board | None, simulations: int | None) -> Player:
    with prefix_errors(flag):
        return make_player(name, board, simulations)


def public_name(name: str, player: Player, among: Iterable[str] = ()) -> str:
    """Returns the name that results show: `agents.display_name`, plus a saved player's kind."""
    short = agents.display_name(with_absolute_paths(name), among, parse)
    if parse(name).label or not is_saved(name):
        return short
    if isinstance(player, TablePlayer):
        kind = "table"
    elif hasattr(player, "simulations"):
        kind = f"network, {player.simulations} simulations"
    else:
        kind = type(player).__name__
    return short if short == kind else f"{short} ({kind})"


def simulations(name: str, player: Player) -> int | None:
    """Returns the number of search simulations to store in the player's flag.

    It is 0 for a player that cannot search, and None if the player's name already gives the number.
    """
    spec = parse(name)
    if not can_search(spec):
        return 0
    return None if spec.has("simulations") else getattr(player, "simulations", 0)
