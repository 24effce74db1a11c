import bluffbox_common.errors

from .game.board import Board
from .game.engine import State, init, observation_tensor, step
from .game.notation import parse_board, parse_line
from .network.learner import NetworkLearner
from .play.env import Env, EnvState
from .play.match import play_games
from .play.registry import make_player
from .play.saved import load_player, save_player
from .play.steps import steps_of
from .players.base import Learned, Player
from .players.learner import Learner
from .players.plain import PythonPlayer, Turn
from .solver.solution import Solution, solve
from .table.exploration import Situation
from .table.learner import TableLearner
from .table.targets import Transition

InputError = bluffbox_common.errors.InputError  # lazy_loader takes only relative imports.

__all__ = [
    "Board",
    "Env",
    "EnvState",
    "InputError",
    "Learned",
    "Learner",
    "NetworkLearner",
    "Player",
    "PythonPlayer",
    "Situation",
    "Solution",
    "State",
    "TableLearner",
    "Transition",
    "Turn",
    "init",
    "load_player",
    "make_player",
    "observation_tensor",
    "parse_board",
    "parse_line",
    "play_games",
    "save_player",
    "solve",
    "step",
    "steps_of",
]
