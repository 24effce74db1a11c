"""An agent with a memory that lasts through a series: it changes its style after some games.

bluffbox dice_tournament --agents=ni:learn=true,examples.turncoat.Turncoat --series=60 --games=600
"""

import dataclasses

import jax.numpy as jnp

import ni


@dataclasses.dataclass(frozen=True)
class Turncoat(ni.Agent):
    """Plays `games` games as one agent, and the rest as another. Neither may have a memory."""

    before: str = "echo"
    after: str = "gambler"
    games: int = 30

    def start(self, rules):
        return jnp.int32(0)  # the games so far

    def next_game(self, rules, memory):
        return memory + 1

    def act(self, rules, memory, observation, key):
        before, after = (
            ni.make_agent(name).act(rules, (), observation, key)
            for name in (self.before, self.after)
        )
        return jnp.where(memory < self.games, before, after)
