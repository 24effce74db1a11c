"""Liar's Dice: the game as pure arrays, the agents that play it, and exact answers."""

from ni.agents.base import Agent, PolicyAgent
from ni.agents.plain import PythonBot, Turn
from ni.agents.registry import make_agent
from ni.exact.cfr import solve
from ni.exact.strategy import Strategy, load_strategy
from ni.exact.tabulate import tabulate
from ni.game import Observation, State, init, observe, step
from ni.ladder import ladder as bid_ladder
from ni.match import play_games
from ni.naive.agent import NI
from ni.naive.sample_size import sample_size
from ni.naive.view import View
from ni.notation import Move, parse_move, to_action, to_move
from ni.response import Response
from ni.rules import Rules
from ni.seat import Seat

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
