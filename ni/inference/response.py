"""How a modelled player moves, and the likelihood of a move that follows from it."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from ni.game import engine
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import hands


class Response(NamedTuple):
    """A player's weights on its moves, which it then plays in proportion.

    Each table is [C, B]: row c applies when c of the player's dice count toward the bid in
    question. That a weight depends on the hand through this count alone is what lets NI score all
    hands with a few look-ups, and all rollouts with one pass down the ladder. Keep
    weights between 1e-30 and 1e30; any shape that broadcasts will do.

    Attributes:
        bid: The weight of raising to a bid.
        liar: The weight of calling liar on a standing bid.
        exact: The weight of the exact call on a standing bid.
        follow: Extra weight for a raise that stays on the face of the standing bid.
        step: A factor on `bid` for each rung of the ladder skipped, and on `follow` for each
            quantity skipped. Below 1 it makes a small raiser. It does not apply to openings.
        compares: If true, the calls compete with the sum of the legal raises. If false they
            compete with 1, so the player decides whether to call before it looks at raises.
    """

    bid: ArrayLike
    liar: ArrayLike
    exact: ArrayLike = 0.0
    follow: ArrayLike = 0.0
    step: ArrayLike = 1.0
    compares: ArrayLike = True


class Weights(NamedTuple):
    """A `Response` at full shape: `step` and `compares` are [...], and the rest [..., C, B]."""

    bid: Array
    liar: Array
    exact: Array
    follow: Array
    step: Array
    compares: Array

    def map_tables(self, change: Callable[..., Array], *others: "Weights") -> "Weights":
        """Applies `change` to each field that has a weight for every bid."""
        return self._replace(
            **{
                name: change(*(getattr(weights, name) for weights in (self, *others)))
                for name in ("bid", "liar", "exact", "follow")
            }
        )

    def narrowed(self, bids: Array) -> "Weights":
        """Keeps every weight but `bid` at some `bids` alone. A real move needs only one face's."""
        return self.map_tables(lambda table: columns(table, bids))._replace(bid=self.bid)


class Choices(NamedTuple):
    """The weight on each choice of the player to move. Any further axis runs over principles.

    Attributes:
        raises: [C, F, ...] The sum over the legal raises on each face.
        liar: [C, ...] The weight of calling liar, or 0 where that is illegal.
        exact: [C, ...] The same for the exact call.
        made: [C, ...] The weight of the one raise in question.
        compares: [...] As in `Response`.
    """

    raises: Array
    liar: Array
    exact: Array
    made: Array
    compares: Array


def columns(table: Array, bids: Array) -> Array:
    table = lax.optimization_barrier(table)  # Or its entries are worked out one at a time.
    return table.at[..., bids].get(mode="promise_in_bounds", wrap_negative_indices=False)


def weights_of(response: Response, shape: tuple[int, ...]) -> Weights:
    weights = Weights(*map(jnp.float32, response))._replace(compares=jnp.bool_(response.compares))
    return weights.map_tables(lambda table: jnp.broadcast_to(table, shape))


def move_shares(
    liar: Array, exact: Array, raises: Array, compares: Array
) -> tuple[Array, Array, Array]:
    """Returns the chances of liar, the exact call and raising, from the weight on each."""
    rest = jnp.where(compares | (raises == 0), raises, 1)
    liar = jnp.where(liar + exact + rest > 0, liar, 1)  # With no weight on anything, it calls.
    scale = 1 / (liar + exact + rest)
    return liar * scale, exact * scale, rest * scale


class Skips(NamedTuple):
    """For each bid [B], how often `step` applies to its two weights, and whether `follow` does."""

    bid: Array
    follow: Array
    same_face: Array


def skips(rules: Rules, observation: Observation) -> Skips:
    bids, opening = ladder(rules), observation.bid == NO_BID
    rungs = jnp.maximum(jnp.arange(rules.num_bids) - observation.bid - 1, 0)
    quantities = jnp.maximum(bids.quantity - jnp.asarray(bids.quantity)[observation.bid] - 1, 0)
    same_face = ~opening & (bids.face == jnp.asarray(bids.face)[observation.bid])
    # A locked face leaves only the rungs of that face, so there both kinds skip by quantity.
    locked = engine.face_locked(rules, observation, observation.current_player)
    return Skips(
        jnp.where(opening, 0, jnp.where(locked, quantities, rungs)),
        quantities,
        same_face,
    )


def move_chances(rules: Rules, weights: Weights, observation: Observation) -> Array:
    """Returns the chance [A] of each move of the player to move, given its hand's `weights` [B]."""
    skipped, legal = skips(rules, observation), observation.legal_action_mask
    log_step = jnp.log(jnp.maximum(weights.step, 1e-30))
    anywhere = weights.bid * jnp.exp(log_step * skipped.bid)
    on_face = weights.follow * jnp.exp(log_step * skipped.follow) * skipped.same_face
    raises = jnp.where(legal[: rules.num_bids], anywhere + on_face, 0)
    liar, exact, raising = move_shares(
        weights.liar[observation.bid] * legal[rules.liar_action],
        weights.exact[observation.bid] * legal[rules.exact_action],
        total := raises.sum(),
        weights.compares,
    )
    return jnp.append(raises * (raising / jnp.where(total > 0, total, 1)), jnp.stack([liar, exact]))


def only_allowed(
    rules: Rules, weights: Weights, table: Observation, seats: Array, bid: Array
) -> Weights:
    """Takes the `weights` of some `seats` on one `bid`, and removes what this round forbids.

    Under a locked face, every raise follows that face.
    """
    locked = engine.face_locked(rules, table, seats)
    allowed = engine.may_raise_to(rules, table, bid)
    return weights._replace(
        bid=weights.bid * (allowed & ~locked),
        exact=weights.exact * engine.may_call_exact(rules, table, seats),
        follow=(weights.follow + weights.bid * locked) * allowed,
    )


def standing_face(rules: Rules, observation: Observation) -> Array:
    """Returns the bids [Q] on the face of the standing one, by quantity."""
    bids = ladder(rules)
    return jnp.asarray(bids.action.T)[jnp.asarray(bids.face)[observation.bid]]


def choices_of(
    rules: Rules, weights: Weights, observation: Observation, action: ArrayLike = 0
) -> Choices:
    """Sums up `weights` for the player to move, who may have raised to `action`.

    The weights are `narrowed` to the `standing_face`.
    """
    bids, legal = ladder(rules), observation.legal_action_mask
    chex.assert_shape(weights.bid, (max(rules.dice) + 1, rules.num_bids))
    chex.assert_shape(weights.follow, (max(rules.dice) + 1, sum(rules.dice)))
    skipped, same_face = skips(rules, observation), standing_face(rules, observation)
    log_step = jnp.log(jnp.maximum(weights.step, 1e-30))
    anywhere = weights.bid * jnp.where(legal[: rules.num_bids], jnp.exp(log_step * skipped.bid), 0)
    may_follow = (legal[: rules.num_bids] & skipped.same_face)[same_face]
    following = weights.follow * jnp.where(
        may_follow, jnp.exp(log_step * skipped.follow[same_face]), 0
    )

    on_face = (bids.face[:, None] == np.arange(rules.faces)).astype(np.float32)
    # A transposition folded into so small a product would make it ten times slower.
    by_face = lax.optimization_barrier(jnp.dot(anywhere, on_face, precision="highest"))
    by_face += following.sum(1, keepdims=True) * jnp.asarray(on_face)[observation.bid]

    column = jnp.asarray(bids.quantity - 1)
    liar, exact = (
        calls[:, column[observation.bid]] * legal[call]
        for calls, call in ((weights.liar, rules.liar_action), (weights.exact, rules.exact_action))
    )
    bid = jnp.minimum(action, rules.num_bids - 1)
    made = anywhere[:, bid] + following[:, column[bid]] * skipped.same_face[bid]
    return Choices(by_face, liar, exact, made, weights.compares)


def hand_shares(
    rules: Rules, choices: Choices, bid: Array, held: Array
) -> tuple[Array, Array, Array]:
    """Returns P(liar), P(exact call), and P(a raise) per unit of its weight, each [H, ...].

    `held` [F, H] is how many dice of each hand count toward each face, and `bid` is standing.
    """
    raises = functools.reduce(jnp.add, map(_by_hand, choices.raises.swapaxes(0, 1), held))
    toward_bid = held[jnp.asarray(ladder(rules).face)[bid]]
    liar, exact = (_by_hand(calls, toward_bid) for calls in (choices.liar, choices.exact))
    liar, exact, rest = move_shares(liar, exact, raises, choices.compares)
    return liar, exact, rest / jnp.where(raises > 0, raises, 1)


def likelihood(
    rules: Rules,
    choices: Choices,
    observation: Observation,
    action: Array,
    held: Array | None = None,
) -> Array:
    """Returns P(action | hand) [H, ...] for the player who is to move.

    The hands are all that it might hold, or else those whose matching dice are `held` [F, H].
    """
    if held is None:
        dice = observation.dice[observation.current_player]
        held = hands.held(rules, dice, engine.wilds_off(rules, observation))
    liar, exact, per_weight = hand_shares(rules, choices, observation.bid, held)
    face = jnp.asarray(ladder(rules).face)[jnp.minimum(action, rules.num_bids - 1)]
    call = jnp.where(action == rules.liar_action, liar, exact)
    return jnp.where(action < rules.num_bids, per_weight * _by_hand(choices.made, held[face]), call)


def _by_hand(by_count: Array, held: Array) -> Array:
    return by_count.at[held].get(mode="promise_in_bounds", wrap_negative_indices=False)
