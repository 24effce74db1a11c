"""The agents that play the games to which principles are fitted."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from ni.agents import bots
from ni.agents.base import Agent, Memory
from ni.agents.baselines import EI, ZI, Random
from ni.agents.generated import Generated, GeneratedMemory, style_key
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.game.sampling import sample
from ni.selfplay import agent as selfplay

PROBE_CHANCE = 0.3  # The fraction of a prober's moves that are random raises.
# The largest scale of the noise on a layer's weights, relative to their standard deviation.
MAX_WEIGHT_NOISE = 0.5


@dataclasses.dataclass(frozen=True)
class Prober(Agent):
    """An agent that plays like `selfplay`, but sometimes raises at random to probe the others.

    NI relies on a fitted principle in every position that its search can reach. So the logged games
    must cover unusual positions too.
    """

    sound: selfplay.SelfPlay = dataclasses.field(default_factory=selfplay.load)

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        raises = observation.legal_action_mask.at[rules.num_bids :].set(False)
        probe = raises * (0.88 ** jnp.cumsum(raises) + 0.005)  # Mostly small raises.
        probe /= jnp.maximum(probe.sum(), 1e-9)
        return sample(
            key,
            (1 - PROBE_CHANCE) * self.sound.policy(rules, (), observation) + PROBE_CHANCE * probe,
        )


@dataclasses.dataclass(frozen=True)
class Population(Generated):
    """An agent that is a different, randomly chosen player in each game.

    The choices are a generated player, a network, a bot from `bots.TUNING`, ZI, EI and `random`.
    The network is `selfplay`, with noise in its output layers and a random temperature.
    """

    network: selfplay.SelfPlay = dataclasses.field(default_factory=selfplay.load)

    def act(
        self, rules: Rules, memory: GeneratedMemory, observation: Observation, key: Array
    ) -> Array:
        others: list[tuple[Agent, float]] = [(ZI(), 0.04), (Random(), 0.005)]
        others += [(bot(), 0.025) for bot in bots.TUNING.values()]
        actions = [
            super().act(rules, memory, observation, key),
            self._noisy(jax.random.fold_in(style_key(memory), 8)).act(rules, (), observation, key),
            EI().act(rules, memory.beliefs, observation, key),
        ]
        actions += [agent.act(rules, (), observation, key) for agent, _ in others]
        chances = jnp.array([0.67, 0.12, 0.04, *(chance for _, chance in others)])
        return jnp.stack(actions)[sample(jax.random.fold_in(style_key(memory), 9), chances)]

    def _noisy(self, key: Array) -> selfplay.SelfPlay:
        weights, (size_key, *keys) = dict(self.network.weights), jax.random.split(key, 3)
        noise, sharpness = jax.random.uniform(size_key, (2,), "f4")
        for name, key in zip(("raises", "whole"), keys, strict=True):
            layer = weights[name]
            perturbation = (
                MAX_WEIGHT_NOISE * noise * layer.std() * jax.random.normal(key, layer.shape, "f4")
            )
            weights[name] = (layer + perturbation) * 0.7 * 4**sharpness
        return selfplay.SelfPlay(weights)


def make() -> Population:
    """Returns the agent `population`, which takes no options."""
    return Population.of()
