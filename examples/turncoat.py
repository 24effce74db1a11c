"""An agent that changes its strategy after some games, to show memory that lasts between games.

A series is a sequence of games through which the agents keep their memory.

bluffbox dice_tournament --agents=ni:learn=true,examples.turncoat.Turncoat --series=60 --games=600
"""

import dataclasses

import jax.numpy as jnp

import ni


@dataclasses.dataclass(frozen=True)
class Turncoat(ni.Agent):
    """Plays the first `games` games as the agent `before`, and the rest as the agent `after`.

    Both of those agents must be stateless, because they are given an empty memory.
    """

    before: str = "echo"
    after: str = "gambler"
    games: int = 30

    def start(self, rules):
        return jnp.int32(0)  # The memory is the number of games played so far.

    def next_game(self, rules, memory):
        return memory + 1

    def act(self, rules, memory, observation, key):
        before, after = (
            ni.make_agent(name).act(rules, (), observation, key)
            for name in (self.before, self.after)
        )
        return jnp.where(memory < self.games, before, after)
