"""The agents of a tournament or a league as a pytree, so that new weights do not recompile."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from bluffbox_common.packing import Packed
from bluffbox_common.pytrees import static
from ni.agents.base import Agent
from ni.agents.packing import pack
from ni.game.rules import Rules
from ni.play.teams import Team

Tables = Sequence[Sequence[int]]  # The entrants who meet at each table, by their numbers.


class Squad(NamedTuple):
    """The distinct agents of one form, and the most seats that they take at one table."""

    agents: tuple[int, ...]
    seats: int


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Roster:
    """Entrants who may meet at some tables. A line-up is a roster of one table.

    Attributes:
        packed: Each distinct agent.
        agent_of: For each entrant, its place in `packed`.
        squads: Those agents by their form. Each squad plays as one `Team`, which is traced once.
    """

    packed: tuple[Packed, ...]
    agent_of: tuple[int, ...] = static()
    squads: tuple[Squad, ...] = static()

    @classmethod
    def of(cls, rules: Rules, entrants: Sequence[Agent], tables: Tables = ()) -> "Roster":
        """Without `tables`, all the entrants sit at one."""
        each = [pack(rules, agent) for agent in entrants]
        distinct = {agent.identity(): agent for agent in each}
        agent_of = tuple(list(distinct).index(agent.identity()) for agent in each)
        by_form: dict[Hashable, list[int]] = {}
        for number, agent in enumerate(distinct.values()):
            by_form.setdefault(_form(agent), []).append(number)
        seated = np.array(agent_of, int)[np.array(tables or [range(len(each))], int)]
        squads = (
            Squad(tuple(agents), max(int(np.isin(seated, agents).sum(1).max()), 1))
            for agents in by_form.values()
        )
        return cls(tuple(distinct.values()), agent_of, tuple(squads))

    def agents(self) -> list[Agent]:
        """Returns each distinct agent."""
        return [agent.unpack() for agent in self.packed]

    def teams(self, rules: Rules, tables: Array, seats: Array) -> list[Team]:
        """Returns a team for each squad, given the entrants [G or 1, P] and their seats [G, P].

        A team's members are in the order of their places at the table.
        """
        if (given := tables.shape[1]) != rules.players:
            raise InputError(f"the rules seat {rules.players} players, but {given} were given")
        return [self._team(rules, squad, tables, seats) for squad in self.squads]

    def _team(self, rules: Rules, squad: Squad, tables: Array, seats: Array) -> Team:
        variant_of = [squad.agents.index(n) if n in squad.agents else -1 for n in self.agent_of]
        variants = jnp.asarray(variant_of, jnp.int32)[tables]
        # Member m has the place at which the squad's count reaches m + 1, if there is one.
        count = jnp.cumsum(variants >= 0, 1) * (variants >= 0)
        is_member = count[:, None] == np.arange(1, squad.seats + 1)[:, None]  # [G or 1, M, P]

        def of_members(by_place: Array) -> Array:
            return jnp.max(jnp.where(is_member, by_place[:, None], -1), 2)

        agents, own_seats = [self.packed[n] for n in squad.agents], of_members(seats)
        if len(agents) == 1:
            return Team(rules, agents[0], own_seats)
        stacked = pytrees.stack(agents)
        own_variants = jnp.broadcast_to(of_members(variants), own_seats.shape)
        return Team(rules, stacked, own_seats, own_variants)

    def member(self, table: Sequence[int], place: int) -> tuple[int, int]:
        """Returns the team of the entrant in one place at a `table`, and its number in that."""
        agents = [self.agent_of[entrant] for entrant in table]
        team = next(n for n, squad in enumerate(self.squads) if agents[place] in squad.agents)
        return team, sum(other in self.squads[team].agents for other in agents[:place])


def _form(packed: Packed) -> Hashable:
    return packed.form, *((np.shape(x), jnp.result_type(x)) for x in packed.data)
