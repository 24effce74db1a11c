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

DEFAULT_BATCH_BYTES, MAX_BATCH_BYTES = (
    100e6,
    2e9,
)  # The default and the largest memory budget of one batch.
LOG_BYTES = 100_000  # The size of one game's record.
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
        series: The number of games in a series. The order round the table is fixed within a series.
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
            return "each game here stands alone; add --series"
        return "this command plays each game on its own"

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
            each = [memory_bytes(self.rules, lineup.agent(n)) for n in range(len(lineup.groups))]
        return int(np.dot(lineup.seats, each))

    @property
    def _game_seconds(self) -> float:
        """A rough time for one game on one core. Each move passes over the memories a few times."""
        rounds = 1 if self.rules.one_round else sum(self.rules.dice)
        return SECONDS_PER_BYTE * self._game_bytes * self.rules.players * rounds

    def warn_if_slow(self, games: int) -> None:
        if backend.on_cpu() and self._game_seconds > SLOW_GAME_SECONDS:
            minutes = math.ceil(self._game_seconds * -(-games // self.devices) / 60)
            terminal.say(
                f"These agents track many hands: expect roughly {self._game_seconds:.0f} s a game "
                f"on each core, and {minutes:,} min for {terminal.pluralise(games, 'game')}. "
                "Using fewer dice or faces saves the most time."
            )

    def batch_size(
        self,
        wanted: int | None = None,
        games: int | None = None,
        logged: bool = False,
        extra: int = 0,
    ) -> int:
        """Returns the batch size: `wanted`, or if that is None a size that suits the backend.

        A `wanted` size that needs too much memory is an error. The size is capped at the number of
        `games`, rounded up to a power of two. In a long run, very cheap agents get larger batches,
        to amortise the overhead of each call. `extra` is any additional memory that each game
        needs, in bytes.
        """
        each = 4000 + self._game_bytes + LOG_BYTES * logged * self.series + extra
        # A power of two, so that different runs share compiled code.
        enough = 1 << ((games or 2**31) - 1).bit_length()
        if wanted is None:
            usual, room = (
                (256, DEFAULT_BATCH_BYTES) if backend.on_cpu() else (8192, MAX_BATCH_BYTES)
            )
            if backend.on_cpu() and self._game_seconds > SLOW_GAME_SECONDS:
                usual = 1
            elif backend.on_cpu() and self.runs_python:
                usual = 512  # Every pause for a bot costs some milliseconds.
            elif (
                (games or 0) >= 100_000
                and not logged
                and all(agent.acts_cheaply for agent in self.agents)
            ):
                usual *= 64
            return min(self.devices * max(min(usual, int(room / each / self.devices)), 1), enough)
        if min(wanted, enough) * each > MAX_BATCH_BYTES:
            most = math.floor(MAX_BATCH_BYTES / each)
            raise InputError(f"--batch_size can be at most {most:,} with these agents and rules")
        return min(wanted, enough)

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
        fixtures = GameBatch(self.lineup, padded, tables.astype(np.int32), self.rotation, earlier)
        with compiling.user_code_errors(self._user_code()):
            found = pytrees.rows(self._to_the_end(fixtures, kept), slice(len(games)))
        for row in np.flatnonzero(found.illegal)[:1]:
            culprit = found.mover[row]
            failure = forfeit_reason(self.agents[culprit], pytrees.rows(found.observation, row))
            raise InputError(f"in game {games[row]}, the agent {self.names[culprit]} {failure}")
        return found

    def record(
        self,
        games: Sequence[int] | np.ndarray,
        size: int,
        tables: np.ndarray | None = None,
        earlier: PreviousGame | None = None,
    ) -> tuple[Outcomes, list[records.Record]]:
        """Plays as `play` does, and also returns a record of each game for the log."""
        kept = ExtraOutputs(INITIAL_HISTORY_LENGTH, memory=earlier is not None)
        found = self.play(games, size, tables, kept, earlier)
        if (longest := int(found.moves.max())) > INITIAL_HISTORY_LENGTH:
            found = self.play(
                games, size, tables, kept._replace(history=1 << longest.bit_length()), earlier
            )
        padding = 0, size - len(games)
        numbers = np.pad(_as_array(games), padding)
        actions = np.pad(found.actions, (padding, (0, 0)), constant_values=-1)
        written = records.records_of(
            self.rules, jax.random.key(self.seed), numbers, actions, self.rotation
        )
        return found, written[: len(games)]

    def _to_the_end(self, fixtures: GameBatch, kept: ExtraOutputs) -> Outcomes:
        """Plays the games to the end, pausing whenever a plain-Python bot must move.

        A run with several processes has no cache, so it calls the bots through callbacks instead.
        """
        rows = np.arange(len(fixtures.numbers))
        setup = self.devices, self._tuning, self.rules, kept
        if jax.process_count() > 1 or not any(map(relay.is_relayed, self.agents)):
            return devices.shard_games(compiled.play, *setup)(fixtures, self.seed, rows)
        play, progress = devices.shard_games_with_state(compiled.play_to_pause, *setup), None
        for _ in range(engine.move_limit(self.rules) + 1):
            (found, pause), progress = play(fixtures, self.seed, rows, progress)
            if not pause.continues.any():
                break
            answers = relay.bot_actions(self.rules, self.agents, found.mover, pause)
            fixtures = fixtures._replace(bot_actions=answers)
        return found

    @property
    def _tuning(self) -> XlaOptions:
        searchers = [agent for agent in self.agents if isinstance(agent, NI)]
        if any(agent.has_policy for agent in searchers):
            return VERY_MANY_OPERATIONS
        return MANY_OPERATIONS if searchers else SMALL_OPERATIONS

    def _user_code(self) -> Iterator[str]:
        for name, agent in zip(self.names, self.agents, strict=True):
            if isinstance(name, str) and parse(name).is_user_code and not relay.is_relayed(agent):
                yield f"the agent {type(agent).__name__}"


def _as_array(games: Sequence[int] | np.ndarray) -> np.ndarray:
    """NumPy would read a range one number at a time."""
    if isinstance(games, range):
        return np.arange(games.start, games.stop, games.step, dtype=np.int32)
    return np.asarray(games, np.int32)
