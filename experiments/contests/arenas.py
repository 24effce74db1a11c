"""Gives `compare` and `league` one interface for playing games of Liar's Dice or Dots and Boxes.

Here an entrant is one agent or player in the contest. (A league may rate several of them together,
as a pool.) A table lists the entrants of one game, and a place is an index into that list. Places
are rotated over the seats from game to game. One compiled program can seat the entrants at any
table. A series is a sequence of games between the same agents, who keep their memory.
"""

import abc
import collections
import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bluffbox_common.lineup import Tables
from bluffbox_common.specs import Spec
from experiments.boxes import evaluate, players
from experiments.dice.games import seating
from experiments.dice.games.batches import Tournament
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags.contest import ContestConfig
from experiments.runs import stored
from ni.play import control_variates
from ni.play import names as dice_names
from qlearn.game.board import describe
from qlearn.game.notation import parse_board
from qlearn.play import names as boxes_names
from qlearn.players.pools import with_shared_structure


class ArenaResults(NamedTuple):
    """The results of G games, or of G series, as `Arena.play` returns them.

    Attributes:
        scores: [G, P] The score of each place: 1 for a win, and 0.5 for a draw. The score of a
            series is the mean over its games.
        control_variates: [G, N] Features of the dice that place 0 and its opponents rolled. Each
            has an expectation of 0.
    """

    scores: np.ndarray
    control_variates: np.ndarray


class Arena(abc.ABC):
    """Plays games between entrants, for `compare` and `league`.

    Game number i has the same dice or opening at every table, and gives each place the same seat.
    So games with the same number are paired.

    Attributes:
        batch_size: The number of games in one batch.
        runs_python: Whether any entrant is written in plain Python, so that its speed is unknown.
        can_draw: Whether a game can end in a draw.
        deterministic_tables: The tables at which all games with the same seating are identical.
        num_control_variates: The N of `ArenaResults.control_variates`.
        result_entries: The rules or the board, to be stored in the result.
        resolved_settings: The settings that the user did not give, with the values that the arena
            chose.
    """

    batch_size: int
    runs_python: bool
    can_draw = False
    deterministic_tables: Collection[tuple[int, ...]] = ()
    num_control_variates = 0
    result_entries: stored.Result
    resolved_settings: stored.Result

    @abc.abstractmethod
    def play(self, tables: np.ndarray, games: np.ndarray) -> ArenaResults:
        """Plays the games or series numbered `games` [G], each at its row of `tables` [G, P]."""


class DiceArena(Arena):
    def __init__(self, tournament: Tournament, size: int):
        self.tournament, self.batch_size, self.resolved_settings = tournament, size, {}
        self.runs_python = tournament.runs_python
        self.result_entries = {"rules": dataclasses.asdict(tournament.rules)}
        if tournament.series > 1:
            self.result_entries["series"] = tournament.series
        else:
            self.num_control_variates = control_variates.NUM_FEATURES

    def play(self, tables: np.ndarray, games: np.ndarray) -> ArenaResults:
        played = seating.play(
            self.tournament, games, self.batch_size, tables, control_variates=True
        )
        scores = np.mean(played.winner[..., None] == np.arange(tables.shape[1]), 1)
        return ArenaResults(scores, played.control_variates)


class BoxesArena(Arena):
    can_draw = True

    def __init__(self, config: ContestConfig, specs: Sequence[str], tables: Tables, games: int):
        self.config, self.specs = config, specs
        board, loaded = players.board_of(config.board), {}
        for spec in sorted(specs, key=lambda spec: not players.is_saved(spec)):
            loaded[spec] = players.load("players", spec, board, None)
            board = loaded[spec].board
        self.players = [loaded[spec] for spec in specs]
        self.runs_python = evaluate.runs_python(self.players)
        self.entrants = with_shared_structure(self.players)
        distinct = sorted(set(map(tuple, tables)))
        to_check = () if config.opening else distinct
        deterministic = {
            table for table in to_check if evaluate.are_deterministic(config, self._sides(table))
        }
        self.opening = evaluate.opening_length(
            config.opening, self.players[0].board, bool(deterministic)
        )
        self.deterministic_tables = () if self.opening else deterministic
        games_per_table = 1 << (games // len(distinct)).bit_length()
        default_size = evaluate.default_batch_size(config.devices or 1, games, False, self.players)
        self.batch_size = min(config.batch_size or default_size, games_per_table)
        self.result_entries = {"board": str(board), "opening": self.opening}
        self.resolved_settings = dict(self.result_entries)

    def play(self, tables: np.ndarray, games: np.ndarray) -> ArenaResults:
        scores = np.zeros(len(games))
        for table in np.unique(tables, axis=0):
            rows = np.flatnonzero(np.all(tables == table, 1))
            for first in range(0, len(rows), self.batch_size):
                batch = rows[first : first + self.batch_size]
                scores[batch] = self._scores(table, games[batch])
        return ArenaResults(np.stack([scores, 1 - scores], 1), np.zeros((len(games), 0)))

    def _sides(self, table: Iterable[int]) -> list[evaluate.MatchPlayer]:
        return [
            evaluate.MatchPlayer("player", self.specs[n], self.players[n], self.entrants[n])
            for n in table
        ]

    def _scores(self, table: np.ndarray, games: np.ndarray) -> np.ndarray:
        sides = self._sides(table)
        boxes, _ = evaluate.play_games(
            self.config, sides, games, self.batch_size, self.opening, False
        )
        return (1 + np.sign(boxes - self.players[0].board.boxes / 2) * (1 - 2 * (games % 2))) / 2


def make_arena(config: ContestConfig, specs: Sequence[str], tables: Tables, games: int) -> Arena:
    """Returns the arena for `config.game`. `games` is roughly how many games it will play."""
    if config.game == "boxes":
        return BoxesArena(config, specs, tables, games)
    rules, devices = config.rules_for_seats(len(tables[0])), config.devices or 1
    tournament = Tournament(rules, specs, config.seed, devices, "players", tables, config.series)
    tournament.warn_if_slow(games)
    num_series = -(-games // config.series)
    return DiceArena(tournament, seating.batch_size(tournament, config.batch_size, num_series))


def with_absolute_paths(config: ContestConfig, specs: Sequence[str]) -> str:
    """Returns the entrants as a comma-separated list with absolute paths, for storing."""
    if config.game == "dice":
        return agent_flags.resolve_paths(",".join(specs))
    return ",".join(map(players.with_absolute_paths, specs))


def names(specs: Sequence[str], among: Sequence[str] = (), distinct: bool = True) -> list[str]:
    """Returns the names that a result shows for `specs`, whose paths must be absolute.

    `among` lists the result's other specs, from which these names must also be told apart. With
    `distinct`, a name that occurs more than once gets a number, as in `ni#2`.
    """
    short = [agent_flags.display_name(spec, [*specs, *among], _parsed) for spec in specs]
    repeated = {name for name, count in collections.Counter(short).items() if count > 1}
    return [
        f"{name}#{n}" if distinct and name in repeated else name for n, name in enumerate(short, 1)
    ]


def members_by_entrant(specs: Sequence[str]) -> list[list[int]]:
    """Groups the indices of `specs` into a league's entrants. Specs with one label form a pool."""
    members = collections.defaultdict(list)
    for index, spec in enumerate(specs):
        members[_parsed(spec).label or index].append(index)
    return list(members.values())


def _parsed(text: str) -> Spec:
    return Spec.parse(text, {*dice_names.BUILT_IN, *boxes_names.BUILT_IN})


def describe_game(result: stored.Result) -> str:
    """Returns a short description of the rules or the board in a result, for titles."""
    if "rules" in result:
        in_series = f", in series of {result['series']}" if "series" in result else ""
        return dice_flags.describe_rules(result["rules"]) + in_series
    opening = f", starting with {result['opening']} random lines" if result["opening"] else ""
    return describe(parse_board(result["board"])) + opening
