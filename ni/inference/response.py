"""A modelled player's weights on its moves, and the probabilities and likelihoods they imply."""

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
    """The output of a response principle: a player's unnormalised weights on its moves.

    A response principle is one of NI's models of how a player moves. The player picks a legal move
    with probability proportional to its weight.

    Each table is [C, B], or any shape that broadcasts to that. Row c applies when c of the player's
    dice count toward the bid in that column. A weight depends on the hand only through this count.
    That lets NI compute the likelihood of all hands with a few table look-ups, and the value of all
    rollouts with one pass over the bids. Keep weights between 1e-30 and 1e30.

    Attributes:
        bid: The weight of raising to each bid.
        liar: The weight of calling liar, when that bid is the standing (latest) bid.
        exact: The weight of the exact call, when that bid is the standing bid.
        follow: Extra weight for a raise that keeps the face of the standing bid.
        step: A scalar. It multiplies `bid` once for each bid that a raise skips, and `follow` once
            for each quantity skipped. A value below 1 favours small raises. It does not apply to
            the opening bid.
        compares: If true, the calls are normalised against the summed weight of the legal raises.
            If false, they are normalised against a weight of 1, so the player decides whether to
            call before it considers any raise.
    """

    bid: ArrayLike
    liar: ArrayLike
    exact: ArrayLike = 0.0
    follow: ArrayLike = 0.0
    step: ArrayLike = 1.0
    compares: ArrayLike = True


class MoveWeights(NamedTuple):
    """A broadcast `Response`: `step` and `compares` are [...], and the rest are [..., C, B]."""

    bid: Array
    liar: Array
    exact: Array
    follow: Array
    step: Array
    compares: Array

    def map_tables(self, change: Callable[..., Array], *others: "MoveWeights") -> "MoveWeights":
        """Applies `change` to each field that has a weight for every bid."""
        return self._replace(
            **{
                name: change(*(getattr(weights, name) for weights in (self, *others)))
                for name in ("bid", "liar", "exact", "follow")
            }
        )

    def narrowed(self, bids: Array) -> "MoveWeights":
        """Keeps only the columns `bids` of `liar`, `exact` and `follow`. `bid` stays whole.

        A real move, as opposed to a simulated one, needs those columns only for the standing face.
        """
        return self.map_tables(lambda table: take_columns(table, bids))._replace(bid=self.bid)


class WeightTotals(NamedTuple):
    """The total weight on each type of move, for the player to move.

    With several principles, each field has a trailing axis over them.

    Attributes:
        raises: [C, F, ...] The summed weight of the legal raises on each face.
        liar: [C, ...] The weight of calling liar, or 0 if that is illegal.
        exact: [C, ...] The same for the exact call.
        made: [C, ...] The weight of the raise that was made, for computing its likelihood.
        compares: [...] As in `Response`.
    """

    raises: Array
    liar: Array
    exact: Array
    made: Array
    compares: Array


def take_columns(table: Array, bids: Array) -> Array:
    table = lax.optimization_barrier(table)  # Otherwise XLA computes the entries one at a time.
    return table.at[..., bids].get(mode="promise_in_bounds", wrap_negative_indices=False)


def weights_of(response: Response, shape: tuple[int, ...]) -> MoveWeights:
    weights = MoveWeights(*map(jnp.float32, response))._replace(
        compares=jnp.bool_(response.compares)
    )
    return weights.map_tables(lambda table: jnp.broadcast_to(table, shape))


def move_type_chances(
    liar: Array, exact: Array, raises: Array, compares: Array
) -> tuple[Array, Array, Array]:
    """Returns the probabilities of liar, the exact call and a raise, from the weight on each."""
    raise_weight = jnp.where(compares | (raises == 0), raises, 1)
    liar = jnp.where(liar + exact + raise_weight > 0, liar, 1)  # If all weights are 0, call liar.
    scale = 1 / (liar + exact + raise_weight)
    return liar * scale, exact * scale, raise_weight * scale


class Skips(NamedTuple):
    """How far each raise [B] is above the standing bid.

    Attributes:
        bid: The power of `step` that multiplies the weight `bid`.
        follow: The power of `step` that multiplies the weight `follow`.
        same_face: Whether the raise keeps the standing face, so that `follow` applies.
    """

    bid: Array
    follow: Array
    same_face: Array


def skips(rules: Rules, observation: Observation) -> Skips:
    bids, opening = ladder(rules), observation.bid == NO_BID
    skipped_bids = jnp.maximum(jnp.arange(rules.num_bids) - observation.bid - 1, 0)
    skipped_quantities = jnp.maximum(
        bids.quantity - jnp.asarray(bids.quantity)[observation.bid] - 1, 0
    )
    same_face = ~opening & (bids.face == jnp.asarray(bids.face)[observation.bid])
    # If the face is locked, only bids on that face are legal, so both weights skip by quantity.
    locked = engine.face_locked(rules, observation, observation.current_player)
    return Skips(
        jnp.where(opening, 0, jnp.where(locked, skipped_quantities, skipped_bids)),
        skipped_quantities,
        same_face,
    )


def move_chances(rules: Rules, weights: MoveWeights, observation: Observation) -> Array:
    """Returns the policy [A] of the player to move, given the `weights` [B] for its hand."""
    skipped, legal = skips(rules, observation), observation.legal_action_mask
    log_step = jnp.log(jnp.maximum(weights.step, 1e-30))
    anywhere = weights.bid * jnp.exp(log_step * skipped.bid)
    on_face = weights.follow * jnp.exp(log_step * skipped.follow) * skipped.same_face
    raises = jnp.where(legal[: rules.num_bids], anywhere + on_face, 0)
    liar, exact, raising = move_type_chances(
        weights.liar[observation.bid] * legal[rules.liar_action],
        weights.exact[observation.bid] * legal[rules.exact_action],
        total := raises.sum(),
        weights.compares,
    )
    return jnp.append(raises * (raising / jnp.where(total > 0, total, 1)), jnp.stack([liar, exact]))


def mask_forbidden(
    rules: Rules, weights: MoveWeights, observation: Observation, seats: Array, bid: Array
) -> MoveWeights:
    """Returns the `weights` of `seats` on one `bid`, with zeros for moves that this round forbids.

    If the face is locked, every raise must keep it, so the weight `bid` moves into `follow`.
    """
    locked = engine.face_locked(rules, observation, seats)
    allowed = engine.may_raise_to(rules, observation, bid)
    return weights._replace(
        bid=weights.bid * (allowed & ~locked),
        exact=weights.exact * engine.may_call_exact(rules, observation, seats),
        follow=(weights.follow + weights.bid * locked) * allowed,
    )


def standing_face_bids(rules: Rules, observation: Observation) -> Array:
    """Returns the bids [Q] on the face of the standing bid, in order of quantity."""
    bids = ladder(rules)
    return jnp.asarray(bids.action.T)[jnp.asarray(bids.face)[observation.bid]]


def weight_totals(
    rules: Rules, weights: MoveWeights, observation: Observation, action: ArrayLike = 0
) -> WeightTotals:
    """Sums `weights` over the legal moves of the player to move. `made` is the weight of `action`.

    The weights must already be `narrowed` to the `standing_face_bids`.
    """
    bids, legal = ladder(rules), observation.legal_action_mask
    chex.assert_shape(weights.bid, (max(rules.dice) + 1, rules.num_bids))
    chex.assert_shape(weights.follow, (max(rules.dice) + 1, sum(rules.dice)))
    skipped, same_face = skips(rules, observation), standing_face_bids(rules, observation)
    log_step = jnp.log(jnp.maximum(weights.step, 1e-30))
    anywhere = weights.bid * jnp.where(legal[: rules.num_bids], jnp.exp(log_step * skipped.bid), 0)
    may_follow = (legal[: rules.num_bids] & skipped.same_face)[same_face]
    following = weights.follow * jnp.where(
        may_follow, jnp.exp(log_step * skipped.follow[same_face]), 0
    )

    on_face = (bids.face[:, None] == np.arange(rules.faces)).astype(np.float32)
    # If XLA fused a transpose into this small product, the product would be ten times slower.
    by_face = lax.optimization_barrier(jnp.dot(anywhere, on_face, precision="highest"))
    by_face += following.sum(1, keepdims=True) * jnp.asarray(on_face)[observation.bid]

    column = jnp.asarray(bids.quantity - 1)
    liar, exact = (
        calls[:, column[observation.bid]] * legal[call]
        for calls, call in ((weights.liar, rules.liar_action), (weights.exact, rules.exact_action))
    )
    bid = jnp.minimum(action, rules.num_bids - 1)
    action_weight = anywhere[:, bid] + following[:, column[bid]] * skipped.same_face[bid]
    return WeightTotals(by_face, liar, exact, action_weight, weights.compares)


def move_type_chances_by_hand(
    rules: Rules, totals: WeightTotals, bid: Array, held: Array
) -> tuple[Array, Array, Array]:
    """Returns P(liar), P(exact call), and a raise's probability per unit of weight, each [H, ...].

    `held` [F, H] is each hand's matching dice for each face, and `bid` is the standing bid.
    """
    raises = functools.reduce(jnp.add, map(_by_hand, totals.raises.swapaxes(0, 1), held))
    toward_bid = held[jnp.asarray(ladder(rules).face)[bid]]
    liar, exact = (_by_hand(calls, toward_bid) for calls in (totals.liar, totals.exact))
    liar, exact, raising = move_type_chances(liar, exact, raises, totals.compares)
    return liar, exact, raising / jnp.where(raises > 0, raises, 1)


def likelihood(
    rules: Rules,
    totals: WeightTotals,
    observation: Observation,
    action: Array,
    held: Array | None = None,
) -> Array:
    """Returns P(action | hand) [H, ...] for the player who is to move.

    By default it covers every hand that the player might hold. To choose the hands, give their
    matching dice as `held` [F, H].
    """
    if held is None:
        dice = observation.dice[observation.current_player]
        held = hands.matches_by_face(rules, dice, engine.wilds_off(rules, observation))
    liar, exact, per_weight = move_type_chances_by_hand(rules, totals, observation.bid, held)
    face = jnp.asarray(ladder(rules).face)[jnp.minimum(action, rules.num_bids - 1)]
    call = jnp.where(action == rules.liar_action, liar, exact)
    return jnp.where(action < rules.num_bids, per_weight * _by_hand(totals.made, held[face]), call)


def _by_hand(by_count: Array, held: Array) -> Array:
    return by_count.at[held].get(mode="promise_in_bounds", wrap_negative_indices=False)
