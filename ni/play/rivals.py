"""An environment's opponents: who has each seat in a game, and what they do and hear."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.callbacks import only_if
from bluffbox_common.integers import as_action
from bluffbox_common.packing import Packed
from bluffbox_common.pytrees import static
from ni.agents.base import Agent, Memory, Use
from ni.game import engine
from ni.game.rules import Rules
from ni.play.registry import AgentName, make_agents
from ni.play.roster import Roster


class Member(NamedTuple):
    """One agent in a pool: its kind, and its row in that kind's stack of data."""

    kind: int
    row: int


class Seating(NamedTuple):
    """One game, its learner's seat, and its `EnvState.drawn_opponents`."""

    state: engine.State
    learner: Array
    drawn: Array | None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Rivals:
    """A place counts the seats after the learner's, from 0.

    Attributes:
        rules: The rules.
        kinds: With pools, the agents of one form have their data stacked, so that they are traced
            once. Without, each distinct agent is a kind.
        pools: Those who may have each place.
    """

    kinds: tuple[Packed, ...]
    rules: Rules = static()
    pools: tuple[tuple[Member, ...], ...] = static()

    @classmethod
    def of(cls, rules: Rules, pools: Sequence[Sequence[AgentName]]) -> Self:
        agents = make_agents([one for pool in pools for one in pool])
        Use(rules, "an opponent in training meets every game as its first").check(agents)
        roster = Roster.of(rules, agents)
        if len(roster.agent_of) == len(pools):
            return cls(roster.packed, rules, tuple((Member(n, 0),) for n in roster.agent_of))
        member_of = {
            agent: Member(kind, row)
            for kind, squad in enumerate(roster.squads)
            for row, agent in enumerate(squad.agents)
        }
        members = (member_of[agent] for agent in roster.agent_of)
        kinds = (pytrees.stack([roster.packed[n] for n in one.agents]) for one in roster.squads)
        return cls(tuple(kinds), rules, tuple(tuple(next(members) for _ in p) for p in pools))

    @property
    def sizes(self) -> list[int]:
        return list(map(len, self.pools))

    def listed(self) -> list[Agent | list[Agent]]:
        """Returns the agent or the pool of each place."""
        pools = [[self.agent(*member) for member in pool] for pool in self.pools]
        return [pool if len(pool) > 1 else pool[0] for pool in pools]

    def agent(self, kind: int, row: ArrayLike = 0) -> Agent:
        stacked = max(self.sizes) > 1
        return (pytrees.rows(self.kinds[kind], row) if stacked else self.kinds[kind]).unpack()

    def start(self, drawn: Array | None, key: Array) -> tuple[Memory, ...]:
        """Returns each kind's memories, one for each place that it may have."""
        rows = self._members(drawn)[1]

        def in_place(kind: int, place: int) -> Memory:
            agent, own_key = self.agent(kind, rows[place]), jax.random.fold_in(key, place)
            return agent.draw_for_game(self.rules, agent.start(self.rules), own_key)

        def of_kind(kind: int) -> Memory:
            return pytrees.stack([in_place(kind, place) for place in self._places(kind)])

        return tuple(map(of_kind, range(len(self.kinds))))

    def act(self, memories: tuple[Memory, ...], seating: Seating, key: Array) -> Array:
        """Returns the action of the opponent who is to move."""
        mover, (kinds, rows) = seating.state.current_player, self._members(seating.drawn)
        place = (mover - seating.learner - 1) % self.rules.players
        observation = engine.observe(seating.state, mover)

        def act(kind: int) -> Callable[[], Array]:
            def branch() -> Array:
                agent, own = self.agent(kind, rows[place]), np.array(self._places(kind))
                memory = pytrees.rows(memories[kind], jnp.sum(own < place))
                seen = only_if(kinds[place] == kind, observation)
                return as_action(agent, agent.act(self.rules, memory, seen, key))

            return branch

        return lax.switch(kinds[place], [act(kind) for kind in range(len(self.kinds))])

    def tell(
        self,
        hook: str,
        memories: tuple[Memory, ...],
        seating: Seating,
        due: ArrayLike,
        *news: Array,
    ) -> tuple[Memory, ...]:
        """Applies a hook of each opponent who has dice, if it is `due`."""
        kinds, rows = self._members(seating.drawn)

        def to_kind(kind: int, own: Memory) -> Memory:
            def to_member(member: tuple[Array, Memory]) -> Memory:
                place, memory = member
                seat = (seating.learner + 1 + place) % self.rules.players
                observation = engine.observe(seating.state, seat)
                method = getattr(self.agent(kind, rows[place]), hook)
                return lax.cond(
                    due & (kinds[place] == kind) & (observation.dice[seat] > 0),
                    lambda: method(self.rules, memory, observation, *news),
                    lambda: memory,
                )

            places = jnp.array(self._places(kind), jnp.int32)
            return lax.map(to_member, (places, own)) if jax.tree.leaves(own) else own

        return tuple(to_kind(*kind) for kind in enumerate(memories))

    def _places(self, kind: int) -> list[int]:
        return [n for n, pool in enumerate(self.pools) if any(one.kind == kind for one in pool)]

    def _members(self, drawn: Array | None) -> Array:
        """Returns the kind and the row [2, P - 1] of the agent in each place."""
        picks = [0] * len(self.pools) if drawn is None else drawn
        members = [jnp.array(pool)[picks[place]] for place, pool in enumerate(self.pools)]
        return jnp.array(members, jnp.int32).reshape(-1, 2).T
