"""The outcome of a call: who was right, the dice that are left, the next opener and the winner.

A call ends a round. It is either liar, which claims that the last bid is false, or an exact call,
which claims that the bid is exactly right.

`xp` is `numpy` or `jax.numpy`, so that the compiled engine and the `PublicTable` on the host share
this code. `dice` has one scalar for each seat, so that XLA can vectorise over a batch of games.
"""

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ni.game.rules import Rules

Tensor = Any  # An array of `xp`.
BySeat = Sequence[Tensor] | Array


class Call(NamedTuple):
    """Who called on whose bid, whether the call was `exact` or liar, and whether it was `right`."""

    caller: Tensor
    bidder: Tensor
    exact: Tensor
    right: Tensor


def is_right(exact: Tensor, matching: Tensor, quantity: Tensor, xp: ModuleType = jnp) -> Tensor:
    """Returns whether a call is right, when `matching` dice count toward a bid of `quantity`."""
    return xp.where(exact, matching == quantity, matching < quantity)


def settle(rules: Rules, dice: BySeat, call: Call, xp: ModuleType = jnp) -> tuple[Tensor, ...]:
    """Returns each seat's number of dice after a call."""
    caller, bidder, exact, right = call

    def dice_left(seat: int, count: Tensor) -> Tensor:
        if rules.drops == "winner":
            return count - (seat == xp.where(right, caller, bidder))
        after_loss = count - (seat == xp.where(right, bidder, caller))
        if rules.exact == "calza":
            after_exact = xp.minimum(count + (seat == caller), rules.dice[seat])
        else:
            after_exact = xp.maximum(count - (seat != caller), 0)
        return xp.where(exact & right, after_exact, after_loss)

    return tuple(dice_left(seat, count) for seat, count in enumerate(dice))


def next_with_dice(dice: BySeat, seat: Tensor, xp: ModuleType = jnp) -> Tensor:
    """Returns the first player with dice, going round the table from `seat` inclusive."""
    players = len(dice)
    positions = (
        xp.where(count > 0, xp.where(other < seat, other + players, other), 2 * players)
        for other, count in enumerate(dice)
    )
    first = functools.reduce(xp.minimum, positions)
    return xp.int32(xp.where(first < players, first, first - players))


def next_opener(
    rules: Rules, dice: BySeat, opener: Tensor, call: Call, xp: ModuleType = jnp
) -> Tensor:
    """Returns who opens the next round, given the `dice` after the call and the last `opener`."""
    if rules.opener == "rotate":
        return next_with_dice(dice, opener + 1, xp)
    to_bidder = {"loser": call.right, "winner": ~call.right, "caller": False}[rules.opener]
    return next_with_dice(dice, xp.where(to_bidder & ~call.exact, call.bidder, call.caller), xp)


def winner(rules: Rules, dice: BySeat, opener: Tensor, call: Call, xp: ModuleType = jnp) -> Tensor:
    """Returns the game's winner, or -1, given the `dice` after the call and the next `opener`."""
    wins_call = xp.where(call.right, call.caller, call.bidder)
    if rules.one_round:
        return wins_call
    if rules.drops == "winner":
        return xp.where(players_left(dice) < rules.players, wins_call, -1)
    return xp.where(players_left(dice) == 1, opener, -1)


def starts_palifico(rules: Rules, dice: BySeat, had_one_die: BySeat) -> Tensor:
    """Returns whether a round with these `dice` is a palifico round."""
    first_drops = sum(
        (count == 1) & (had == 0) for count, had in zip(dice, had_one_die, strict=True)
    )
    return (first_drops > 0) & (players_left(dice) > 2) & rules.palifico


def players_left(dice: BySeat) -> Tensor:
    return sum(count > 0 for count in dice)
