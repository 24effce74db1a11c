"""The memory of an NI that learns: its belief, and a principle fitted to each opponent.

Those principles come last on the belief's axis. Within a round Bayes' rule weighs them against the
family, but each new round gives them the `trust` that they earned in earlier games. A few moves
that they predict slightly better would otherwise hand them the whole belief.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ni.naive.belief import Belief
from ni.naive.principles import saved
from ni.naive.principles.fitted import Fitted, Model

STYLE = "as in earlier games"


class OpponentModels(NamedTuple):
    """What is known of the P - 1 opponents, in the order of the belief's rows.

    Attributes:
        model: A principle for each.
        trust: [P - 1] The chance that each follows its own, and none of the family's.
    """

    model: Model
    trust: saved.Numbers

    def principles(self) -> tuple[Fitted, ...]:
        return tuple(Fitted(self.model, n, STYLE) for n in range(len(self.trust)))


class LearningMemory(NamedTuple):
    """The fields of a `Belief`, and an `OpponentModels`."""

    joint: Array
    public: Array
    read: Array
    models: OpponentModels


def blank(opponents: int) -> OpponentModels:
    """Each principle starts as the default family's stranger, which is fitted to all players."""
    return OpponentModels(
        saved.shipped().model.only(np.full(opponents, -1)), np.zeros(opponents, "f4")
    )


def of(belief: Belief, models: OpponentModels) -> LearningMemory:
    """Takes a belief over the family alone, in which no move of the round has been seen."""
    own = belief.joint.sum(2, keepdims=True) * jnp.diag(models.trust)[:, None]
    joint = jnp.concatenate([belief.joint * (1 - models.trust)[:, None, None], own], 2)
    return LearningMemory(joint, belief.public, belief.read, models)


def new_round(memory: LearningMemory, deal: Callable[[Belief], Belief]) -> LearningMemory:
    """Applies `deal` to the belief over the family alone."""
    family = memory.joint[..., : -len(memory.joint)] + 1e-30
    belief = Belief(family / family.sum((1, 2), keepdims=True), memory.public, memory.read)
    return of(deal(belief), memory.models)
