import bluffbox_common.errors

from .core.board import Board
from .core.game import State, init, observation_tensor, step
from .core.notation import parse_board, parse_line
from .exact.solver import Solution, solve
from .network.learner import NetworkLearner
from .play.env import Env, EnvState
from .play.learning import Learner
from .play.match import play_games
from .play.registry import make_player
from .play.saved import load_player
from .players.base import Learned, Player
from .players.plain import PythonPlayer, Turn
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
    "solve",
    "step",
]
