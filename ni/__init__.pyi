from .agents.base import Agent, PolicyAgent
from .agents.plain import PythonBot, Turn
from .agents.registry import make_agent
from .exact.cfr import solve
from .exact.strategy import Strategy, load_strategy
from .exact.tabulate import tabulate
from .game import Observation, State, init, observe, step
from .ladder import bid_ladder
from .match import play_games
from .naive.agent import NI
from .naive.sample_size import sample_size
from .naive.view import View
from .notation import Move, parse_move, to_action, to_move
from .response import Response
from .rules import Rules
from .seat import Seat

__all__ = [
    "NI",
    "Agent",
    "Move",
    "Observation",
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
