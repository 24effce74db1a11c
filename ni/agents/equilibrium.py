"""Equilibrium play in rounds between two players."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError
from bluffbox_common.packing import with_fields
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
            with other dice or the other player opening, are solved before play.
        rounds: A strategy for every round that can come up, which `for_rules` fills in.
    """

    strategy: str | Strategy | None = None
    rounds: tuple[Strategy, ...] = dataclasses.field(default=(), init=False, repr=False)

    def __post_init__(self) -> None:
        if self.strategy is not None and not isinstance(self.strategy, Strategy):
            object.__setattr__(self, "strategy", load_strategy(self.strategy))

    def for_rules(self, rules: Rules) -> Self:
        if rules.players != 2:
            raise InputError(
                f"equilibrium plays two-player games, not {rules.players}; "
                "ni:equilibrium=2 switches to it at the end of a larger one"
            )
        saved = self.strategy if isinstance(self.strategy, Strategy) else None
        if saved is not None and saved.rules not in _rounds(rules, sum(rules.dice)):
            own, game = (dataclasses.asdict(r) for r in (saved.rules, size.one_round(rules)))
            other = (
                f"{name}={own[name]}, not {game[name]}" for name in own if own[name] != game[name]
            )
            raise InputError(f"the saved strategy is for other rules: {'; '.join(other)}")
        return with_fields(self, strategy=None, rounds=endgames(rules, sum(rules.dice), saved))

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return endgame_policy(rules, self.rounds or self.for_rules(rules).rounds, observation)


def endgames(rules: Rules, most_dice: int, saved: Strategy | None = None) -> tuple[Strategy, ...]:
    """Returns a strategy for each round between two players who have at most `most_dice` in all."""
    rounds, known = _rounds(rules, most_dice), {} if saved is None else {saved.rules: saved}
    for one in rounds:
        if one not in known:
            size.check_fits(one)
    return tuple(known.get(one) or _solved(one) for one in rounds)


def endgame_policy(rules: Rules, strategies: Sequence[Strategy], observation: Observation) -> Array:
    """Returns the policy [A] of the strategy that covers this round, or zeros if none does."""
    player = jnp.sum(observation.bidders >= 0) % 2
    own = observation.dice[observation.seat]
    dice = jnp.roll(jnp.stack([own, observation.dice.sum() - own]), player)  # The opener's first.
    policy = jnp.zeros(rules.num_actions, jnp.float32)
    for strategy in strategies:
        applies = (jnp.sum(observation.dice > 0) == 2) & jnp.all(
            dice == np.array(strategy.rules.dice)
        )
        first, second = (_look_up(rules, strategy, p, observation) for p in (0, 1))
        policy += jnp.where(applies, jnp.where(player == 0, first, second), 0)
    return policy


def _rounds(rules: Rules, most_dice: int) -> list[Rules]:
    """Returns the two-player rounds that can come up, the largest first."""
    pairs = set(itertools.permutations(rules.dice, 2))
    if not rules.one_round:
        pairs = {(a + 1, b + 1) for pair in pairs for a, b in np.ndindex(pair)}
    dice = sorted((pair for pair in pairs if sum(pair) <= most_dice), key=lambda p: (-sum(p), p))

    def one(pair: tuple[int, ...]) -> Rules:
        # Under calza_after_loss, a round is solved without calza unless both surely have it.
        barred = rules.calza_after_loss and max(pair) >= min(rules.dice)
        return size.one_round(dataclasses.replace(rules, dice=pair, calza_after_loss=barred))

    return [one(pair) for pair in dice]


@functools.cache
def _solved(rules: Rules) -> Strategy:
    # A caller's own compiled loop gets here while it is traced, perhaps within a mesh of devices.
    with jax.core.eval_context(), jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())):
        return cfr.solve(rules)


def _look_up(rules: Rules, strategy: Strategy, player: int, observation: Observation) -> Array:
    small = ladder(strategy.rules)
    bids = ladder(rules).action[small.quantity - 1, small.face]  # in the whole game's ladder
    starts = np.array([block.start for block in tree.blocks(strategy.rules)], np.int32)
    node = jnp.sum(jnp.where(observation.bidders[bids] >= 0, starts, 0))
    hand = jnp.all(observation.hand == tree.hands(strategy.rules, player)[0], 1).argmax()
    raises, calls = (jnp.asarray(part, jnp.float32) for part in strategy.policies[player])
    policy = jnp.zeros(rules.num_actions, jnp.float32)
    above = jnp.where(bids > observation.bid, raises[hand, node + starts], 0)
    policy = policy.at[bids].set(above, unique_indices=True)
    at = slice(rules.liar_action, rules.liar_action + len(calls))
    return policy.at[at].set(jnp.where(observation.bid == NO_BID, 0, calls[:, hand, node]))
