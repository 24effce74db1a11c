"""Batches of Liar's Dice games over the devices, with an agent's failure turned into a message."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from experiments.flags.config import about
from experiments.flags.dice import with_principles
from experiments.runs import compiling, devices, threefry
from ni.agents.base import Agent
from ni.agents.plain import PythonBot, illegal_move
from ni.core import game
from ni.core.rules import Rules
from ni.play import match, records
from ni.play.lineup import Lineup
from ni.play.registry import make_agents

USUAL_BYTES, MOST_BYTES = 100e6, 2e9  # of the agents' memories in one batch
LOG_BYTES = 100_000  # of one game's record
FIRST_HISTORY = 512


class Batch(NamedTuple):
    winner: np.ndarray  # [G] the agent, by its place in the list, or -1 at the limit on moves
    moves: np.ndarray  # [G]
    actions: np.ndarray  # [G, history]
    memory: Any  # [G] the first agent's, if asked for


@dataclasses.dataclass(frozen=True)
class Tournament:
    """Some agents under some rules."""

    rules: Rules
    names: Sequence[str | Agent]
    seed: int
    devices: int = 1
    ni_principles: str = "fitted"
    flag: str = "agents"  # that names them

    @functools.cached_property
    def agents(self) -> list[Agent]:
        with about(self.flag):
            return make_agents(
                [
                    with_principles(n, self.ni_principles) if isinstance(n, str) else n
                    for n in self.names
                ]
            )

    @functools.cached_property
    def lineup(self) -> Lineup:
        with about(self.flag):
            return Lineup.of(self.rules, self.agents)

    def batch_size(
        self, wanted: int | None = None, games: int | None = None, logged: bool = False
    ) -> int:
        """Returns `wanted` if its memory fits, or else a size that suits the backend.

        A batch is cut to about the number of `games`. In a long run, agents that cost next to
        nothing get batches that outweigh the call itself.
        """
        with about(self.flag):
            shapes = [jax.eval_shape(functools.partial(a.start, self.rules)) for a in self.agents]
        each = (
            4000
            + sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(shapes))
            + LOG_BYTES * logged
        )
        enough = (
            1 << ((games or 2**31) - 1).bit_length()
        )  # A power of two, so that runs share code.
        if wanted is None:
            usual, room = (256, USUAL_BYTES) if devices.on_cpu() else (8192, MOST_BYTES)
            if any(isinstance(agent, PythonBot) for agent in self.agents):
                usual = 2  # It may be slow, and a stop or a checkpoint waits for the batch.
            elif (
                (games or 0) >= 100_000
                and not logged
                and all(agent.acts_cheaply for agent in self.agents)
            ):
                usual *= 64
            return min(self.devices * max(min(usual, int(room / each / self.devices)), 1), enough)
        if min(wanted, enough) * each > MOST_BYTES:
            most = math.floor(MOST_BYTES / each)
            raise InputError(f"--batch_size can be at most {most:,} with these agents and rules")
        return min(wanted, enough)

    def play(
        self,
        start: int,
        stop: int,
        size: int,
        history: int = 0,
        memory: bool = False,
        earlier: Any = None,
    ) -> Batch:
        """Plays games `start` to `stop`, padded to `size` so that every batch has one shape.

        `earlier` [size] is the first agent's `memory` of a game against the same opponents.
        """
        indices = np.pad(np.arange(start, stop), (0, size - stop + start), constant_values=-1)
        play = devices.over_games(
            _play, self.devices, compiling.SMALL_OPERATIONS, self.rules, history, memory
        )
        custom = {
            type(a).__name__: 0 for a in self.agents if not type(a).__module__.startswith("ni.")
        }
        with compiling.blaming(f"the agent {', '.join(custom)}" if custom else ""):
            found = play((self.lineup, earlier), self.seed, indices)
        batch, illegal, mover, observations = jax.tree.map(lambda x: x[: stop - start], found)
        for n in np.flatnonzero(illegal)[:1]:
            failure = illegal_move(
                self.agents[mover[n]], jax.tree.map(lambda x, n=n: x[n], observations)
            )
            raise InputError(f"in game {start + n}, the agent {self.names[mover[n]]} {failure}")
        return batch

    def record(self, start: int, stop: int, size: int) -> tuple[Batch, list[dict[str, Any]]]:
        """Plays as `play` does, and writes the games out."""
        batch = self.play(start, stop, size, FIRST_HISTORY)
        if (longest := int(batch.moves.max())) > FIRST_HISTORY:
            batch = self.play(start, stop, size, 1 << longest.bit_length())
        actions = np.pad(batch.actions, ((0, size - stop + start), (0, 0)), constant_values=-1)
        games = records.describe(
            self.rules, jax.random.key(self.seed), start + np.arange(size), actions
        )
        return batch, games[: stop - start]


def _play(
    rules: Rules, history: int, memory: bool, shared: Any, key: jax.Array, indices: jax.Array
) -> Any:
    lineup, earlier = shared
    if earlier is not None:  # Each device takes the rows of its own games.
        earlier = pytrees.rows(earlier, indices % len(jax.tree.leaves(earlier)[0]))
    if all(agent.acts_cheaply for agent in lineup.teams()):
        key = threefry.unrolled(key)
    games = match.play_lineup(rules, history, lineup, key, indices, earlier)
    state = games.state
    winner, mover = (
        (games.seats == x[:, None]).argmax(1) for x in (state.winner, state.current_player)
    )
    winner = jnp.where(state.winner < 0, -1, winner)
    kept: Any = winner, games.moves, games.actions, games.memories[0] if memory else ()
    # Only a plain bot's failure is looked up by what it saw, which is costly to carry to the end.
    plain = any(isinstance(agent, PythonBot) for agent in lineup.teams())
    observations = jax.vmap(game.observe)(state, state.current_player) if plain else ()
    return Batch(*kept), state.illegal, mover, observations
