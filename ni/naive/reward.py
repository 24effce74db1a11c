"""What the end of a round is worth. Every reward lies in [0, 1]."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ni.game import calls, engine
from ni.game.rules import Rules


class Ending(NamedTuple):
    """How a round ends: the `call`, and each seat's dice [P] `before` and `after` it."""

    call: calls.Call
    before: Array
    after: Array


Reward = Callable[[Rules, Ending], Array]  # Returns each seat's reward [P].


def relative_power(rules: Rules, dice: Array, phi: Callable[[Array], Array]) -> Array:
    """Returns ω_i = φ(n_i) / Σ_j φ(n_j), where φ(0) is 0 whatever `phi` says.

    It is the method's reward, on the `dice` after a round.
    """
    return engine.shares(rules, dice, phi(dice.astype(jnp.float32)))


class Payoffs(NamedTuple):
    """NI's reward [P] for each way in which a call by each of some players can end the round."""

    wrong: Array
    liar_right: Array
    exact_right: Array

    def of_calls(self, false: Array, exact: Array) -> tuple[Array, Array]:
        """Returns what liar and the exact call pay, given the chances that each is right."""
        return (
            self.wrong + false * (self.liar_right - self.wrong),
            self.wrong + exact * (self.exact_right - self.wrong),
        )


def payoffs(
    rules: Rules, observation: engine.Observation, callers: Array, bidders: Array, reward: Reward
) -> Payoffs:
    """Returns what the observer is paid if each of `callers` [P] calls its bidder's bid."""

    def paid(exact: bool, right: bool, caller: Array, bidder: Array) -> Array:
        call, before = calls.Call(caller, bidder, exact, right), observation.dice
        after = jnp.stack(calls.settle(rules, tuple(before), call))
        return reward(rules, Ending(call, before, after))[observation.seat].astype(jnp.float32)

    endings = (False, False), (False, True), (True, True)
    return Payoffs(*(jax.vmap(functools.partial(paid, *end))(callers, bidders) for end in endings))
