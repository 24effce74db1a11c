"""Response principles: the ways in which NI imagines that a player might move."""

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
from ni.inference.response import Choices, Response, Weights, choices_of, standing_face, weights_of
from ni.inference.view import View


class Weigher(NamedTuple):
    """A player who compares the losses of all its moves, as ZI and EI do.

    A move of loss L has weight exp(-L / temperature) / L^fussiness.

    Attributes:
        reads: Whether it draws conclusions from the bids.
        temperature: Its noise.
        fussiness: How much it still cares about the ratio of two risks that are both small.
        eagerness: The logarithm of a factor on its calls.
        step: As in `Response`.
    """

    reads: bool = False
    temperature: float = 0.07
    fussiness: float = 0.0
    eagerness: float = 0.0
    step: float = 1.0

    def __call__(self, view: View) -> Response:
        def weight(fair: Array, read: Array, bias: float = 0.0) -> Array:
            # The logarithms come before the choice so that a whole family shares them.
            log_loss = _either(self.reads, jnp.log(read + 1e-7), jnp.log(fair + 1e-7))
            loss = _either(self.reads, read, fair)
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
    """A player who first decides whether to call, and otherwise raises out of habit.

    Attributes:
        reads: Whether it draws conclusions from the bids.
        threshold: The chance of the standing bid at which it calls half of the time.
        firmness: The slope of its calling, in log-odds against log-odds.
        honesty: The log-weight that each matching die adds to a bid. At 0, with no caution, its
            bids say nothing about its hand.
        caution: The power to which a bid's weight follows its chance.
        boldness: The power to which it follows the chance of being false, which makes a jumper.
        aim: How strongly it is drawn to bids just under the table's average.
        loyalty: The extra weight on the face of the standing bid.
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
            return _either(self.reads, jnp.log(read + 1e-3), jnp.log(fair + 1e-3))

        fair = view.fair
        over = view.quantity - view.in_play * view.die_chance
        # `step` does not reach openings, where a small raiser starts low instead.
        low_start = view.opening * jnp.log(self.step) * view.quantity
        bid = _exp(
            self.honesty * view.held
            + self.caution * log_chance(fair.true, view.read.true)
            + self.boldness * log_chance(fair.false, view.read.false)
            - self.aim * jnp.abs(over + 0.5)
            + low_start
        )
        doubt = log_chance(fair.false, view.faced.false) - log_chance(fair.true, view.faced.true)
        return Response(
            bid=bid,
            liar=_exp(self.firmness * (doubt + jax.scipy.special.logit(self.threshold))),
            exact=0.1 * fair.exact**2,
            follow=self.loyalty * bid,
            step=self.step,
            compares=False,
        )


class Reckoner(NamedTuple):
    """A player who thinks in dice rather than chances: how many it expects, less the bid.

    Attributes:
        credit: The dice that it adds for each other player who has bid the face.
        patience: How far a bid may exceed what it expects before it would call.
        sharpness: The log-weight that each spare die adds to a raise.
        escapes: Whether it still raises, rather than call, when some raise has dice to spare.
    """

    credit: float = 0.0
    patience: float = 0.5
    sharpness: float = 5.0
    escapes: bool = False

    def __call__(self, view: View) -> Response:
        spare = view.held + (view.in_play - view.dice) * view.die_chance - view.quantity
        faced = spare + self.credit * view.backers_faced
        bid = _exp(self.sharpness * (spare + self.credit * view.backers))
        doubt = -self.sharpness * (faced + self.patience)
        return Response(
            bid=bid,
            liar=_exp(_either(self.escapes, jnp.minimum(3 * doubt, 0), doubt)),
            follow=jnp.maximum(_exp(self.sharpness * faced) - bid, 0),
            step=0.9,
            compares=self.escapes,
        )


Principle = Callable[[View], Response] | Weigher | Habit | Reckoner
BUILT_IN = Weigher, Habit, Reckoner


class JointPrinciple(abc.ABC):
    """A principle that shares most of its work with the others that have the same `model`."""

    model: Any

    @staticmethod
    @abc.abstractmethod
    def weigh_together(members: Sequence[Any], view: View, narrowed: Array | None) -> Weights:
        """Returns the weights [K, C, B] of K principles, as `respond` does."""


def respond(
    principles: Sequence[Principle],
    view: View,
    digest: Callable[[Weights], Tree] = lambda w: w,
    narrowed: Array | None = None,
) -> Tree:
    """Returns the `digest` [K, ...] of each principle's weights. Those of a kind share a `vmap`.

    For a real move, the weights may be `narrowed` to some bids first.
    """

    def weigh(principle: Principle) -> Tree:
        weights = weights_of(principle(view), view.fair.true.shape)
        return digest(weights if narrowed is None else weights.narrowed(narrowed))

    parts = []
    for (kind, _), run in itertools.groupby(
        principles, lambda p: (type(p), id(getattr(p, "model", None)))
    ):
        if issubclass(kind, JointPrinciple):
            parts.append(jax.vmap(digest)(kind.weigh_together(list(run), view, narrowed)))
        elif kind in BUILT_IN:
            stacked = jax.tree.map(lambda *values: jnp.array(values, jnp.float32), *run)
            parts.append(jax.vmap(weigh)(stacked))
        else:
            parts += [jax.tree.map(lambda x: x[None], weigh(principle)) for principle in run]
    # Fused with what comes before or after, the joining would branch on every element.
    parts = optimization_barrier(parts)
    return optimization_barrier(jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *parts))


def are_built_in(principles: Sequence[Principle]) -> bool:
    """Whether each weighs every entry of a view on its own, so that part of a view will do."""
    return all(type(one) in BUILT_IN or isinstance(one, JointPrinciple) for one in principles)


def choices_in(
    rules: Rules,
    principles: Sequence[Principle],
    view: View,
    observation: Observation,
    action: Array,
) -> Choices:
    """Returns every principle's choices [..., K] for the player to move, whose `view` this is."""
    choices = respond(
        principles,
        view,
        lambda weights: choices_of(rules, weights, observation, action),
        standing_face(rules, observation),
    )
    return optimization_barrier(jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), choices))


def _either(trait: bool, yes: Array, no: Array) -> Array:
    """Chooses between finite tables. On a CPU, `where` would keep a family from vectorising."""
    return trait * yes + (1 - trait) * no


def _exp(log_weight: Array) -> Array:
    """Keeps weights far enough inside float32 that their sums and ratios are safe."""
    return jnp.exp(jnp.clip(log_weight, -40, 60))
