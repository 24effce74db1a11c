"""The agents of a tournament as a pytree, so that new weights or numbers do not recompile."""

import dataclasses
from collections.abc import Sequence

import jax

from bluffbox_common.packing import Packed
from bluffbox_common.pytrees import static
from ni.agents.base import Agent
from ni.agents.packing import pack
from ni.core.rules import Rules
from ni.play.registry import make_agents


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Lineup:
    """Copies of one agent form a team, which is traced once."""

    packed: tuple[Packed, ...]  # for each team
    team_of: tuple[int, ...] = static()  # for each agent

    @classmethod
    def of(cls, rules: Rules, specs: Sequence[str | Agent]) -> "Lineup":
        agents = [pack(rules, agent) for agent in make_agents(specs)]
        teams = {agent.identity(): agent for agent in agents}
        return cls(tuple(teams.values()), tuple(list(teams).index(a.identity()) for a in agents))

    def teams(self) -> list[Agent]:
        return [team.unpack() for team in self.packed]
