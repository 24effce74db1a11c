"""The players of the games that principles are fitted to."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from ni.agents import bots
from ni.agents.base import Agent, Memory
from ni.agents.baselines import EI, ZI, Random
from ni.agents.generated import Generated, Mind, style_key
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.game.sampling import sample
from ni.selfplay import agent as selfplay

PROBES = 0.3  # The share of a prober's moves that are random raises.
NOISE = 0.5  # The most by which a network is shaken, as a share of the spread of its weights.


@dataclasses.dataclass(frozen=True)
class Prober(Agent):
    """Plays as `selfplay`, but at times raises at random, to see what others then do.

    A principle is trusted wherever NI can take the game, so the log must go there too.
    """

    sound: selfplay.SelfPlay = dataclasses.field(default_factory=selfplay.load)

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        raises = observation.legal_action_mask.at[rules.num_bids :].set(False)
        odd = raises * (0.88 ** jnp.cumsum(raises) + 0.005)  # Mostly small, and a few of any size.
        odd /= jnp.maximum(odd.sum(), 1e-9)
        return sample(key, (1 - PROBES) * self.sound.policy(rules, (), observation) + PROBES * odd)


@dataclasses.dataclass(frozen=True)
class Population(Generated):
    """In each game one of: a generated player, a network, a tuning bot, ZI, EI, or `random`.

    The network is `selfplay`, with noise in its last layers and a temperature of its own.
    """

    network: selfplay.SelfPlay = dataclasses.field(default_factory=selfplay.load)

    def act(self, rules: Rules, memory: Mind, observation: Observation, key: Array) -> Array:
        others: list[tuple[Agent, float]] = [(ZI(), 0.04), (Random(), 0.005)]
        others += [(bot(), 0.025) for bot in bots.TUNING.values()]
        actions = [
            super().act(rules, memory, observation, key),
            self._shaken(jax.random.fold_in(style_key(memory), 8)).act(rules, (), observation, key),
            EI().act(rules, memory.beliefs, observation, key),
        ]
        actions += [agent.act(rules, (), observation, key) for agent, _ in others]
        shares = jnp.array([0.67, 0.12, 0.04, *(share for _, share in others)])
        return jnp.stack(actions)[sample(jax.random.fold_in(style_key(memory), 9), shares)]

    def _shaken(self, key: Array) -> selfplay.SelfPlay:
        weights, (size_key, *keys) = dict(self.network.weights), jax.random.split(key, 3)
        noise, sharpness = jax.random.uniform(size_key, (2,), "f4")
        for name, key in zip(("raises", "whole"), keys, strict=True):
            layer = weights[name]
            shake = NOISE * noise * layer.std() * jax.random.normal(key, layer.shape, "f4")
            weights[name] = (layer + shake) * 0.7 * 4**sharpness
        return selfplay.SelfPlay(weights)


def make() -> Population:
    """Returns the agent `population`, which takes no options."""
    return Population.of()
