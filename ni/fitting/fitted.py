"""Response principles whose parameters are fitted to games.

A small network maps what a player can compute about one bid to J features, the *basis*. Each
principle's four log-weights are linear in the basis. The principles share the network, so
evaluating a whole family costs little more than evaluating one principle.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.products import matrix_times
from bluffbox_common.pytrees import static
from ni.inference.odds import Odds
from ni.inference.response import MoveWeights, Response, take_columns
from ni.inference.view import History, View
from ni.naive.principles.written import JointPrinciple

INPUTS, HIDDEN, BASIS = 30, 32, 24  # I inputs, the hidden layer's width, and J features.
MAX_LOG_WEIGHT = 30


class Model(NamedTuple):
    """The parameters of K fitted principles: a shared network, and linear heads for each principle.

    Attributes:
        hidden: [HIDDEN, I] The first layer.
        basis: [J - 1, I + HIDDEN] The second layer, which also takes the inputs. The last of the J
            features is the constant 1.
        heads: [4, K, J] Each principle's heads for the log-weights `bid`, `follow`, `liar` and
            `exact`.
        step_logit: [K] The logit of each principle's `step`.
        compares: [K] Each principle's `compares`, as 0 or 1.
    """

    hidden: Array
    basis: Array
    heads: Array
    step_logit: Array
    compares: Array

    def select(self, indices: Array | np.ndarray) -> "Model":
        return self._replace(
            heads=self.heads[:, indices],
            step_logit=self.step_logit[indices],
            compares=self.compares[indices],
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted(JointPrinciple):
    """The principle at `index` in a model. Consecutive ones of one model are evaluated together."""

    model: Model = static()
    index: int = 0
    style: str = "a fitted style"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fitted) and (other.model is self.model) & (
            other.index == self.index
        )

    def __hash__(self) -> int:
        return hash((id(self.model), self.index))

    def __call__(self, view: View) -> Response:
        return Response(*(x[0] for x in weigh(self.model.select(np.array([self.index])), view)))

    @staticmethod
    def batched_weights(
        members: Sequence["Fitted"], view: View, narrowed: Array | None
    ) -> MoveWeights:
        model = members[0].model.select(np.array([member.index for member in members]))
        return weigh(model, view, narrowed)


def inputs(view: View, read: Odds, backers: Array, history: History) -> Array:
    """Returns the network's inputs [I, C, B]. `read` is the odds given the bids so far."""
    fair, above_mean = view.fair, view.quantity - view.in_play * view.die_chance
    margin = view.held - view.dice * view.die_chance - above_mean

    def log(chance: Array, epsilon: float) -> Array:
        return jnp.log(chance + epsilon) / 4

    parts = (
        *(log(fair.true, 1e-3), log(fair.false, 1e-3), 2 * fair.true - 1, 3 * fair.exact),
        *(log(read.true, 1e-3), log(read.false, 1e-3), 2 * read.true - 1, 3 * read.exact),
        *(log(odds.false * view.call_chance, 1e-6) for odds in (fair, read)),
        *(
            view.held / 2,
            view.held == 0,
            jnp.clip(margin, -8, 4) / 2,
            jnp.clip(above_mean, -6, 8) / 2,
        ),
        *(2 * view.call_chance - 1, view.on_wild, jnp.minimum(backers, 3), view.opening),
        *(
            view.opening * jnp.minimum(view.quantity, 12) / 3,
            jnp.log(view.in_play) - 2,
            view.dice / 3 - 1,
            1,
        ),
        *(jnp.sqrt(bids) for bids in (history.own, history.previous, history.following)),
        *(history.opened, jnp.sqrt(history.length) - 1, jnp.minimum(history.leap, 18) / 6),
        *(history.players == 2, history.players > 3),
    )
    return jnp.stack([jnp.broadcast_to(jnp.float32(part), fair.true.shape) for part in parts])


def basis_of(model: Model, x: Array) -> Array:
    """Returns the basis [J, ...] of inputs [I, ...]."""
    basis = matrix_times(
        model.basis, jnp.concatenate([x, jax.nn.relu(matrix_times(model.hidden, x))])
    )
    return jnp.concatenate([basis, jnp.ones_like(basis[:1])])


def log_weights(heads: Array, basis: Array) -> Array:
    """Returns clipped log-weights [..., K, cells] from heads [..., K, J] and basis [J, cells]."""
    return jnp.clip(matrix_times(heads, basis), -MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)


def weigh(model: Model, view: View, narrowed: Array | None = None) -> MoveWeights:
    """Returns the weights [K, C, B] of all the principles.

    `narrowed` is as in `written.principle_weights`.
    """

    def basis(read: Odds, backers: Array, history: History) -> Array:
        return basis_of(model, jax.lax.optimization_barrier(inputs(view, read, backers, history)))

    step = jax.nn.sigmoid(model.step_logit)
    bid_head, follow_head, liar_head, exact_head = model.heads
    read = basis(view.read, view.backers, view.history)
    bid = jnp.exp(log_weights(bid_head, read))
    if view.faced is view.read:  # A real move: `read` already includes the standing bid.
        faced = read if narrowed is None else take_columns(read, narrowed)
        follow = jnp.exp(log_weights(follow_head, faced))
    else:
        # The standing bid is evidence that can also increase `bid` on its own face. That increase
        # goes into `follow`, times step^5: with six faces, the next bid on a face skips five bids.
        faced = basis(view.faced, view.backers_faced, view.history_faced)
        added = jnp.maximum(jnp.exp(log_weights(bid_head, faced)) - bid, 0)
        follow = jnp.exp(log_weights(follow_head, faced)) + added * step[:, None, None] ** 5
    liar, exact = (jnp.exp(log_weights(head, faced)) for head in (liar_head, exact_head))
    return MoveWeights(bid, liar, exact, follow, step, jnp.asarray(model.compares) > 0)
