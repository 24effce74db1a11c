"""The hand-written response principles, and the code that evaluates any response principle.

A *response principle* is a model of how a player moves. It is a function from the player's `View`
to a `Response`, which has a weight for each move.
"""

import abc
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import optimization_barrier

from bluffbox_common.pytrees import Tree
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference.losses import losses
from ni.inference.response import (
    MoveWeights,
    Response,
    WeightTotals,
    standing_face_bids,
    weight_totals,
    weights_of,
)
from ni.inference.view import View


class Weigher(NamedTuple):
    """A player who compares the one-step losses of all its moves, as the ZI and EI agents do.

    A move with loss L has the weight exp(-L / temperature) / L^fussiness.

    Attributes:
        reads: Whether the player infers the other hands from the bids.
        temperature: The softmax temperature. A higher value makes the moves more random.
        fussiness: How much the ratio of two losses still matters when both are small.
        eagerness: A bias that is added to the log-weight of both calls.
        step: As in `Response`.
    """

    reads: bool = False
    temperature: float = 0.07
    fussiness: float = 0.0
    eagerness: float = 0.0
    step: float = 1.0

    def __call__(self, view: View) -> Response:
        def weight(fair: Array, read: Array, bias: float = 0.0) -> Array:
            # Taking the logarithms before `_select` lets all the principles of a family share them.
            log_loss = _select(self.reads, jnp.log(read + 1e-7), jnp.log(fair + 1e-7))
            loss = _select(self.reads, read, fair)
            return _exp(bias + (0.25 - loss) / self.temperature - self.fussiness * log_loss)

        fair, read, faced, followed = (
            losses(chances, view.call_chance)
            for chances in (view.fair, view.read, view.faced, view.followed)
        )
        bid = weight(fair.bid, read.bid)
        return Response(
            bid=bid,
            liar=weight(fair.liar, faced.liar, self.eagerness),
            exact=weight(fair.exact, faced.exact, self.eagerness),
            follow=jnp.maximum(weight(fair.bid, followed.bid) - bid, 0),
            step=self.step,
        )


class Habit(NamedTuple):
    """A player who first decides whether to call, and otherwise raises by fixed preferences.

    Attributes:
        reads: Whether the player infers the other hands from the bids.
        threshold: When the standing bid is true with this probability, the player calls half of the
            time.
        firmness: How steeply the log-odds of calling rise with the log-odds that the bid is false.
        honesty: The log-weight that each matching die adds to a bid. If this, `caution` and
            `boldness` are 0, the bids say nothing about the hand.
        caution: A bid's weight is proportional to P(bid is true) to this power.
        boldness: A bid's weight is proportional to P(bid is false) to this power. A high value
            makes the player jump to high bids.
        aim: How strongly the player prefers quantities just under the expected count at the table.
        loyalty: The extra weight on raises that keep the face of the standing bid.
        step: As in `Response`.
    """

    reads: bool = False
    threshold: float = 0.35
    firmness: float = 4.0
    honesty: float = 0.0
    caution: float = 0.0
    boldness: float = 0.0
    aim: float = 0.0
    loyalty: float = 0.0
    step: float = 1.0

    def __call__(self, view: View) -> Response:
        def log_chance(fair: Array, read: Array) -> Array:
            return _select(self.reads, jnp.log(read + 1e-3), jnp.log(fair + 1e-3))

        fair = view.fair
        above_expected = view.quantity - view.in_play * view.die_chance
        # `step` does not apply to an opening bid. There, a small `step` favours low quantities.
        opening_bias = view.opening * jnp.log(self.step) * view.quantity
        bid = _exp(
            self.honesty * view.held
            + self.caution * log_chance(fair.true, view.read.true)
            + self.boldness * log_chance(fair.false, view.read.false)
            - self.aim * jnp.abs(above_expected + 0.5)
            + opening_bias
        )
        log_odds_false = log_chance(fair.false, view.faced.false) - log_chance(
            fair.true, view.faced.true
        )
        return Response(
            bid=bid,
            liar=_exp(self.firmness * (log_odds_false + jax.scipy.special.logit(self.threshold))),
            exact=0.1 * fair.exact**2,
            follow=self.loyalty * bid,
            step=self.step,
            compares=False,
        )


class Reckoner(NamedTuple):
    """A player who counts dice and uses no probabilities.

    It judges a bid by its *spare dice*: the expected number of matching dice, minus the quantity.

    Attributes:
        credit: The dice that it adds to its estimate for each other player who has bid the face.
        patience: How far a bid may exceed the estimate before the player would call.
        sharpness: The log-weight that each spare die adds to a raise.
        escapes: Whether the player raises instead of calling, when some raise has spare dice.
    """

    credit: float = 0.0
    patience: float = 0.5
    sharpness: float = 5.0
    escapes: bool = False

    def __call__(self, view: View) -> Response:
        spare = view.held + (view.in_play - view.dice) * view.die_chance - view.quantity
        faced = spare + self.credit * view.backers_faced
        bid = _exp(self.sharpness * (spare + self.credit * view.backers))
        call_logit = -self.sharpness * (faced + self.patience)
        return Response(
            bid=bid,
            liar=_exp(_select(self.escapes, jnp.minimum(3 * call_logit, 0), call_logit)),
            follow=jnp.maximum(_exp(self.sharpness * faced) - bid, 0),
            step=0.9,
            compares=self.escapes,
        )


Principle = Callable[[View], Response] | Weigher | Habit | Reckoner
BUILT_IN = Weigher, Habit, Reckoner


class JointPrinciple(abc.ABC):
    """A principle that shares most of its computation with the others of the same `model`."""

    model: Any

    @staticmethod
    @abc.abstractmethod
    def batched_weights(members: Sequence[Any], view: View, narrowed: Array | None) -> MoveWeights:
        """Returns the weights [K, C, B] of K principles, as `principle_weights` does."""


def principle_weights(
    principles: Sequence[Principle],
    view: View,
    transform: Callable[[MoveWeights], Tree] = lambda w: w,
    narrowed: Array | None = None,
) -> Tree:
    """Returns the weights of all K principles for one `view`, stacked on a leading axis.

    Consecutive principles of one built-in class are evaluated under one `vmap`.

    Args:
        principles: The K principles.
        view: The player's view.
        transform: A function that is applied to each principle's weights before they are stacked.
        narrowed: If given, `MoveWeights.narrowed` keeps only these bids, before `transform` is
            applied. The likelihood of an observed move needs no others.
    """

    def weights_under(principle: Principle) -> Tree:
        weights = weights_of(principle(view), view.fair.true.shape)
        return transform(weights if narrowed is None else weights.narrowed(narrowed))

    parts = []
    for (principle_class, _), group in itertools.groupby(
        principles, lambda p: (type(p), id(getattr(p, "model", None)))
    ):
        if issubclass(principle_class, JointPrinciple):
            parts.append(
                jax.vmap(transform)(principle_class.batched_weights(list(group), view, narrowed))
            )
        elif principle_class in BUILT_IN:
            stacked = jax.tree.map(lambda *values: jnp.array(values, jnp.float32), *group)
            parts.append(jax.vmap(weights_under)(stacked))
        else:
            parts += [
                jax.tree.map(lambda x: x[None], weights_under(principle)) for principle in group
            ]
    # If XLA fused the concatenation with its neighbours, it would branch on every element.
    parts = optimization_barrier(parts)
    return optimization_barrier(jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *parts))


def are_elementwise(principles: Sequence[Principle]) -> bool:
    """Returns whether every principle is known to compute each entry of its tables separately.

    Such a principle can be evaluated on a slice of a view.
    """
    return all(
        type(principle) in BUILT_IN or isinstance(principle, JointPrinciple)
        for principle in principles
    )


def choices_in(
    rules: Rules,
    principles: Sequence[Principle],
    view: View,
    observation: Observation,
    action: Array,
) -> WeightTotals:
    """Returns the mover's `WeightTotals` [..., K] under each principle, given its `view`."""
    totals = principle_weights(
        principles,
        view,
        lambda weights: weight_totals(rules, weights, observation, action),
        standing_face_bids(rules, observation),
    )
    return optimization_barrier(jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), totals))


def _select(condition: bool, if_true: Array, if_false: Array) -> Array:
    """Selects between two finite tables. On a CPU, `where` would stop a family from vectorising."""
    return condition * if_true + (1 - condition) * if_false


def _exp(log_weight: Array) -> Array:
    """Returns a clipped exponential, so that sums and ratios of weights stay within float32."""
    return jnp.exp(jnp.clip(log_weight, -40, 60))
