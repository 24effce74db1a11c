"""Equilibrium play in rounds between two players."""

import concurrent.futures
import dataclasses
import functools
import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array

from ni.agents.base import Memory, PolicyAgent
from ni.core.game import NO_BID, Observation
from ni.core.ladder import ladder
from ni.core.rules import Rules
from ni.exact import cfr, size, tree
from ni.exact.strategy import Strategy, load_strategy


@dataclasses.dataclass(frozen=True)
class Equilibrium(PolicyAgent):
    """Plays each round of a two-player game by that round's equilibrium.

    Attributes:
        strategy: A `Strategy`, or the path of a `dice_solve` run. Rounds that it does not cover,
            with other dice or the other player opening, are solved when play is compiled.
    """

    strategy: str | Strategy | None = None

    def __post_init__(self) -> None:
        if self.strategy is not None and not isinstance(self.strategy, Strategy):
            object.__setattr__(self, "strategy", load_strategy(self.strategy))

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        if rules.players != 2:
            raise ValueError(
                f"equilibrium plays two-player games, not {rules.players}; "
                "ni:equilibrium=2 switches to it at the end of a larger one"
            )
        saved = self.strategy if isinstance(self.strategy, Strategy) else None
        if saved is not None and saved.rules not in _rounds(rules, sum(rules.dice)):
            own, game = (dataclasses.asdict(r) for r in (saved.rules, size.one_round(rules)))
            other = (
                f"{name}={own[name]}, not {game[name]}" for name in own if own[name] != game[name]
            )
            raise ValueError(f"the saved strategy is for other rules: {'; '.join(other)}")
        return endgame_policy(rules, observation, sum(rules.dice), saved)


def endgame_policy(
    rules: Rules, seen: Observation, most_dice: int, saved: Strategy | None = None
) -> Array:
    """Returns the policy [A] when two players have at most `most_dice` in all, and else zeros."""
    rounds = _rounds(rules, most_dice)
    for one in rounds:
        if saved is None or one != saved.rules:
            size.check_fits(one)
    player = jnp.sum(seen.bidders >= 0) % 2
    own = seen.dice[seen.seat]
    dice = jnp.roll(jnp.stack([own, seen.dice.sum() - own]), player)  # The opener's first.
    policy = jnp.zeros(rules.num_actions, jnp.float32)
    for one in rounds:
        strategy = saved if saved is not None and one == saved.rules else _solved(one)
        applies = (jnp.sum(seen.dice > 0) == 2) & jnp.all(dice == np.array(one.dice))
        first, second = (_look_up(rules, strategy, p, seen) for p in (0, 1))
        chances = jnp.where(player == 0, first, second)
        policy += jnp.where(applies, chances, 0)
    return policy


def _rounds(rules: Rules, most_dice: int) -> list[Rules]:
    """Returns the two-player rounds that can come up, the largest first."""
    pairs = set(itertools.permutations(rules.dice, 2))
    if not rules.one_round:
        pairs = {(a + 1, b + 1) for pair in pairs for a, b in np.ndindex(pair)}
    dice = sorted((pair for pair in pairs if sum(pair) <= most_dice), key=lambda p: (-sum(p), p))
    return [size.one_round(dataclasses.replace(rules, dice=pair)) for pair in dice]


@functools.cache
def _solved(rules: Rules) -> Strategy:
    # This runs while a game is being traced. Another thread is outside the trace, so it computes.
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(cfr.solve, rules).result()


def _look_up(rules: Rules, strategy: Strategy, player: int, seen: Observation) -> Array:
    small = ladder(strategy.rules)
    bids = ladder(rules).action[small.quantity - 1, small.face]  # in the whole game's ladder
    starts = np.array([block.start for block in tree.blocks(strategy.rules)], np.int32)
    node = jnp.sum(jnp.where(seen.bidders[bids] >= 0, starts, 0))
    hand = jnp.all(seen.hand == tree.hands(strategy.rules, player)[0], 1).argmax()
    raises, calls = (jnp.asarray(part, jnp.float32) for part in strategy._policies[player])
    policy = jnp.zeros(rules.num_actions, jnp.float32)
    above = jnp.where(bids > seen.bid, raises[hand, node + starts], 0)
    policy = policy.at[bids].set(above, unique_indices=True)
    at = slice(rules.liar_action, rules.liar_action + len(calls))
    return policy.at[at].set(jnp.where(seen.bid == NO_BID, 0, calls[:, hand, node]))
