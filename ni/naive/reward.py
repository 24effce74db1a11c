"""What the end of a round is worth. Every reward lies in [0, 1]."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ni.game import calls, engine
from ni.game.rules import Rules

Reward = Callable[[Array, Array], Array]  # (dice before [P], dice after [P]) -> [P]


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
    rules: Rules,
    observation: engine.Observation,
    callers: Array,
    bidders: Array,
    reward: Reward,
    survival: ArrayLike,
) -> Payoffs:
    """Returns what the observer is paid if each of `callers` [P] calls its bidder's bid.

    With `survival`, an ending pays what `greedy` does, whatever the reward.
    """
    seat, before = observation.seat, observation.dice

    def paid(exact: bool, right: bool, caller: Array, bidder: Array) -> Array:
        call = calls.Call(caller, bidder, exact, right)
        after = jnp.stack(calls.settle(rules, tuple(before), call))
        if rules.one_round:
            won = (seat == caller) * 1.0 - (seat == bidder)
            usual = (1 + (won if right else -won)) / 2
        else:
            usual = reward(before, after)[seat]
        return jnp.where(survival, greedy(rules, before, after)[seat], usual).astype(jnp.float32)

    endings = (False, False), (False, True), (True, True)
    return Payoffs(*(jax.vmap(functools.partial(paid, *end))(callers, bidders) for end in endings))


def relative_power(rules: Rules, dice: Array, phi: Callable[[Array], Array]) -> Array:
    """Returns ω_i = φ(n_i) / Σ_j φ(n_j), where φ(0) is 0 whatever `phi` says.

    Where the winner drops, 1 / φ takes its place.
    """
    return engine.shares(rules, dice, phi(dice.astype(jnp.float32)))


def greedy(rules: Rules, before: Array, after: Array) -> Array:
    """Returns 1 for each player who has lost no die; or where the winner drops, put one away."""
    return (after < before if rules.drops == "winner" else after >= before).astype(jnp.float32)


def win_chance(rules: Rules, dice: Array, powers: ArrayLike) -> Array:
    """Returns each player's chance of winning the game, as ω under a φ that was fitted to games.

    log φ(n) = a · log n + b · n, where `powers` [3, 2] has a and b for two, three and more players.
    """
    a, b = jnp.asarray(powers)[jnp.clip(jnp.sum(dice > 0) - 2, 0, 2)]
    return relative_power(rules, dice, lambda n: jnp.exp(a * jnp.log(jnp.maximum(n, 1)) + b * n))
