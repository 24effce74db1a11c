"""Runs our strategies and agents in OpenSpiel's `liars_dice`, which has the same action numbers."""

from typing import Any

import pyspiel
from open_spiel.python.policy import TabularPolicy

from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_seed
from ni.agents.base import Agent
from ni.equilibrium.full_tree import size
from ni.equilibrium.full_tree.strategy import Strategy
from ni.game import notation
from ni.game.rules import Rules
from ni.play.registry import make_agent
from ni.play.seat import Seat

_BIDDING = {"plain": "reset-face", "face_first": "reset-quantity"}


def load_game(rules: Rules) -> pyspiel.Game:
    """Returns the OpenSpiel game that equals one round under `rules`, or raises an InputError."""
    order = "face_first" if rules.effective.order == "face_first" else "plain"
    parameters = {
        "numdice": rules.dice[0],
        "dice_sides": rules.faces,
        "bidding_rule": _BIDDING[order],
    }
    if size.one_round(rules) != _rules_of(parameters):
        raise InputError(
            "OpenSpiel supports only the rules preset 'openspiel', for two players with the same "
            "number of dice"
        )
    return pyspiel.load_game("liars_dice", parameters)


def tabular_policy(strategy: Strategy) -> TabularPolicy:
    """Returns `strategy` as a `TabularPolicy`, so that OpenSpiel's tools can evaluate it."""
    rules = strategy.rules
    policy = TabularPolicy(load_game(rules))
    for state, row in zip(policy.states, policy.action_probability_array, strict=True):
        row[:] = 0
        for move, chance in strategy.probabilities(*_hand_and_bids(rules, state)).items():
            row[notation.to_action(move, rules)] = chance
    return policy


class Bot(pyspiel.Bot):
    """An agent as a `pyspiel.Bot`, for either seat. It reads only its own dice and the bids."""

    def __init__(self, game: pyspiel.Game, agent: str | Agent = "ni", seed: int = 0):
        pyspiel.Bot.__init__(self)
        if game.get_type().short_name != "liars_dice":
            raise InputError(f"this bot plays liars_dice, not {game}")
        self._rules = _rules_of(game.get_parameters())
        self._agent, self._seed = make_agent(agent), as_seed(seed)

    def restart_at(self, state: pyspiel.State) -> None:
        """Does nothing, because the bot keeps no game state between moves."""

    def step(self, state: pyspiel.State) -> int:
        """Returns the agent's action in `state`."""
        self._seed = (1664525 * self._seed + 1013904223) % 2**32  # A new seed for every move.
        seat = Seat(self._rules, self._agent, state.current_player(), self._seed)
        hand, bids = _hand_and_bids(self._rules, state)
        seat.start_round(self._rules.dice, hand, opener=0)
        for turn, bid in enumerate(bids):
            seat.observe(turn % 2, bid)
        return notation.to_action(seat.decide(), self._rules)


def _rules_of(parameters: dict[str, Any]) -> Rules:
    order = next(order for order, name in _BIDDING.items() if name == parameters["bidding_rule"])
    return Rules.preset(
        "openspiel", 2, parameters["numdice"], faces=parameters["dice_sides"], order=order
    )


def _hand_and_bids(rules: Rules, state: pyspiel.State) -> tuple[list[int], list[notation.Move]]:
    """Returns the mover's hand and the bids. A history starts with each player's rolls."""
    history, dice = state.history(), rules.dice[0]
    rolls = history[state.current_player() * dice :][:dice]
    return [face + 1 for face in rolls], [notation.to_move(a, rules) for a in history[2 * dice :]]
