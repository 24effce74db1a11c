"""A pass down the ladder of bids, which both estimators make.

It visits only the bids that the dice in play allow, down to the standing one: under half of the
ladder in an average game. Built-in principles weigh a few bids at a time, to fit the cache.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from ni.core import game
from ni.core.ladder import ladder, possible_bids
from ni.core.rules import Rules
from ni.inference.response import Weights
from ni.naive.principles import are_built_in, respond
from ni.naive.scene import Draws, Scene
from ni.naive.view import side_by_side

RUNGS_AT_ONCE = 16
Carry = TypeVar("Carry")


class Rung(NamedTuple):
    """One bid, and how every drawn player treats it.

    Attributes:
        action: [] The bid.
        face: [] Its face.
        weights: [P, S] Each player's weights on raising to it and on calling it, under the rules
            of this round.
        gap_factor: [P, S] The product of `step` over the impossible bids between this one and the
            next one down. They are not visited, but they count as skipped.
    """

    action: Array
    face: Array
    weights: Weights
    gap_factor: Array

    def own_face(self, by_face: Carry) -> Carry:
        """Returns this face's row of each table [F, ...]."""
        rows = jax.tree.map(lambda table: _row(table, self.face), by_face)
        return lax.optimization_barrier(rows)  # Once copied out, they can be replaced in place.

    def with_own_face(self, by_face: Carry, rows: Carry) -> Carry:
        def replace(table: Array, row: Array) -> Array:
            return lax.dynamic_update_index_in_dim(
                table, row, self.face, 0, allow_negative_indices=False
            )

        return jax.tree.map(replace, by_face, rows)


def descend(
    rules: Rules,
    scene: Scene,
    draws: Draws,
    down: Callable[[Carry, Rung], tuple[Carry, Array]],
    start: Carry,
    unvisited: Array,
) -> Array:
    """Scans `down` over the possible bids, from the highest, as `lax.scan` would.

    Args:
        down: Takes the carry and a rung, and returns the new carry and that bid's output.
        start: The first carry.
        unvisited: The output for a bid that the pass does not reach.

    Returns:
        The outputs [B, ...], in the order of the ladder.
    """
    chex.assert_shape(draws.holds, (rules.faces, *draws.principle.shape))
    observation, size = scene.observation, min(RUNGS_AT_ONCE, rules.num_bids)
    listed, below = (jnp.asarray(x[0])[observation.dice.sum()] for x in possible_bids(rules))
    possible, raises = below[-1], below[-1] - below[observation.bid + 1]

    is_ni = jnp.arange(rules.players)[:, None] == 0
    opponent = jnp.maximum(jnp.arange(rules.players)[:, None] - 1, 0)
    # Where each drawn player's row starts [F, P, S] in a block's flattened tables. A look-up by
    # one index is several times faster than by four.
    shape = len(scene.principles), max(rules.dice) + 1, rules.players - 1, size
    rows = jnp.ravel_multi_index((draws.principle, draws.holds, opponent, 0), shape, mode="clip")

    def one_block(number: Array, carry: tuple[Carry, Array]) -> tuple[Carry, Array]:
        state, outputs = carry
        bids = listed[jnp.maximum(possible - 1 - number * size - jnp.arange(size + 1), 0)]
        bids, gaps = bids[:-1], jnp.maximum(-jnp.diff(bids) - 1, 0)
        theirs = _weights_at(scene, bids)
        chex.assert_shape(theirs.bid, shape)
        step = jnp.where(is_ni, scene.own.step, theirs.step[opponent, draws.principle])
        compares = jnp.where(is_ni, scene.own.compares, theirs.compares[opponent, draws.principle])
        log_step = jnp.log(jnp.maximum(step, 1e-30))
        theirs = theirs.map_tables(jnp.ravel)._replace(step=step, compares=compares)
        own = scene.own.map_tables(lambda table: table[bids])
        faces = jnp.asarray(ladder(rules).face)[bids]

        def one_rung(state: Carry, given: tuple[Array, ...]) -> tuple[Carry, Array]:
            column, action, face, gap = given
            at = rows[face] + column

            def drawn(table: Array, own_table: Array) -> Array:
                found = table.at[at].get(mode="promise_in_bounds", wrap_negative_indices=False)
                return jnp.where(is_ni, _row(own_table, column), found)

            weights = _in_this_round(rules, scene, action, theirs.map_tables(drawn, own))
            return down(state, Rung(action, face, weights, jnp.exp(log_step * gap)))

        state, found = lax.scan(one_rung, state, (jnp.arange(size), bids, faces, gaps))
        return state, lax.dynamic_update_slice_in_dim(outputs, found, number * size, 0)

    outputs = jnp.broadcast_to(unvisited, (rules.num_bids + size, *unvisited.shape))
    _, outputs = lax.fori_loop(0, (raises + size - 1) // size, one_block, (start, outputs))
    is_possible, rungs_from_top = jnp.diff(below) > 0, possible - below[1:]
    return outputs[jnp.where(is_possible, rungs_from_top, -1)]


def _row(table: Array, at: Array) -> Array:
    return lax.dynamic_index_in_dim(table, at, keepdims=False, allow_negative_indices=False)


def _in_this_round(rules: Rules, scene: Scene, bid: Array, weights: Weights) -> Weights:
    """Takes the weight off what is not allowed. Under a locked face, every raise follows it."""
    table, seats = scene.observation, scene.seats[:, None]
    locked = game.face_locked(rules, table, seats)
    if not rules.effective.wild_bids:
        allowed = game.wilds_off(rules, table) | ~jnp.asarray(ladder(rules).on_wild)[bid]
        weights = weights._replace(bid=weights.bid * allowed, follow=weights.follow * allowed)
    return weights._replace(
        bid=weights.bid * ~locked,
        exact=weights.exact * game.may_call_exact(rules, table, seats),
        follow=weights.follow + weights.bid * locked,
    )


def _weights_at(scene: Scene, bids: Array) -> Weights:
    """Returns the opponents' weights [K, C, P - 1, R] on R `bids`; `step` is [P - 1, K]."""
    if are_built_in(scene.principles):
        view = lax.optimization_barrier(side_by_side(scene.views, bids))
        weights = respond(scene.principles, view)
        weights = weights.map_tables(lambda table: table.reshape(*table.shape[:2], -1, len(bids)))
        step, compares = (
            jnp.tile(x, (len(scene.joint), 1)) for x in (weights.step, weights.compares)
        )
        return weights._replace(step=step, compares=compares)
    weights = jax.vmap(functools.partial(respond, scene.principles))(scene.views)
    return weights.map_tables(lambda x: jnp.moveaxis(x[..., bids], 0, 2))  # It may compare bids.
