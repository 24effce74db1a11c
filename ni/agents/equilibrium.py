"""Equilibrium play in rounds between two players."""

import dataclasses
from typing import Self

from jax import Array

from bluffbox_common.errors import InputError
from bluffbox_common.packing import with_fields
from ni.agents import endgames
from ni.agents.base import Memory, PolicyAgent
from ni.agents.endgames import Endgames
from ni.core.game import Observation
from ni.core.rules import Rules
from ni.exact.strategy import Strategy
from ni.grown.strategy import load_strategy


@dataclasses.dataclass(frozen=True)
class Equilibrium(PolicyAgent):
    """Plays each round of a two-player game by its equilibrium.

    Attributes:
        strategy: A `Strategy`, or the path of a `dice_solve` run. Rounds that it does not cover,
            with other dice or the other player opening, are played as if none had been given.
        rounds: The play in every round that can come up, which `for_rules` fills in.
    """

    strategy: str | Strategy | None = None
    rounds: Endgames | None = dataclasses.field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.strategy is not None and not isinstance(self.strategy, Strategy):
            object.__setattr__(self, "strategy", load_strategy(self.strategy))

    @property
    def saved(self) -> Strategy | None:
        return self.strategy if isinstance(self.strategy, Strategy) else None

    def for_rules(self, rules: Rules) -> Self:
        return with_fields(self, strategy=None, rounds=self._endgames(rules))

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return endgames.policy(rules, self._endgames(rules), observation)

    def _endgames(self, rules: Rules) -> Endgames:
        if rules.players != 2:
            raise InputError(
                f"equilibrium plays two-player games, not {rules.players}; "
                "ni:equilibrium=10 switches to it at the end of a larger one"
            )
        return self.rounds or endgames.prepared(rules, sum(rules.dice), self.saved)
