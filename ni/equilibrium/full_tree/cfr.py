"""Counterfactual regret minimisation (CFR) in vector form, with alternating updates."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError, whole_number
from ni.equilibrium.full_tree import size, tree
from ni.equilibrium.full_tree.options import ALGORITHMS, MAX_ITERATIONS, Discounts
from ni.equilibrium.full_tree.strategy import Strategy, from_weights
from ni.equilibrium.full_tree.tree import Moves
from ni.game.rules import Rules

WARM_START_REGRET_SCALE = 3.0  # The scale of a warm start's regrets, in units of payoff.


class State(NamedTuple):
    """The state of CFR: each player's cumulative regrets and unnormalised average strategy."""

    regrets: tuple[Moves, ...]  # for each player
    averages: tuple[Moves, ...]


def init(rules: Rules) -> State:
    def zeros() -> tuple[Moves, ...]:
        return tuple(Moves(*(jnp.zeros(s, "f4") for s in tree.shapes(rules, p))) for p in (0, 1))

    return State(zeros(), zeros())


def warm_start(strategy: Strategy, iterations: int, discounts: Discounts) -> State:
    """Approximates the state of CFR whose average after some `iterations` was `strategy`.

    The regrets are proportional to the strategy, and at each node to the opponent's reach
    probability.
    """
    rules, regrets, averages = strategy.rules, [], []
    total_weight = max(iterations / (discounts.gamma + 1), 1)  # the sum of the iterations' weights
    reaches = [tree.reach(np, rules, *pair) for pair in enumerate(strategy.policies)]
    for player, policy in enumerate(strategy.policies):
        node_reach, raise_reach = reaches[player]
        averages.append(Moves(total_weight * raise_reach, total_weight * node_reach * policy.calls))
        scale = WARM_START_REGRET_SCALE * reaches[1 - player][1].sum(0, keepdims=True)
        raises = policy.raises * tree.to_children(np, rules, scale)
        regrets.append(Moves(raises, policy.calls * scale))
    return jax.tree.map(jnp.float32, State(tuple(regrets), tuple(averages)))


@jit(static="rules", donate=2)
def iterate(rules: Rules, discounts: Discounts, state: State, start: int, stop: int) -> State:
    """Runs iterations `start` + 1 to `stop`. It reuses the memory of `state`."""

    def regret_matching(player: int, regrets: Moves) -> Moves:
        return tree.normalise(jnp, rules, player, Moves(*(jnp.maximum(r, 0) for r in regrets)))

    def one_iteration(
        done: Array, carry: tuple[State, tuple[Moves, ...]]
    ) -> tuple[State, tuple[Moves, ...]]:
        t = jnp.float32(done + 1)
        regrets, averages, policies = map(list, (*carry[0], carry[1]))
        positive, negative = _discount(t, discounts.alpha), _discount(t, discounts.beta)
        decay = jnp.where(done == 0, 0, (1 - 1 / t) ** discounts.gamma)
        for player, other in ((0, 1), (1, 0)):
            node_reach, raise_reach = tree.reach(jnp, rules, other, policies[other])
            move_reach = Moves(raise_reach, node_reach * policies[other].calls)
            averages[other] = jax.tree.map(lambda a, p: decay * a + p, averages[other], move_reach)
            _, node_values, move_values = tree.values(
                jnp, rules, player, policies[player], *move_reach
            )
            baseline = Moves(tree.to_children(jnp, rules, node_values), node_values)
            summed = jax.tree.map(
                lambda regret, move, node, is_legal: (regret + move - node) * is_legal,
                *(regrets[player], move_values, baseline, tree.legal(rules, player)),
            )
            regrets[player] = jax.tree.map(
                lambda r: r * jnp.where(r > 0, positive, negative), summed
            )
            policies[player] = regret_matching(player, regrets[player])
        return State(tuple(regrets), tuple(averages)), tuple(policies)

    policies = tuple(regret_matching(*pair) for pair in enumerate(state.regrets))
    return lax.fori_loop(start, stop, one_iteration, (state, policies))[0]


def average(rules: Rules, state: State) -> Strategy:
    weights = [Moves(*jax.device_get(moves)) for moves in state.averages]
    # Player 1's entry for the root is not one of its raises, so it is masked out.
    weights[1] = weights[1]._replace(raises=weights[1].raises * tree.legal(rules, 1).raises)
    return from_weights(rules, weights)


def solve(rules: Rules, iterations: int = 1024, algorithm: str = "discounted") -> Strategy:
    """Returns an approximate Nash equilibrium of one round between two players, as a `Strategy`.

    Args:
        rules: The rules of a round whose full tree fits in memory, such as one die each.
        iterations: The number of updates of each player's strategy.
        algorithm: The variant of counterfactual regret minimisation (CFR): `discounted`,
            `cfr_plus`, `linear` or `cfr`.
    """
    whole_number("iterations", iterations, 1, MAX_ITERATIONS)
    if algorithm not in ALGORITHMS:
        raise InputError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}")
    size.check_fits(rules := size.one_round(rules), "dice_solve")
    return average(rules, iterate(rules, ALGORITHMS[algorithm], init(rules), 0, iterations))


def _discount(t: Array, power: float) -> Array:
    """Returns t^power / (t^power + 1), the factor on the regrets after iteration `t`."""
    return jnp.where(jnp.isinf(power), power > 0, 1 / (1 + t**-power))
