from .board import Board
from .exact.solver import Solution, solve
from .game import State, init, step
from .notation import parse_board, parse_line
from .players.base import Learned, Player
from .players.match import play_games
from .players.registry import make_player
from .saved import load_player

__all__ = [
    "Board",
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
