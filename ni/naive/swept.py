"""The swept estimator: for each draw, the exact expectation of every candidate in one pass.

A player's move depends only on its hand and the standing bid, and a raise only goes up. So the
value of facing a bid follows from the values of the bids above it, and a pass down the ladder
needs just a running sum of weights and of weighted values.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ni.core.ladder import ladder
from ni.core.rules import Rules
from ni.inference.response import move_shares
from ni.naive.descent import Manner, Rung, descend
from ni.naive.scene import Draws, Scene


def sweep(
    rules: Rules, scene: Scene, draws: Draws, key: Array, discount: float
) -> tuple[Array, Array]:
    """Returns the expectations [B, S] of γ^d·ω and of γ^d, if NI raises to each bid."""
    del key  # Nothing is left to chance once the hands are drawn.
    bids, shape = ladder(rules), (rules.players, draws.shown.shape[1])
    wrong, liar_right, exact_right = (payoff[:, None] for payoff in scene.payoffs)
    discounted = isinstance(discount, Array) or discount != 1

    def down(carry: Any, rung: Rung, manner: Manner) -> Any:
        above, by_face = carry  # Sums over the higher bids of weight × (1, γ^d·ω, γ^d).
        same = [sums[rung.face] for sums in by_face]
        weight, *raises = map(jnp.add, above, same)
        liar, exact, rest = move_shares(rung.liar, rung.exact, weight, manner.compares)
        per_weight = rest / jnp.where(weight > 0, weight, 1)

        def facing(false: Array, spot_on: Array) -> list[Array]:
            called = liar * (wrong + false * (liar_right - wrong))
            called += exact * (wrong + spot_on * (exact_right - wrong))
            ends = zip((called, liar + exact), raises, strict=False)
            return [discount * (now + per_weight * later) for now, later in ends]

        shown, quantity = draws.shown[rung.face], jnp.asarray(bids.quantity)[rung.action]
        terms: list[Any] = [
            1,
            *(x[scene.following] for x in facing(shown < quantity, shown == quantity)),
        ]
        on_face = jnp.arange(rules.faces)[:, None, None] == rung.face
        for n, term in enumerate(terms):
            above[n] = rung.fade * (manner.step * above[n] + rung.bid * term)
            by_face[n] = jnp.where(on_face, manner.step * same[n] + rung.follow * term, by_face[n])
        # If the very next player calls, no other drawn hand has had a say, so the belief's exact
        # odds can replace them. That removes most of the variance, and adds no bias.
        at = draws.holds[rung.face, 1], rung.action
        candidate = facing(scene.next_odds.false[at], scene.next_odds.exact[at])
        return (above, by_face), jnp.stack(candidate)[:, 1]

    sums = 2 + discounted
    start = [jnp.zeros(shape, "f4")] * sums, [jnp.zeros((rules.faces, *shape), "f4")] * sums
    values = descend(rules, scene, draws, down, start, jnp.zeros((sums - 1, shape[1]), "f4"))
    return values[:, 0], values[:, 1] if discounted else jnp.ones_like(values[:, 0])
