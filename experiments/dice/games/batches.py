"""Plays batches of Liar's Dice games across the devices, and reports an agent's failure clearly."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from bluffbox_common import backend, pytrees
from bluffbox_common.compiling import (
    MANY_OPERATIONS,
    SMALL_OPERATIONS,
    VERY_MANY_OPERATIONS,
    XlaOptions,
)
from bluffbox_common.errors import InputError
from bluffbox_common.lineup import Lineup, Tables
from experiments.dice.games import compiled
from experiments.dice.games.compiled import ExtraOutputs, GameBatch, Outcomes
from experiments.flags.config import prefix_errors
from experiments.output import terminal
from experiments.runs import compiling, devices
from ni.agents.base import Agent, PlayContext
from ni.agents.plain import PythonBot, for_series, forfeit_reason
from ni.game import engine
from ni.game.rules import Rules
from ni.play import records, relay
from ni.play.batched import lineup_of, memory_bytes
from ni.play.match import PreviousGame
from ni.play.naive_intelligence import NI
from ni.play.names import parse
from ni.play.registry import make_agents
from ni.play.rotation import Rotation

# The default and the largest memory budget of one batch.
DEFAULT_BATCH_BYTES, MAX_BATCH_BYTES = 100e6, 2e9
LOG_BYTES = 100_000  # The size of one game's record.
# The number of actions that a log first keeps of each game. If a game is longer, its batch is
# played again with a longer history.
INITIAL_HISTORY_LENGTH = 512
NO_EXTRA_OUTPUTS = ExtraOutputs()
SECONDS_PER_BYTE = 5e-9  # Fitted to NI's speed with 4 x 5 dice and 12 x 8 dice, on an EPYC CPU.
SLOW_GAME_SECONDS = 2  # A game that takes more seconds than this counts as slow.


@dataclasses.dataclass(frozen=True)
class Tournament:
    """A set of agents and the rules under which they play batches of games.

    Attributes:
        rules: The rules of every game.
        names: The entrants, as agents or as their names.
        seed: The seed of the games.
        devices: The number of devices over which a batch is sharded.
        flag: The flag that named the agents, for error messages.
        tables: The groups of entrants that may play together, as indices into `names`. If it is
            empty, every entrant takes one seat in every game.
        series: The number of games in a series. Within a series, the order round the table is
            fixed, and the agents keep their memory.
        fixed_seats: Whether every agent keeps its seat, and the first agent opens.
    """

    rules: Rules
    names: Sequence[str | Agent]
    seed: int
    devices: int = 1
    flag: str = "agents"
    tables: Tables = ()
    series: int = 1
    fixed_seats: bool = False

    @property
    def rotation(self) -> Rotation:
        return Rotation(self.series, self.fixed_seats)

    @property
    def no_series_reason(self) -> str:
        """The reason why an agent cannot learn between games here, for an error message."""
        if self.flag in ("agents", "players"):
            return "the games of this run are independent; add --series"
        return "this command plays only independent games"

    @functools.cached_property
    def agents(self) -> list[Agent]:
        with prefix_errors(self.flag):
            agents = make_agents(self.names)
            PlayContext(self.rules, self.no_series_reason if self.series == 1 else "").check(agents)
        return [for_series(agent, self.series) for agent in agents]

    @property
    def runs_python(self) -> bool:
        """Whether any agent is a plain-Python bot.

        Such a bot may be slow, and an interrupted run stops only at the end of a chunk. So callers
        limit the duration of each chunk.
        """
        return any(isinstance(agent, PythonBot) for agent in self.agents)

    @functools.cached_property
    def lineup(self) -> Lineup[Agent]:
        with prefix_errors(self.flag):
            return lineup_of(self.rules, self.agents, self.tables)

    @functools.cached_property
    def _game_bytes(self) -> int:
        """The total size of the agents' memories in one game, in bytes."""
        lineup = self.lineup
        with prefix_errors(self.flag), compiling.user_code_errors(self._user_code()):
            bytes_per_seat = [
                memory_bytes(self.rules, lineup.agent(n)) for n in range(len(lineup.groups))
            ]
        return int(np.dot(lineup.seats, bytes_per_seat))

    @property
    def _game_seconds(self) -> float:
        """A rough time for one game on one core. Each move reads the agents' memory a few times."""
        rounds = 1 if self.rules.one_round else sum(self.rules.dice)
        return SECONDS_PER_BYTE * self._game_bytes * self.rules.players * rounds

    def warn_if_slow(self, games: int) -> None:
        if backend.on_cpu() and self._game_seconds > SLOW_GAME_SECONDS:
            minutes = math.ceil(self._game_seconds * -(-games // self.devices) / 60)
            terminal.say(
                f"This will be slow: roughly {self._game_seconds:.0f} s per game on each core, and "
                f"{minutes:,} min for {terminal.pluralise(games, 'game')}. "
                "With these rules, the agents must track many possible hands. "
                "Using fewer dice or faces saves the most time."
            )

    def batch_size(
        self,
        requested: int | None = None,
        games: int | None = None,
        logged: bool = False,
        extra_bytes: int = 0,
    ) -> int:
        """Returns the `requested` batch size, or if that is None a size that suits the backend.

        A `requested` size that needs too much memory is an error. The size is capped at the number
        of `games`, rounded up to a power of two. In a long run, very cheap agents get larger
        batches, to amortise the overhead of each call. `extra_bytes` is any additional memory that
        each game needs.
        """
        bytes_per_game = 4000 + self._game_bytes + LOG_BYTES * logged * self.series + extra_bytes
        # A power of two, so that different runs share compiled code.
        size_cap = 1 << ((games or 2**31) - 1).bit_length()
        if requested is None:
            default_size, budget = (
                (256, DEFAULT_BATCH_BYTES) if backend.on_cpu() else (8192, MAX_BATCH_BYTES)
            )
            if backend.on_cpu() and self._game_seconds > SLOW_GAME_SECONDS:
                default_size = 1
            elif backend.on_cpu() and self.runs_python:
                default_size = 512  # Every pause for a bot costs some milliseconds.
            elif (
                (games or 0) >= 100_000
                and not logged
                and all(agent.acts_cheaply for agent in self.agents)
            ):
                default_size *= 64
            return min(
                self.devices
                * max(min(default_size, int(budget / bytes_per_game / self.devices)), 1),
                size_cap,
            )
        if min(requested, size_cap) * bytes_per_game > MAX_BATCH_BYTES:
            max_size = math.floor(MAX_BATCH_BYTES / bytes_per_game)
            raise InputError(
                f"--batch_size can be at most {max_size:,} with these agents and rules"
            )
        return min(requested, size_cap)

    def play(
        self,
        games: Sequence[int] | np.ndarray,
        size: int,
        tables: np.ndarray | None = None,
        kept: ExtraOutputs = NO_EXTRA_OUTPUTS,
        earlier: PreviousGame | None = None,
    ) -> Outcomes:
        """Plays one batch of games. An illegal move raises an `InputError`.

        Args:
            games: [G] The numbers of the games.
            size: The batch is padded to this many games, so that every batch has the same shape.
            tables: [G or 1, P] The entrants of each game. The default is all entrants, in order.
            kept: What to keep of each game, besides its winner.
            earlier: [size] In a series, the agents' memories from the previous games.
        """
        numbers, padding = _as_array(games), (0, size - len(games))
        tables = np.arange(len(self.names))[None] if tables is None else tables
        if self.tables:  # One shape serves every batch, whether it has one table or many.
            tables = np.broadcast_to(tables, (len(games), self.rules.players))
            tables = np.pad(tables, (padding, (0, 0)), mode="edge")
        padded = np.pad(numbers, padding, constant_values=-1)
        batch = GameBatch(self.lineup, padded, tables.astype(np.int32), self.rotation, earlier)
        with compiling.user_code_errors(self._user_code()):
            outcomes = pytrees.rows(self._to_the_end(batch, kept), slice(len(games)))
        for row in np.flatnonzero(outcomes.illegal)[:1]:
            entrant = outcomes.mover[row]
            failure = forfeit_reason(self.agents[entrant], pytrees.rows(outcomes.observation, row))
            raise InputError(f"in game {games[row]}, the agent {self.names[entrant]} {failure}")
        return outcomes

    def record(
        self,
        games: Sequence[int] | np.ndarray,
        size: int,
        tables: np.ndarray | None = None,
        earlier: PreviousGame | None = None,
    ) -> tuple[Outcomes, list[records.Record]]:
        """Plays as `play` does, and also returns a record of each game for the log."""
        extra_outputs = ExtraOutputs(INITIAL_HISTORY_LENGTH, memory=earlier is not None)
        outcomes = self.play(games, size, tables, extra_outputs, earlier)
        if (longest := int(outcomes.moves.max())) > INITIAL_HISTORY_LENGTH:
            outcomes = self.play(
                games,
                size,
                tables,
                extra_outputs._replace(history=1 << longest.bit_length()),
                earlier,
            )
        padding = 0, size - len(games)
        numbers = np.pad(_as_array(games), padding)
        actions = np.pad(outcomes.actions, (padding, (0, 0)), constant_values=-1)
        game_records = records.records_of(
            self.rules, jax.random.key(self.seed), numbers, actions, self.rotation
        )
        return outcomes, game_records[: len(games)]

    def _to_the_end(self, batch: GameBatch, extra_outputs: ExtraOutputs) -> Outcomes:
        """Plays the games to the end, pausing whenever a plain-Python bot must move.

        Pausing lets the program use the compilation cache. A run with several processes has no such
        cache, so it calls the bots through callbacks instead.
        """
        rows = np.arange(len(batch.numbers))
        setup = self.devices, self._tuning, self.rules, extra_outputs
        if jax.process_count() > 1 or not any(map(relay.is_relayed, self.agents)):
            return devices.shard_games(compiled.play, *setup)(batch, self.seed, rows)
        play, state = devices.shard_games_with_state(compiled.play_to_pause, *setup), None
        for _ in range(engine.move_limit(self.rules) + 1):
            (outcomes, pause), state = play(batch, self.seed, rows, state)
            if not pause.continues.any():
                break
            bot_actions = relay.bot_actions(self.rules, self.agents, outcomes.mover, pause)
            batch = batch._replace(bot_actions=bot_actions)
        return outcomes

    @property
    def _tuning(self) -> XlaOptions:
        ni_agents = [agent for agent in self.agents if isinstance(agent, NI)]
        if any(agent.has_policy for agent in ni_agents):
            return VERY_MANY_OPERATIONS
        return MANY_OPERATIONS if ni_agents else SMALL_OPERATIONS

    def _user_code(self) -> Iterator[str]:
        for name, agent in zip(self.names, self.agents, strict=True):
            if isinstance(name, str) and parse(name).is_user_code and not relay.is_relayed(agent):
                yield f"the agent {type(agent).__name__}"


def _as_array(games: Sequence[int] | np.ndarray) -> np.ndarray:
    """Converts game numbers to int32. A range gets `arange`, because `asarray` would be slow."""
    if isinstance(games, range):
        return np.arange(games.start, games.stop, games.step, dtype=np.int32)
    return np.asarray(games, np.int32)
