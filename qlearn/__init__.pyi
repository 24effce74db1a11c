from .core.board import Board
from .core.errors import InputError
from .core.game import State, init, step
from .core.notation import parse_board, parse_line
from .exact.solver import Solution, solve
from .play.match import play_games
from .play.registry import make_player
from .play.saved import load_player
from .players.base import Learned, Player

__all__ = [
    "Board",
    "InputError",
    "Learned",
    "Player",
    "Solution",
    "State",
    "init",
    "load_player",
    "make_player",
    "parse_board",
    "parse_line",
    "play_games",
    "solve",
    "step",
]
