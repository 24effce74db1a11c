"""Estimates the memory that a full tree needs, and rejects games that are too large."""

import dataclasses
import itertools

from bluffbox_common.errors import InputError
from bluffbox_common.memory import DEFAULT_GIGABYTES, available
from ni.equilibrium.full_tree import tree
from ni.game.rules import MAX_DICE, Rules

_BYTES_PER_MOVE = 72  # Regrets, averages, the passes' temporaries, and their float64 copies.


def one_round(rules: Rules) -> Rules:
    """Returns the rules of a single round, without the settings that only matter between rounds."""
    if rules.players != 2:
        raise InputError(f"this needs a game of two players, but the rules have {rules.players}")
    exact = "none" if rules.effective.calza_after_loss else rules.exact  # Nobody has lost a die.
    return dataclasses.replace(
        rules, exact=exact, opener="loser", palifico=False, one_round=True, drops="loser"
    ).effective


def gigabytes(rules: Rules) -> float:
    calls = [tree.shapes(rules, player).calls for player in (0, 1)]
    return sum((1 + kinds) * hands * nodes for kinds, hands, nodes in calls) * _BYTES_PER_MOVE / 1e9


def fits(rules: Rules, limit: float) -> bool:
    """Returns whether the full tree needs at most `limit` gigabytes, and the machine has them."""
    return gigabytes(rules) <= available(limit)


def check_fits(rules: Rules, alternative: str, limit: float = DEFAULT_GIGABYTES) -> None:
    """Raises an InputError if the full tree does not fit. It suggests the `alternative`."""
    if fits(rules, limit):
        return
    limit = available(limit)
    pairs = itertools.combinations_with_replacement(range(MAX_DICE, 0, -1), 2)
    games = [dataclasses.replace(rules, dice=dice) for dice in pairs]
    fitting = [game for game in games if gigabytes(game) <= limit]
    advice = f"no game with {rules.faces} faces fits"
    if fitting:
        largest = max(fitting, key=gigabytes)
        advice = f"the largest that fits is {_name(largest)}, at {gigabytes(largest):.2g} GB"
    raise InputError(
        f"the full tree for {_name(rules)} has 2^{rules.num_bids} public nodes and needs about "
        f"{gigabytes(rules):.3g} GB of memory, but the limit is {limit:.3g} GB; {advice}. "
        f"For a game of any size, use {alternative}"
    )


def _name(rules: Rules) -> str:
    return f"dice {rules.dice[0]},{rules.dice[1]} with {rules.faces} faces"
