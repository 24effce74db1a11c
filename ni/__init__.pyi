import bluffbox_common.errors

from .agents.base import Agent, PolicyAgent
from .agents.plain import PythonBot, Turn
from .agents.rounds import PastRound
from .core.game import Observation, State, init, observe, step
from .core.ladder import bid_ladder
from .core.notation import Move, parse_move, to_action, to_move
from .core.rules import Rules
from .core.tensor import observation_tensor
from .exact.cfr import solve
from .exact.strategy import Strategy
from .grown.strategy import load_strategy
from .inference.response import Response
from .naive.agent import NI
from .naive.sample_size import sample_size
from .naive.view import View
from .play.env import Env, EnvState
from .play.learning import Learner
from .play.match import play_games
from .play.registry import make_agent
from .play.seat import Seat
from .play.tabulate import tabulate

InputError = bluffbox_common.errors.InputError  # lazy_loader takes only relative imports.

__all__ = [
    "NI",
    "Agent",
    "Env",
    "EnvState",
    "InputError",
    "Learner",
    "Move",
    "Observation",
    "PastRound",
    "PolicyAgent",
    "PythonBot",
    "Response",
    "Rules",
    "Seat",
    "State",
    "Strategy",
    "Turn",
    "View",
    "bid_ladder",
    "init",
    "load_strategy",
    "make_agent",
    "observation_tensor",
    "observe",
    "parse_move",
    "play_games",
    "sample_size",
    "solve",
    "step",
    "tabulate",
    "to_action",
    "to_move",
]
