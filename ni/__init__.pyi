import bluffbox_common.errors

from .agents.base import Agent, PolicyAgent
from .agents.past_rounds import PastRound
from .agents.plain import PythonBot, Turn
from .equilibrium.full_tree.cfr import solve
from .equilibrium.full_tree.strategy import Strategy
from .equilibrium.sparse_tree.strategy import load_strategy
from .exploitability.tabulate import tabulate
from .game.engine import Observation, State, init, observe, step
from .game.ladder import bid_ladder
from .game.notation import Move, parse_move, to_action, to_move
from .game.rules import Rules
from .game.tensor import observation_tensor
from .inference.basics import fair_odds, possible_hands
from .inference.response import Response
from .inference.view import View
from .naive.belief import Belief
from .naive.evaluation import Evaluation
from .naive.sample_size import sample_size
from .play.env import Env, EnvState
from .play.learner import Learner
from .play.match import play_games
from .play.naive_intelligence import NI
from .play.position import deal, memory_at
from .play.registry import make_agent
from .play.saving import save_agent
from .play.seat import Seat
from .play.steps import steps_of

InputError = bluffbox_common.errors.InputError  # lazy_loader takes only relative imports.

__all__ = [
    "NI",
    "Agent",
    "Belief",
    "Env",
    "EnvState",
    "Evaluation",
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
    "deal",
    "fair_odds",
    "init",
    "load_strategy",
    "make_agent",
    "memory_at",
    "observation_tensor",
    "observe",
    "parse_move",
    "play_games",
    "possible_hands",
    "sample_size",
    "save_agent",
    "solve",
    "step",
    "steps_of",
    "tabulate",
    "to_action",
    "to_move",
]
