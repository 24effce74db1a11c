"""Turns logged rounds into training data for principles, and scores principles on their moves.

A *subject* is a player to be modelled. See `rounds.Round`.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.static import Static
from ni.fitting import fitted
from ni.fitting.fitted import Fitted, Model
from ni.fitting.rounds import MoveFn, Round, map_moves
from ni.game import engine
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import response
from ni.inference.losses import select_own_hand
from ni.inference.view import View
from ni.naive.principles.written import Principle, choices_in

FLOOR = 0.02  # NI's default `floor`, so that a principle is fitted as it will be used.
# An example keeps W = KEPT_RAISES raises. The first LOWEST_RAISES are the raise that was made, if
# any, and the lowest raises. The others are a random sample that represents the rest.
LOWEST_RAISES, KEPT_RAISES = 48, 64


class PrincipleExample(NamedTuple):
    """One move as a training example. Its shapes do not depend on the number of bids or of seats.

    Attributes:
        inputs: [I, W + 1] The network's inputs for W raises, and then for the standing bid. If the
            move was a raise, that raise comes first.
        multiplicity: [W] The number of legal raises that each of the W represents.
        skips: [W] How `step` and `follow` apply to each raise.
        calls: [2] Whether liar and the exact call were legal.
        choice: [] 0 for a raise, 1 for liar and 2 for the exact call.
        legal: [] The number of legal moves.
        traits: [4, 2] This move's contribution to the sum and to the count of each statistic that
            `saved.describe` takes.
    """

    inputs: Array
    multiplicity: Array
    skips: response.Skips
    calls: Array
    choice: Array
    legal: Array
    traits: Array


class Predictions(NamedTuple):
    """The predictions of K principles for one move.

    Attributes:
        made: [K] The probability of the move that was made.
        liar: [K] The probability of calling liar.
        can_call: [] Whether calling liar was legal.
        choice: [] As in `PrincipleExample`.
        legal: [] As in `PrincipleExample`.
    """

    made: Array
    liar: Array
    can_call: Array
    choice: Array
    legal: Array


def examples(rules: Rules, rounds: Sequence[Round]) -> tuple[np.ndarray, PrincipleExample]:
    """Returns the subject [M] and the example [M] of each move that has a subject, in order."""
    return map_moves(rules, rounds, _example)


def chances(
    rules: Rules,
    rounds: Sequence[Round],
    principles: tuple[Principle, ...],
    model: Model | None = None,
) -> tuple[np.ndarray, Predictions]:
    """Returns the subject [M] and the `Predictions` [M] of each move, given its player's real hand.

    The principles of `model` come before `principles`. The model is a traced argument, so another
    model of the same size needs no new compilation.
    """
    return map_moves(rules, rounds, _chances_fn(Static(principles)), shared=model)


def examples_and_chances(
    rules: Rules, rounds: Sequence[Round], principles: tuple[Principle, ...], model: Model
) -> tuple[np.ndarray, tuple[PrincipleExample, Predictions, tuple[Observation, Array]]]:
    """Returns the results of `examples` and `chances`, and each move's observation and action.

    It uses small blocks, which suits the few rounds of one game.
    """
    return map_moves(rules, rounds, _example_and_chances_fn(Static(principles)), 16, model)


def with_floor(
    chances: np.ndarray | Array, legal: np.ndarray | Array, floor: float = FLOOR
) -> np.ndarray:
    """Mixes `chances` [M, K] with a uniform choice among `legal` [M] moves, at weight `floor`."""
    return np.asarray((1 - floor) * chances + floor / legal[:, None])


@functools.lru_cache(4)
def _example_and_chances_fn(principles: Static[tuple[Principle, ...]]) -> MoveFn[Any]:
    def move_fn(
        rules: Rules, view: View, observation: Observation, action: Array, *rest: Any
    ) -> Any:
        arguments: Any = rules, view, observation, action, *rest
        return _example(*arguments), _chances_fn(principles)(*arguments), (observation, action)

    return move_fn


def _example(
    rules: Rules, view: View, observation: Observation, action: Array, key: Array, _: object
) -> PrincipleExample:
    held_by_face = engine.own_matching_dice(rules, observation)
    held_by_bid = held_by_face[ladder(rules).face]
    own_odds = jax.tree.map(
        lambda table: select_own_hand(rules, table, observation)[None], (view.fair, view.read)
    )
    x = fitted.inputs(
        view._replace(fair=own_odds[0], held=jnp.float32(held_by_bid)[None]),
        own_odds[1],
        view.backers,
        view.history,
    )[:, 0]
    legal = observation.legal_action_mask[: rules.num_bids]
    is_made = jnp.arange(rules.num_bids) == action
    rank = jnp.cumsum(legal & ~is_made) - (action >= rules.num_bids)
    order = jnp.where(
        rank < LOWEST_RAISES, rank, LOWEST_RAISES + jax.random.uniform(key, rank.shape)
    )
    order = jnp.argsort(jnp.where(is_made, -1, jnp.where(legal, order, jnp.inf)))
    kept, num_raises = jnp.resize(order, (KEPT_RAISES,)), legal.sum()
    multiplicity = jnp.where(
        np.arange(KEPT_RAISES) < LOWEST_RAISES,
        1,
        jnp.maximum((num_raises - LOWEST_RAISES) / (KEPT_RAISES - LOWEST_RAISES), 1),
    )
    skips, choice = response.skips(rules, observation), jnp.maximum(action - rules.num_bids + 1, 0)

    raised, has_standing_bid = choice == 0, observation.bid != engine.NO_BID
    doubtful = has_standing_bid & (jnp.abs(own_odds[0].true[0, observation.bid] - 0.4) < 0.15)
    trait_values = (
        (held_by_bid - view.dice * view.die_chance)[kept[0]],
        skips.bid[kept[0]],
        skips.same_face[kept[0]],
        choice > 0,
    )
    trait_counts = jnp.float32(
        jnp.stack([raised, raised & has_standing_bid, raised & has_standing_bid, doubtful])
    )
    return PrincipleExample(
        inputs=x[:, jnp.append(kept, observation.bid)],
        multiplicity=jnp.float32(multiplicity * (np.arange(KEPT_RAISES) < num_raises)),
        skips=response.Skips(
            jnp.int16(skips.bid[kept]), jnp.int16(skips.follow[kept]), skips.same_face[kept]
        ),
        calls=observation.legal_action_mask[rules.num_bids :],
        choice=choice,
        legal=observation.legal_action_mask.sum(),
        traits=jnp.stack(
            [
                trait_counts * jnp.stack([jnp.float32(value) for value in trait_values]),
                trait_counts,
            ],
            1,
        ),
    )


@functools.lru_cache(4)
def _chances_fn(principles: Static[tuple[Principle, ...]]) -> MoveFn[Predictions]:
    def move_fn(
        rules: Rules,
        view: View,
        observation: Observation,
        action: Array,
        key: Array,
        model: Model | None,
    ) -> Predictions:
        fitted = [Fitted(model, n) for n in range(len(model.compares))] if model else []
        choices = choices_in(rules, (*fitted, *principles.value), view, observation, action)
        held = engine.own_matching_dice(rules, observation)[:, None]
        made, liar = (
            response.likelihood(rules, choices, observation, move, held)[0]
            for move in (action, jnp.int32(rules.liar_action))
        )
        return Predictions(
            made,
            liar,
            observation.bid != engine.NO_BID,
            jnp.maximum(action - rules.num_bids + 1, 0),
            observation.legal_action_mask.sum(),
        )

    return move_fn
