"""An NI that learns between games. Its memory has two models of each opponent, fitted by `online`.

One model is a response principle, and the other is a policy network. They come after the family on
the belief's axis of principles. Within a round, Bayes' rule weighs them against the family. But
each new round resets their probability to the prior that `trust` derived from earlier games.
Without that reset, a few slightly better predictions would give them the whole posterior.
"""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.pytrees import Tree
from ni.agents.base import Memory
from ni.agents.wrapper import Wrapper
from ni.fitting import saved
from ni.fitting.families import LEARNED_LABEL
from ni.fitting.fitted import Fitted, Model
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.naive.belief import Belief
from ni.naive.principles.family import Family
from ni.search.agent import PolicySearch
from ni.selfplay import agent as selfplay
from ni.selfplay.clones import Clones
from ni.selfplay.network import Params


class OpponentModels(NamedTuple):
    """The learned models of the P - 1 opponents, in the order of the belief's rows.

    Attributes:
        model: A fitted principle for each opponent.
        trust: [P - 1] The prior on each opponent's principle.
        networks: [P, ...] The weights of NI's model of its own policy, and then of each opponent's
            network.
        network_trust: [P - 1] The prior on each opponent's network.
    """

    model: Model
    trust: saved.AnyArray
    networks: Params
    network_trust: saved.AnyArray

    def principles(self, seat: Array | int) -> tuple[Fitted | Clones, ...]:
        """Returns the models as principles, for an NI in `seat`."""
        fitted = (Fitted(self.model, n, LEARNED_LABEL) for n in range(len(self.trust)))
        return *fitted, Clones(self.networks, seat)


class LearningMemory(NamedTuple):
    """The fields of a `Belief`, and an `OpponentModels`."""

    joint: Array
    public: Array
    read: Array
    models: OpponentModels


def initial_models(opponents: int) -> OpponentModels:
    """Returns the models before any game, with a prior of 0 on each.

    Each principle is the default family's *stranger*, the one that is fitted to all players at
    once. Each network is `selfplay`.
    """
    stranger = saved.shipped().model.select(np.full(opponents, -1))
    no_trust = np.zeros(opponents, "f4")
    weights = selfplay.shipped().weights
    networks: Tree = {name: np.stack([x] * (opponents + 1)) for name, x in weights.items()}
    return OpponentModels(stranger, no_trust, networks, no_trust)


@dataclasses.dataclass(frozen=True)
class Learning(Wrapper):
    """An agent that adds the models in its `LearningMemory` to the family of `search`."""

    search: PolicySearch

    def _inner(self, rules: Rules) -> PolicySearch:
        return self.search

    def with_models(self, memory: LearningMemory, seat: Array | int) -> PolicySearch:
        """Returns the search over all the principles on the belief's axis, for an NI in `seat`."""
        principles = *self.search.naive.family.principles, *memory.models.principles(seat)
        naive = dataclasses.replace(self.search.naive, family=Family(principles))
        return dataclasses.replace(self.search, naive=naive)

    def start(self, rules: Rules) -> LearningMemory:
        return _with_trust(self.search.start(rules), initial_models(rules.players - 1))

    def next_game(self, rules: Rules, memory: LearningMemory) -> LearningMemory:
        """Keeps only the learned models. The posterior over the family is reset to the prior."""
        return self.start(rules)._replace(models=memory.models)

    def start_round(
        self, rules: Rules, memory: LearningMemory, observation: Observation
    ) -> LearningMemory:
        family = memory.joint[..., : len(self.search.naive.family.principles)] + 1e-30
        family = lax.optimization_barrier(family / family.sum((1, 2), keepdims=True))
        belief = Belief(family, memory.public, memory.read)
        return _with_trust(self.search.start_round(rules, belief, observation), memory.models)

    def observe(
        self, rules: Rules, memory: Memory, observation: Observation, action: Array
    ) -> Memory:
        search = self.with_models(memory, observation.seat)
        return search.observe(rules, memory, observation, action)

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        return self.with_models(memory, observation.seat).act(rules, memory, observation, key)


def _with_trust(belief: Belief, models: OpponentModels) -> LearningMemory:
    """Adds the learned models, at their priors, to a round's initial belief over the family."""
    priors = jnp.column_stack([jnp.diag(models.trust), models.network_trust])[:, None]
    learned = belief.joint.sum(2, keepdims=True) * priors
    joint = jnp.concatenate([belief.joint * (1 - priors.sum(2, keepdims=True)), learned], 2)
    return LearningMemory(joint, belief.public, belief.read, models)
