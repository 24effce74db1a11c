"""What a call settles: who was right, the dice that are left, and how the game goes on.

Each function takes `xp`, NumPy or its JAX twin, so that the compiled engine and the table on the
host follow the very same rules.
"""

from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ni.game.rules import Rules

Tensor = Any  # An array of `xp`.


class Call(NamedTuple):
    """A call, which was `exact` or liar, and `right` or wrong."""

    caller: Tensor
    bidder: Tensor
    exact: Tensor
    right: Tensor


def is_right(exact: Tensor, shown: Tensor, quantity: Tensor, xp: ModuleType = jnp) -> Tensor:
    """Judges a call on a bid of `quantity`, toward which so many dice are `shown`."""
    return xp.where(exact, shown == quantity, shown < quantity)


def settle(rules: Rules, dice: Tensor, call: Call, xp: ModuleType = jnp) -> Tensor:
    """Returns the dice [P] after a call."""
    caller, bidder, exact, right = call
    seats = xp.arange(rules.players)
    if rules.drops == "winner":
        return (dice - (seats == xp.where(right, caller, bidder))).astype(np.int32)
    if rules.exact == "calza":
        after_exact = xp.minimum(dice + (seats == caller), np.array(rules.dice))
    else:
        after_exact = xp.maximum(dice - (seats != caller), 0)
    after_right = xp.where(exact, after_exact, dice - (seats == bidder))
    return xp.where(right, after_right, dice - (seats == caller)).astype(np.int32)


def next_in(dice: Tensor, seat: Tensor, xp: ModuleType = jnp) -> Tensor:
    """Returns the first player with dice, going round the table from `seat` inclusive."""
    players = len(dice)
    seats = xp.arange(players)
    place = xp.min(xp.where(dice > 0, seats + players * (seats < seat), 2 * players))
    return xp.where(place < players, place, place - players).astype(np.int32)


def next_opener(
    rules: Rules, dice: Tensor, opener: Tensor, call: Call, xp: ModuleType = jnp
) -> Tensor:
    """Returns who opens after a call, given the `dice` that it leaves and the last `opener`."""
    if rules.opener == "rotate":
        return next_in(dice, opener + 1, xp)
    to_bidder = {"loser": call.right, "winner": ~call.right, "caller": False}[rules.opener]
    return next_in(dice, xp.where(to_bidder & ~call.exact, call.bidder, call.caller), xp)


def winner(rules: Rules, dice: Tensor, opener: Tensor, call: Call, xp: ModuleType = jnp) -> Tensor:
    """Returns who has won the game, or -1, given the `dice` and `opener` that a call leaves."""
    if rules.one_round:
        return xp.where(call.right, call.caller, call.bidder)
    left = xp.sum(dice > 0)
    if rules.drops == "winner":
        return xp.where(left < rules.players, xp.argmin(dice).astype(np.int32), -1)
    return xp.where(left == 1, opener, -1)


def starts_palifico(rules: Rules, dice: Tensor, had_one_die: Tensor) -> Tensor:
    """Returns whether a round with these `dice` [P] is a palifico round."""
    first_drop = ((dice == 1) & ~had_one_die).any()
    return first_drop & ((dice > 0).sum() > 2) & rules.palifico
