"""The conditions, on NI and its `PlayContext`, under which each of NI's options has an effect."""

from typing import Any

from bluffbox_common.conditions import Condition, ContextCondition
from ni.agents.base import PlayContext, PolicyAgent


def _has_response_principle(agent: Any) -> bool:
    return agent.learn or not all(isinstance(principle, PolicyAgent) for principle in agent.family)


def _reaches_endgame(agent: Any, context: PlayContext) -> bool:
    rules = context.rules
    if rules.players > 2 and (rules.one_round or rules.drops == "winner"):
        return False
    return agent.equilibrium >= (sum(rules.dice) if rules.one_round else 2)


def _searches(agent: Any, context: PlayContext) -> bool:
    is_all_endgame = context.rules.players == 2 and sum(context.rules.dice) <= agent.equilibrium
    return context.reports_values or not is_all_endgame


A_POLICY = Condition("a policy among the principles, or learn=true", lambda agent: agent.has_policy)
A_RESPONSE_PRINCIPLE = Condition(
    "a response principle among the principles, because a policy always sees the bids",
    _has_response_principle,
)
SEVERAL_PRINCIPLES = Condition("more than one principle", lambda agent: len(agent.family) > 1)
NO_ERROR = Condition(
    "the option error to be left out; if you set error, use max_rollouts as the limit",
    lambda agent: agent.error is None,
)
NO_PHI = Condition("phi to be left out", lambda agent: agent.phi is None)
POWER_REWARD = Condition("reward=power", lambda agent: agent.reward == "power")

A_BOUND = ContextCondition(
    "the option error, unless NI is advising a person",
    lambda agent, context: agent.error is not None or context.reports_values,
)
A_SERIES = ContextCondition(
    "a series of games, but {context.no_series_reason}",
    lambda agent, context: not context.no_series_reason,
)
A_WHOLE_GAME = ContextCondition(
    "a game of more than one round", lambda agent, context: not context.rules.one_round
)
A_REWARD_THAT_MATTERS = ContextCondition(
    "a game of more than one round, unless the reward is a function",
    lambda agent, context: callable(agent.reward) or not context.rules.one_round,
)
A_LATER_ROUND = ContextCondition(
    "a game of more than one round, or a series of games",
    lambda agent, context: not (context.rules.one_round and context.no_series_reason),
)
AN_ENDGAME = ContextCondition(
    "rules under which two players can be left with at most that many dice between them",
    _reaches_endgame,
)
A_SEARCH = ContextCondition(
    "a round in which NI searches, but its option equilibrium covers every round", _searches
)
