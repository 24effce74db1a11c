"""An agent that has a separate policy network for each seat."""

import dataclasses

from jax import Array

from bluffbox_common import pytrees
from ni.agents.base import Memory, PolicyAgent
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.selfplay import network
from ni.selfplay.agent import SelfPlay


@dataclasses.dataclass(frozen=True)
class Clones(PolicyAgent):
    """One network for each seat. A learning NI uses it as its model of the whole table.

    `weights` [P, ...] are in seat order, starting with the seat `first`.
    """

    weights: network.Params = dataclasses.field(repr=False)
    first: Array | int

    def in_seat(self, rules: Rules, seat: Array) -> SelfPlay:
        return SelfPlay(pytrees.rows(self.weights, (seat - self.first) % rules.players))

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        return self.in_seat(rules, observation.seat).policy(rules, memory, observation)
