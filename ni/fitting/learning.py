"""An NI that learns: its memory has two models of each opponent, which `online` fits.

One is a response principle and the other a policy network. They come last on the belief's axis.
Within a round Bayes' rule weighs them against the family, but each new round gives them the trust
that they earned in earlier games. A few moves that they predict slightly better would otherwise
hand them the whole belief.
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
from ni.fitting.families import LEARNED
from ni.fitting.fitted import Fitted, Model
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.naive.belief import Belief
from ni.naive.principles.family import Family
from ni.search.agent import PolicySearch
from ni.selfplay import agent as selfplay
from ni.selfplay.clones import Clones
from ni.selfplay.network import Weights


class OpponentModels(NamedTuple):
    """What is known of the P - 1 opponents, in the order of the belief's rows.

    Attributes:
        model: A principle for each.
        trust: [P - 1] The prior on that principle.
        networks: [P, ...] First the policy that NI expects of itself, and then each one's.
        network_trust: [P - 1] The prior on each one's network.
    """

    model: Model
    trust: saved.Numbers
    networks: Weights
    network_trust: saved.Numbers

    def principles(self, seat: Array | int) -> tuple[Fitted | Clones, ...]:
        """Returns them for an NI in `seat`."""
        fitted = (Fitted(self.model, n, LEARNED) for n in range(len(self.trust)))
        return *fitted, Clones(self.networks, seat)


class LearningMemory(NamedTuple):
    """The fields of a `Belief`, and an `OpponentModels`."""

    joint: Array
    public: Array
    read: Array
    models: OpponentModels


def blank(opponents: int) -> OpponentModels:
    """Each principle starts as the default family's stranger, and each network as `selfplay`."""
    stranger, none = saved.shipped().model.only(np.full(opponents, -1)), np.zeros(opponents, "f4")
    weights = selfplay.shipped().weights
    networks: Tree = {name: np.stack([x] * (opponents + 1)) for name, x in weights.items()}
    return OpponentModels(stranger, none, networks, none)


@dataclasses.dataclass(frozen=True)
class Learning(Wrapper):
    """Adds the models in its `LearningMemory` to the family of `search`."""

    search: PolicySearch

    def _inner(self, rules: Rules) -> PolicySearch:
        return self.search

    def with_models(self, memory: LearningMemory, seat: Array | int) -> PolicySearch:
        """Returns the search over all the principles on the belief's axis, for an NI in `seat`."""
        principles = *self.search.naive.family.principles, *memory.models.principles(seat)
        naive = dataclasses.replace(self.search.naive, family=Family(principles))
        return dataclasses.replace(self.search, naive=naive)

    def start(self, rules: Rules) -> LearningMemory:
        return _with_trust(self.search.start(rules), blank(rules.players - 1))

    def next_game(self, rules: Rules, memory: LearningMemory) -> LearningMemory:
        """Only the models are carried on. The posterior over the family starts again."""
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
    """Takes a belief over the family alone, in which no move of the round has been seen."""
    trusts = jnp.column_stack([jnp.diag(models.trust), models.network_trust])[:, None]
    own = belief.joint.sum(2, keepdims=True) * trusts
    joint = jnp.concatenate([belief.joint * (1 - trusts.sum(2, keepdims=True)), own], 2)
    return LearningMemory(joint, belief.public, belief.read, models)
