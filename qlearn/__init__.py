"""Dots and Boxes: the game as pure arrays, the players that Q-learning makes, and a solver."""

from qlearn.board import Board
from qlearn.exact.solver import Solution, solve
from qlearn.game import State, init, step
from qlearn.notation import parse_board, parse_line
from qlearn.players.base import Player
from qlearn.players.match import play_games
from qlearn.players.registry import make_player
from qlearn.saved import load_player

__all__ = [
    "Board",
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
