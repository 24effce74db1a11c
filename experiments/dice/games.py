"""Batches of Liar's Dice games over the devices, with an agent's failure turned into a message."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bluffbox_common import backend, pytrees
from bluffbox_common.errors import InputError
from experiments.flags.config import about
from experiments.flags.dice import with_principles
from experiments.output import terminal
from experiments.runs import compiling, devices, threefry
from ni.agents.base import Agent
from ni.agents.plain import PythonBot, illegal_move
from ni.core import game
from ni.core.rules import Rules
from ni.play import match, records, relay
from ni.play.lineup import Lineup, Roster
from ni.play.registry import make_agents
from ni.play.relay import Relay
from ni.play.teams import memory_bytes

USUAL_BYTES, MOST_BYTES = 100e6, 2e9  # of the agents' memories in one batch
LOG_BYTES = 100_000  # of one game's record
FIRST_HISTORY = 512
SECONDS_A_BYTE, SLOW_GAME = 5e-9, 2  # The first fits NI at 4 x 5 dice and at 12 x 8, on an EPYC.


class Batch(NamedTuple):
    winner: np.ndarray  # [G] the agent, by its place in the list, or -1 at the limit on moves
    moves: np.ndarray  # [G]
    actions: np.ndarray  # [G, history]
    memory: Any  # [G] the first agent's, if asked for
    luck: Any = ()  # [G, N] the first agent's, if it played at `tables`


@dataclasses.dataclass(frozen=True)
class Tournament:
    """Some agents under some rules. They take a seat each, unless `tables` lists who may meet."""

    rules: Rules
    names: Sequence[str | Agent]
    seed: int
    devices: int = 1
    ni_principles: str = "fitted"
    flag: str = "agents"  # that names them
    tables: Sequence[Sequence[int]] = ()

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

    @functools.cached_property
    def roster(self) -> Roster:
        with about(self.flag):
            return Roster.of(self.rules, self.agents, self.tables)

    @functools.cached_property
    def _game_bytes(self) -> int:
        """The agents' memories in one game."""
        with about(self.flag):
            sizes = [memory_bytes(self.rules, agent) for agent in self.agents]
        if not self.tables:
            return sum(sizes)
        by_team = dict(zip(self.roster.team_of, sizes, strict=True))
        return sum(by_team[team] * count for team, count in enumerate(self.roster.members))

    @property
    def _game_seconds(self) -> float:
        """A rough time on one core. Each move passes over the memories a few times."""
        rounds = 1 if self.rules.one_round else sum(self.rules.dice)
        return SECONDS_A_BYTE * self._game_bytes * self.rules.players * rounds

    def warn_if_slow(self, games: int) -> None:
        if backend.on_cpu() and self._game_seconds > SLOW_GAME:
            minutes = math.ceil(self._game_seconds * -(-games // self.devices) / 60)
            terminal.say(
                f"These agents track many hands: expect roughly {self._game_seconds:.0f} s a game "
                f"on each core, and {minutes:,} min for {games:,}. Fewer dice or faces help most."
            )

    def batch_size(
        self, wanted: int | None = None, games: int | None = None, logged: bool = False
    ) -> int:
        """Returns `wanted` if its memory fits, or else a size that suits the backend.

        A batch is cut to about the number of `games`. In a long run, agents that cost next to
        nothing get batches that outweigh the call itself.
        """
        each = 4000 + self._game_bytes + LOG_BYTES * logged
        # A power of two, so that runs share code.
        enough = 1 << ((games or 2**31) - 1).bit_length()
        if wanted is None:
            usual, room = (256, USUAL_BYTES) if backend.on_cpu() else (8192, MOST_BYTES)
            if any(isinstance(agent, PythonBot) for agent in self.agents):
                usual = 2  # It may be slow, and a stop or a checkpoint waits for the batch.
            elif backend.on_cpu() and self._game_seconds > SLOW_GAME:
                usual = 1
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
        tables = np.broadcast_to(np.arange(self.rules.players), (size, self.rules.players))
        work = _play, history, memory
        return self._checked(work, (self.lineup, earlier), indices, indices[: stop - start], tables)

    def play_at(self, tables: np.ndarray, games: np.ndarray, size: int, history: int = 0) -> Batch:
        """Plays `games` [G], each between the agents that its row of `tables` [G, P] numbers."""
        rows = np.where(np.arange(size) < len(games), np.arange(size), -1)
        shared = self.roster, np.int32(tables[rows]), np.int32(games[rows])
        return self._checked((_play_at, history), shared, rows, games, tables)

    def record(
        self, start: int, stop: int, size: int, table: Sequence[int] = ()
    ) -> tuple[Batch, list[dict[str, Any]]]:
        """Plays as `play` does, or at one `table`, and writes the games out."""
        play: Any = functools.partial(self.play, start, stop, size)
        if table:
            tables = np.tile(table, (stop - start, 1))
            play = functools.partial(self.play_at, tables, np.arange(start, stop), size)
        batch = play(FIRST_HISTORY)
        if (longest := int(batch.moves.max())) > FIRST_HISTORY:
            batch = play(1 << longest.bit_length())
        actions = np.pad(batch.actions, ((0, size - stop + start), (0, 0)), constant_values=-1)
        games = records.describe(
            self.rules, jax.random.key(self.seed), start + np.arange(size), actions
        )
        return batch, games[: stop - start]

    def _checked(
        self, work: Any, shared: Any, indices: np.ndarray, games: np.ndarray, tables: np.ndarray
    ) -> Batch:
        """Runs a compiled function, given with its static arguments, and refuses illegal moves."""
        play = devices.over_games(
            work[0], self.devices, compiling.SMALL_OPERATIONS, self.rules, *work[1:]
        )
        custom = {
            type(a).__name__: 0 for a in self.agents if not type(a).__module__.startswith("ni.")
        }
        with compiling.blaming(f"the agent {', '.join(custom)}" if custom else ""):
            found = self._to_the_end(play, shared, indices)
        batch, illegal, mover, observations = pytrees.rows(found, slice(len(games)))
        for n in np.flatnonzero(illegal)[:1]:
            culprit = tables[n, mover[n]]
            failure = illegal_move(self.agents[culprit], pytrees.rows(observations, n))
            raise InputError(f"in game {games[n]}, the agent {self.names[culprit]} {failure}")
        return batch

    def _to_the_end(self, play: Any, shared: Any, indices: np.ndarray) -> Any:
        """Plays on through every pause. Several processes have no cache, so they call back."""
        if jax.process_count() > 1 or not any(map(relay.is_relayed, self.agents)):
            return play((*shared, None, 0), self.seed, indices)[0]
        teams, relayed = [packed.unpack() for packed in shared[0].packed], Relay()
        for _ in range(game.longest_game(self.rules) + 1):
            found, paused = play((*shared, relayed, np.int32(indices[0])), self.seed, indices)
            if not paused.going_on.any():
                break
            relayed = relay.answer(self.rules, teams, paused)
        return found


def _play(
    rules: Rules, history: int, memory: bool, shared: Any, key: jax.Array, indices: jax.Array
) -> Any:
    lineup, earlier, relayed, first = shared
    if earlier is not None:  # Each device takes the rows of its own games.
        earlier = pytrees.rows(earlier, indices % len(jax.tree.leaves(earlier)[0]))
    if all(agent.acts_cheaply for agent in lineup.teams()):
        key = threefry.unrolled(key)
    relayed = pytrees.rows(relayed, jnp.maximum(indices - first, 0))
    games, paused = match.play_lineup(rules, history, lineup, key, indices, earlier, relayed)
    return _outcomes(games, lineup.teams(), games.memories[0] if memory else ()), paused


def _play_at(rules: Rules, history: int, shared: Any, key: jax.Array, rows: jax.Array) -> Any:
    roster, tables, numbers, relayed, _ = shared
    indices = jnp.where(rows < 0, -1, numbers[rows])
    relayed = pytrees.rows(relayed, rows)
    games, luck, paused = match.play_tables(
        rules, history, roster, key, indices, tables[rows], relayed
    )
    return _outcomes(games, [packed.unpack() for packed in roster.packed], (), luck), paused


def _outcomes(games: match.Games, agents: list[Agent], *kept: Any) -> Any:
    """Returns the batch, and for each game whether a move was illegal, by whom, and at what."""
    state = games.state
    winner, mover = (
        (games.seats == x[:, None]).argmax(1) for x in (state.winner, state.current_player)
    )
    played: Any = jnp.where(state.winner < 0, -1, winner), games.moves, games.actions
    # Only a plain bot's failure is looked up by what it saw, which is costly to carry to the end.
    plain = any(isinstance(agent, PythonBot) for agent in agents)
    observations = jax.vmap(game.observe)(state, state.current_player) if plain else ()
    return Batch(*played, *kept), state.illegal, mover, observations
