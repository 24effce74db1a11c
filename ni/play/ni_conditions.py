"""The conditions, on NI and its `PlayContext`, under which each of NI's options has an effect."""

from typing import Any

from bluffbox_common.conditions import Condition, ContextCondition
from ni.agents.base import PlayContext, PolicyAgent


def _has_response_principle(agent: Any) -> bool:
    return agent.learn or not all(isinstance(one, PolicyAgent) for one in agent.family)


def _reaches_endgame(agent: Any, use: PlayContext) -> bool:
    rules = use.rules
    if rules.players > 2 and (rules.one_round or rules.drops == "winner"):
        return False
    return agent.equilibrium >= (sum(rules.dice) if rules.one_round else 2)


def _searches(agent: Any, use: PlayContext) -> bool:
    is_all_endgame = use.rules.players == 2 and sum(use.rules.dice) <= agent.equilibrium
    return use.reports_values or not is_all_endgame


A_POLICY = Condition("a policy among the principles, or learn=true", lambda agent: agent.has_policy)
A_RESPONSE_PRINCIPLE = Condition(
    "a response principle, as a policy always sees the bids", _has_response_principle
)
SEVERAL_PRINCIPLES = Condition("more than one principle", lambda agent: len(agent.family) > 1)
NO_ERROR = Condition(
    "error to be left out, as max_rollouts is then the limit", lambda agent: agent.error is None
)
NO_PHI = Condition("phi to be left out", lambda agent: agent.phi is None)
POWER_REWARD = Condition("reward=power", lambda agent: agent.reward == "power")

A_BOUND = ContextCondition(
    "the option error, except in advice",
    lambda agent, use: agent.error is not None or use.reports_values,
)
A_SERIES = ContextCondition(
    "a series of games, but {context.no_series_reason}", lambda agent, use: not use.no_series_reason
)
A_WHOLE_GAME = ContextCondition(
    "a game of more than one round", lambda agent, use: not use.rules.one_round
)
A_USE_FOR_REWARD = ContextCondition(
    "a game of more than one round, unless the reward is a function",
    lambda agent, use: callable(agent.reward) or not use.rules.one_round,
)
A_LATER_ROUND = ContextCondition(
    "a game of more than one round, or a series",
    lambda agent, use: not (use.rules.one_round and use.no_series_reason),
)
AN_ENDGAME = ContextCondition(
    "a round between two players with at most that many dice", _reaches_endgame
)
A_SEARCH = ContextCondition(
    "a round in which NI searches, but its option equilibrium covers every round", _searches
)
