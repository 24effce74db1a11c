"""A pass down the ladder of bids, which both estimators make.

It visits only the bids that the dice in play allow, down to the standing one: under half of the
ladder in an average game. Built-in principles weigh a few bids at a time, to fit the cache.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ni.core.ladder import ladder, possible_bids
from ni.core.rules import Rules
from ni.naive.principles import BUILT_IN, respond
from ni.naive.scene import Draws, Scene
from ni.naive.view import at_bids

RUNGS_AT_ONCE = 16


class Rung(NamedTuple):
    """One bid, and every drawn player's weights [P, S] on it, with the round's rules applied."""

    action: Array
    face: Array
    bid: Array
    liar: Array
    exact: Array
    follow: Array
    fade: Array  # the `step` of each bid that cannot be made, between this and the next one down


class Manner(NamedTuple):
    """What does not depend on the bid, [P, S]. See `Response`."""

    step: Array
    compares: Array


def descend(
    rules: Rules,
    scene: Scene,
    draws: Draws,
    down: Callable[[Any, Rung, Manner], tuple[Any, Array]],
    start: Any,
    unvisited: Array,
) -> Array:
    """Scans `down` over the rungs, and returns its outputs [B, ...], or else `unvisited`."""
    table, size = scene.table, min(RUNGS_AT_ONCE, rules.num_bids)
    listed, below = (jnp.asarray(x[0])[table.dice.sum()] for x in possible_bids(rules))
    possible, raises = below[-1], below[-1] - below[table.bid + 1]
    own_place = jnp.arange(rules.players)[:, None] == 0
    manners = jax.vmap(lambda view: respond(scene.principles, view, lambda w: w[4:]))(scene.views)
    manner = Manner(
        *(
            jnp.where(own_place, own, theirs.ravel()[draws.principle])
            for own, theirs in zip(scene.own[4:], manners, strict=True)
        )
    )
    rows = (draws.principle * len(scene.views.held[0]) + draws.holds) * size
    log_step = jnp.log(jnp.maximum(manner.step, 1e-30))

    def some_rungs(number: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        bids = listed[jnp.maximum(possible - 1 - number * size - jnp.arange(size + 1), 0)]
        bids, skipped = bids[:-1], jnp.maximum(-jnp.diff(bids) - 1, 0)
        tables = [x.ravel() for x in _weights_at(scene, bids)]
        owns = [own[bids] for own in scene.own[:4]]

        def one_rung(state: Any, given: Any) -> tuple[Any, Array]:
            column, action, face, skipped, owns = given
            at = rows[face] + column
            bid, liar, exact, follow = (
                jnp.where(
                    own_place,
                    own,
                    theirs.at[at].get(mode="promise_in_bounds", wrap_negative_indices=False),
                )
                for own, theirs in zip(owns, tables, strict=True)
            )
            rung = Rung(
                action=action,
                face=face,
                bid=bid * ~table.palifico,
                liar=liar,
                exact=exact * (~table.palifico & (rules.exact != "none")),
                follow=follow + bid * table.palifico,
                fade=jnp.exp(log_step * skipped),
            )
            return down(state, rung, manner)

        faces = jnp.asarray(ladder(rules).face)[bids]
        state, found = lax.scan(one_rung, carry[0], (jnp.arange(size), bids, faces, skipped, owns))
        return state, lax.dynamic_update_slice_in_dim(carry[1], found, number * size, 0)

    outputs = jnp.broadcast_to(unvisited, (rules.num_bids + size, *unvisited.shape))
    _, outputs = lax.fori_loop(0, (raises + size - 1) // size, some_rungs, (start, outputs))
    return outputs[jnp.where(jnp.diff(below) > 0, possible - below[1:], -1)]


def _weights_at(scene: Scene, bids: Array) -> Sequence[Array]:
    """Returns the opponents' four tables [P - 1, K, C, ...] for some `bids`."""
    weigh = jax.vmap(functools.partial(respond, scene.principles))
    if all(type(principle) in BUILT_IN for principle in scene.principles):
        return weigh(lax.optimization_barrier(at_bids(scene.views, bids)))[:4]
    return [table[..., bids] for table in weigh(scene.views)[:4]]  # A user's may compare bids.
