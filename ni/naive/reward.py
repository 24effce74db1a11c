"""Rewards for the end of a round. Every reward lies in [0, 1]."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ni.game import calls, engine
from ni.game.rules import Rules


class RoundEnd(NamedTuple):
    """How a round ends: the `call`, and each seat's dice [P] `before` and `after` it."""

    call: calls.Call
    before: Array
    after: Array


Reward = Callable[[Rules, RoundEnd], Array]  # Returns each seat's reward [P].


def relative_power(rules: Rules, dice: Array, phi: Callable[[Array], Array]) -> Array:
    """Returns the method's reward [P]: ω_i = φ(n_i) / Σ_j φ(n_j).

    n is `dice`, each seat's number of dice after the round. φ is `phi`, except that φ(0) = 0.
    """
    return engine.dice_shares(rules, dice, phi(dice.astype(jnp.float32)))


class Payoffs(NamedTuple):
    """NI's reward [P] when each of P players ends the round with a call.

    Attributes:
        wrong: The reward if the call, of either kind, is wrong.
        liar_right: The reward if the player calls liar and is right.
        exact_right: The reward if the player makes the exact call and is right.
    """

    wrong: Array
    liar_right: Array
    exact_right: Array

    def call_values(self, false: Array, exact: Array) -> tuple[Array, Array]:
        """Returns NI's expected reward after a call of liar, and after the exact call.

        `false` and `exact` are the probabilities that the bid is false, and that it is exact.
        """
        return (
            self.wrong + false * (self.liar_right - self.wrong),
            self.wrong + exact * (self.exact_right - self.wrong),
        )


def payoffs(
    rules: Rules, observation: engine.Observation, callers: Array, bidders: Array, reward: Reward
) -> Payoffs:
    """Returns the observer's rewards if `callers[i]` calls a bid by `bidders[i]`, for each i."""

    def reward_of_call(exact: bool, right: bool, caller: Array, bidder: Array) -> Array:
        call, before = calls.Call(caller, bidder, exact, right), observation.dice
        after = jnp.stack(calls.settle(rules, tuple(before), call))
        return reward(rules, RoundEnd(call, before, after))[observation.seat].astype(jnp.float32)

    endings = (False, False), (False, True), (True, True)
    return Payoffs(
        *(jax.vmap(functools.partial(reward_of_call, *end))(callers, bidders) for end in endings)
    )
