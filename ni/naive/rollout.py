"""Rollouts: deal every opponent a hand from the belief, and play the round out move by move.

This is the `sampled` estimator, and the method as it was described. `sweep` gives the expectation
of the same rollouts, faster and with less noise, and `weighted` does so where there are policies.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees, streams
from ni.game import engine
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.game.sampling import sample
from ni.naive.decision import Decision, Draws, by_wilds, ways_to_move


class _Turn(NamedTuple):
    """The latest move of a rollout: `player` saw `table` and chose `action`, at some `depth`."""

    table: Observation
    player: Array
    action: Array
    depth: Array


def roll_out(
    rules: Rules, decision: Decision, draws: Draws, key: Array, discount: float
) -> tuple[Array, Array]:
    """Returns γ^d·ω and γ^d [B, S] of one rollout in each draw, if NI raises to each bid.

    ω is NI's reward, and d the number of moves after its own. All the candidates share their random
    numbers, which makes them easier to compare.
    """

    ways, follows = ways_to_move(rules, decision, draws)
    shown = by_wilds(rules, decision, draws, lambda _, draws: lambda _, draw: draws.shown[:, draw])

    def rollout(candidate: Array, draw: Array, key: Array) -> tuple[Array, Array]:
        def next_move(turn: _Turn) -> _Turn:
            table = engine.after_bid(rules, turn.table, turn.action)
            player = decision.following[turn.player]
            chances = lax.switch(follows[player, draw], ways, table, player, draw)
            action = sample(streams.child(key, turn.depth), chances)
            return _Turn(table, player, action, turn.depth + 1)

        def is_raise(turn: _Turn) -> Array:  # A raise goes up the ladder, so a call must come.
            return (turn.action < rules.num_bids) & (turn.depth <= rules.num_bids)

        first = _Turn(decision.observation, jnp.int32(0), candidate, jnp.int32(0))
        call = lax.while_loop(is_raise, next_move, first)
        confidence = jnp.float32(discount) ** call.depth
        return confidence * _reward(rules, decision, call, shown(call.table, draw)), confidence

    count = draws.shown.shape[1]
    keys, nothing = jax.random.split(key, count), jnp.zeros(count, jnp.float32)

    def in_every_draw(candidate: Array) -> tuple[Array, Array]:
        return lax.cond(
            decision.observation.legal_action_mask[candidate],
            lambda: jax.vmap(rollout, (None, 0, 0))(candidate, jnp.arange(count), keys),
            lambda: (nothing, nothing),
        )

    return lax.map(in_every_draw, jnp.arange(rules.num_bids, dtype=jnp.int32))


def _reward(rules: Rules, decision: Decision, call: _Turn, shown: Array) -> Array:
    """Returns what a call pays NI, when the dice `shown` [F] count toward each face."""
    quantity, face = (jnp.asarray(column)[call.table.bid] for column in ladder(rules)[:2])
    payoffs = pytrees.rows(decision.payoffs, call.player)
    after_liar, after_exact = payoffs.of_calls(shown[face] < quantity, shown[face] == quantity)
    return jnp.where(call.action == rules.liar_action, after_liar, after_exact)
