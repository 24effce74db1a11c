"""The swept estimator: for each draw, the exact expectation of every candidate in one pass.

A player's move depends only on its hand and the standing bid, and a raise only goes up. So the
value of facing a bid follows from the values of the bids above it, and a pass down the ladder
needs just a running sum of weights and of weighted values.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ni.ladder import ladder
from ni.naive.scene import Draws, Scene, rung
from ni.response import move_shares
from ni.rules import Rules


def sweep(
    rules: Rules, scene: Scene, draws: Draws, key: Array, discount: float
) -> tuple[Array, Array]:
    """Returns the expectations [B, S] of γ^d·ω and of γ^d, if NI raises to each bid."""
    del key  # Nothing is left to chance once the hands are drawn.
    bids = ladder(rules)
    wrong, liar_right, exact_right = (payoff[:, None] for payoff in scene.payoffs)
    discounted = isinstance(discount, Array) or discount != 1

    def down(carry: Any, bid: Array) -> Any:
        above, by_face = carry  # Sums over the higher bids of weight × [1, γ^d·ω, γ^d].
        face, quantity = jnp.asarray(bids.face)[bid], jnp.asarray(bids.quantity)[bid]
        weights = rung(rules, scene, draws, bid)
        raises = above + by_face[face]
        liar, exact, rest = move_shares(weights.liar, weights.exact, raises[0], draws.compares)
        onward = rest * raises[1:] / jnp.where(raises[0] > 0, raises[0], 1)

        def facing(false: Array, spot_on: Array) -> Array:
            called = liar * (wrong + false * (liar_right - wrong))
            called += exact * (wrong + spot_on * (exact_right - wrong))
            now = jnp.stack([called, liar + exact]) if discounted else called[None]
            return discount * (now + onward)

        shown = draws.shown[face]
        bidding = facing(shown < quantity, shown == quantity)[:, scene.following]
        terms = jnp.concatenate([jnp.ones_like(bidding[:1]), bidding])
        above = draws.step * above + weights.bid * terms
        by_face = by_face.at[face].set(draws.step * by_face[face] + weights.follow * terms)
        # If the very next player calls, no other drawn hand has had a say, so the belief's exact
        # odds can replace them. That removes most of the variance, and adds no bias.
        held = draws.next_holds[face]
        candidate = facing(scene.next_odds.false[held, bid], scene.next_odds.exact[held, bid])
        return (above, by_face), candidate[:, 1]

    zero = jnp.zeros((2 + discounted, *draws.step.shape), jnp.float32)
    start = zero, jnp.zeros((rules.faces, *zero.shape), jnp.float32)
    _, values = lax.scan(down, start, jnp.arange(rules.num_bids), reverse=True)
    return values[:, 0], values[:, 1] if discounted else jnp.ones_like(values[:, 0])
