"""Equilibrium play in rounds between two players."""

import dataclasses
import warnings
from typing import Self

import jax.numpy as jnp
from jax import Array

from bluffbox_common.conditions import Condition, option, refuse_inactive
from bluffbox_common.errors import InputError
from bluffbox_common.pytree_base import with_fields
from bluffbox_common.pytrees import static
from ni.agents import endgames
from ni.agents.base import Agent, Memory, PolicyAgent
from ni.agents.endgames import Endgames
from ni.agents.wrapper import Wrapper
from ni.equilibrium.full_tree.strategy import Strategy
from ni.equilibrium.sparse_tree import rounds
from ni.equilibrium.sparse_tree.rounds import RoundKey
from ni.equilibrium.sparse_tree.strategy import load_strategy
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.game.sampling import sample


@dataclasses.dataclass(frozen=True)
class Equilibrium(PolicyAgent):
    """Plays the equilibrium strategy of a two-player game.

    Attributes:
        strategy: A `Strategy`, or the path of a `dice_solve` run, to play instead of the built-in
            equilibrium.
        fill_in: Whether the built-in equilibrium plays the rounds that `strategy` lacks. A warning
            lists those rounds. If False, a game that has such rounds raises an InputError.
    """

    strategy: str | Strategy | None = static(None)
    fill_in: bool = option(True, Condition("a strategy", lambda agent: agent.strategy is not None))
    _only: RoundKey | None = dataclasses.field(default=None, init=False, repr=False)
    _prepared: Endgames | None = dataclasses.field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.strategy is not None and not isinstance(self.strategy, Strategy):
            object.__setattr__(self, "strategy", load_strategy(self.strategy))
        refuse_inactive(self)

    def only_for(self, key: RoundKey) -> Self:
        """Returns a copy that prepares only the round `key`, for a caller who needs no other."""
        return with_fields(self, _only=key)

    def strategies(self, rules: Rules) -> dict[RoundKey, Strategy]:
        """Returns the strategy that the agent plays in each round."""
        if rules.players != 2:
            raise InputError(
                f"the agent equilibrium plays two-player games, but this game has {rules.players} "
                "players; use ni:equilibrium=10, which switches to the equilibrium when two "
                "players are left with at most 10 dice in total"
            )
        wanted = [self._only] if self._only else rounds.all_rounds(rules, sum(rules.dice))
        if not isinstance(self.strategy, Strategy):
            return endgames.equilibria(rules, sum(rules.dice), wanted)
        covered = endgames.covered_rounds(self.strategy, rules)
        missing = [key for key in wanted if key not in covered]
        if missing:
            self._report_missing(missing, covers_none=not covered)
        from_saved = {key: self.strategy for key in wanted if key in covered}
        return from_saved | endgames.equilibria(rules, sum(rules.dice), missing)

    def for_rules(self, rules: Rules) -> Self:
        return with_fields(self, strategy=None, _prepared=self._endgames(rules))

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return endgames.policy(rules, self._endgames(rules), observation)

    def _endgames(self, rules: Rules) -> Endgames:
        return self._prepared or endgames.prepare_lookup(rules, self.strategies(rules))

    def _report_missing(self, missing: list[RoundKey], covers_none: bool) -> None:
        listed = ", ".join(map(rounds.in_words, missing))
        message = (
            f"the saved strategy lacks the round{'s' if missing[1:] else ''} of {listed} dice "
            "(the opener's dice come first)"
        )
        if covers_none or (self._only and not self.fill_in):
            raise InputError(message)
        if not self.fill_in:
            raise InputError(
                f"{message}; solve with --whole_game, or write equilibrium:strategy=FOLDER to let "
                "the built-in equilibrium play the missing rounds"
            )
        warnings.warn(f"{message}, so the built-in equilibrium is used there", stacklevel=1)


@dataclasses.dataclass(frozen=True)
class WithEndgames(Wrapper):
    """Plays as `agent`, but switches to the equilibrium in the endgame.

    The endgame starts when two players are left, with at most `max_dice` dice between them.
    `prepared` holds the look-up arrays for `endgames.equilibria_up_to(rules, max_dice)`. If it is
    None, `act` computes them.
    """

    agent: Agent
    max_dice: int
    prepared: Endgames | None = None

    def _inner(self, rules: Rules) -> Agent:
        return self.agent

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        prepared = self.prepared or endgames.prepare_lookup(
            rules, endgames.equilibria_up_to(rules, self.max_dice)
        )
        policy = endgames.policy(rules, prepared, observation)
        if rules.players == 2 and sum(rules.dice) <= self.max_dice:  # Every round is an endgame.
            return sample(key, policy)
        inner_action = self.agent.act(rules, memory, observation, key)
        return jnp.where(policy.any(), sample(key, policy), inner_action)
