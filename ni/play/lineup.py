"""The agents of a tournament or a league as a pytree, so that new weights do not recompile."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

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


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Roster:
    """Entrants who may meet at any table. Those of one form are a team, which is traced once.

    Attributes:
        packed: For each team, its agent. If it has several, their data is stacked.
        team_of: For each entrant, its team.
        members: For each team, the most seats that it takes at one table.
    """

    packed: tuple[Packed, ...]
    team_of: tuple[int, ...] = static()
    members: tuple[int, ...] = static()

    @classmethod
    def of(cls, rules: Rules, agents: Sequence[Agent], tables: Sequence[Sequence[int]]) -> "Roster":
        """`tables` lists the entrants of every table that may be played, by their numbers."""
        entrants = [pack(rules, agent) for agent in agents]
        forms = [_form(entrant) for entrant in entrants]
        team_of = tuple(map(list(dict.fromkeys(forms)).index, forms))
        teams = [
            [entrant for entrant, own in zip(entrants, team_of, strict=True) if own == team]
            for team in range(max(team_of) + 1)
        ]
        packed = (jax.tree.map(lambda *x: np.stack(x), *t) if len(t) > 1 else t[0] for t in teams)
        seated = np.array(team_of)[np.array(tables)]
        members = (int(np.sum(seated == team, 1).max()) for team in range(len(teams)))
        return cls(tuple(packed), team_of, tuple(max(count, 1) for count in members))

    def seated(self, tables: Array, seats: Array) -> Iterator[tuple[Packed, Array, Array | None]]:
        """Yields what makes each `Team`, given the entrants [G, P] and their seats [G, P]."""
        for team, (packed, members) in enumerate(zip(self.packed, self.members, strict=True)):
            belongs = np.equal(self.team_of, team)
            here = jnp.asarray(belongs)[tables]
            places = jnp.argsort(~here, stable=True)[:, :members]
            own_seats, variants = (
                jnp.take_along_axis(x, places, 1)
                for x in (jnp.where(here, seats, -1), jnp.int32(belongs.cumsum() - 1)[tables])
            )
            stacked = belongs.sum() > 1 and packed.data
            yield packed, own_seats, variants if stacked else None


def _form(packed: Packed) -> Hashable:
    return packed.form, *((np.shape(x), jnp.result_type(x)) for x in packed.data)
