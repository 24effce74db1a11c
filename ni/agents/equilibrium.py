"""Equilibrium play in rounds between two players."""

import dataclasses
import warnings
from typing import Self

import jax.numpy as jnp
from jax import Array

from bluffbox_common.conditions import Condition, option, refuse_idle
from bluffbox_common.errors import InputError
from bluffbox_common.pytree_base import with_fields
from bluffbox_common.pytrees import static
from ni.agents import endgames
from ni.agents.base import Agent, Memory, PolicyAgent
from ni.agents.endgames import Endgames
from ni.agents.wrapper import Wrapper
from ni.equilibrium.full_tree.strategy import Strategy
from ni.equilibrium.sparse_tree import rounds
from ni.equilibrium.sparse_tree.rounds import Round
from ni.equilibrium.sparse_tree.strategy import load_strategy
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.game.sampling import sample


@dataclasses.dataclass(frozen=True)
class Equilibrium(PolicyAgent):
    """Plays a two-player game by its equilibrium.

    Attributes:
        strategy: A `Strategy`, or the path of a `dice_solve` run, to play in its place.
        fill_in: Whether the equilibrium plays the rounds that `strategy` lacks, with a warning that
            lists them. If not, a game that has such rounds is refused.
    """

    strategy: str | Strategy | None = static(None)
    fill_in: bool = option(True, Condition("a strategy", lambda agent: agent.strategy is not None))
    _only: Round | None = dataclasses.field(default=None, init=False, repr=False)
    _prepared: Endgames | None = dataclasses.field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.strategy is not None and not isinstance(self.strategy, Strategy):
            object.__setattr__(self, "strategy", load_strategy(self.strategy))
        refuse_idle(self)

    def only_for(self, one: Round) -> Self:
        """Returns the agent for a caller who will ask about that round alone."""
        return with_fields(self, _only=one)

    def strategies(self, rules: Rules) -> dict[Round, Strategy]:
        """Returns what it plays in each round."""
        if rules.players != 2:
            raise InputError(
                f"equilibrium plays two-player games, not {rules.players}; "
                "ni:equilibrium=10 switches to it at the end of a larger one"
            )
        wanted = [self._only] if self._only else rounds.all_of(rules, sum(rules.dice))
        if not isinstance(self.strategy, Strategy):
            return endgames.equilibria(rules, sum(rules.dice), wanted)
        covered = endgames.covered(self.strategy, rules)
        lacking = [one for one in wanted if one not in covered]
        if lacking:
            self._report(lacking, is_useless=not covered)
        given = {one: self.strategy for one in wanted if one in covered}
        return given | endgames.equilibria(rules, sum(rules.dice), lacking)

    def for_rules(self, rules: Rules) -> Self:
        return with_fields(self, strategy=None, _prepared=self._endgames(rules))

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return endgames.policy(rules, self._endgames(rules), observation)

    def _endgames(self, rules: Rules) -> Endgames:
        return self._prepared or endgames.prepared(rules, self.strategies(rules))

    def _report(self, lacking: list[Round], is_useless: bool) -> None:
        listed = ", ".join(map(rounds.in_words, lacking))
        fault = (
            f"the saved strategy lacks the round{'s' if lacking[1:] else ''} of {listed} dice, the "
            "opener's first"
        )
        if is_useless or (self._only and not self.fill_in):
            raise InputError(fault)
        if not self.fill_in:
            raise InputError(
                f"{fault}; solve with --whole_game, or write equilibrium:strategy=FOLDER to let "
                "the equilibrium play those"
            )
        warnings.warn(f"{fault}, so the equilibrium plays those", stacklevel=1)


@dataclasses.dataclass(frozen=True)
class WithEndgames(Wrapper):
    """Plays as `agent`, but by the equilibrium once two players are left with `most_dice` or fewer.

    `prepared` is `endgames.up_to` that number, if it has been worked out already.
    """

    agent: Agent
    most_dice: int
    prepared: Endgames | None = None

    def _inner(self, rules: Rules) -> Agent:
        return self.agent

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        prepared = self.prepared or endgames.prepared(rules, endgames.up_to(rules, self.most_dice))
        policy = endgames.policy(rules, prepared, observation)
        if rules.players == 2 and sum(rules.dice) <= self.most_dice:  # Every round is an endgame.
            return sample(key, policy)
        usual = self.agent.act(rules, memory, observation, key)
        return jnp.where(policy.any(), sample(key, policy), usual)
