"""Entrants of either game, who can be seated at any table by one compiled program."""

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
from ni.play import luck
from ni.play import names as dice_names
from qlearn.game.board import describe
from qlearn.game.notation import parse_board
from qlearn.play import names as boxes_names
from qlearn.players.pools import stand_ins


class Played(NamedTuple):
    """G games, or G series.

    Attributes:
        scores: [G, P] By place at the table: 1 for a win, and a half for a draw. For a series it is
            the mean of its games.
        luck: [G, N] Measures of the first place's luck, whose mean is 0.
    """

    scores: np.ndarray
    luck: np.ndarray


class Arena(abc.ABC):
    """Game i has the same dice or opening, and the same seat for each place, at every table.

    Attributes:
        size: The games of one batch.
        runs_python: Whether an entrant is in plain Python, and so of unknown speed.
        can_draw: Whether a game can be drawn.
        repeating: The tables at which every game from a seat is the same one.
        luck_measures: The N of `Played.luck`.
        facts: The rules or the board, for a result.
        settled: The settings that were left to it to choose.
    """

    size: int
    runs_python: bool
    can_draw = False
    repeating: Collection[tuple[int, ...]] = ()
    luck_measures = 0
    facts: stored.Result
    settled: stored.Result

    @abc.abstractmethod
    def play(self, tables: np.ndarray, games: np.ndarray) -> Played:
        """Plays the games or series with those numbers [G], each at its row of `tables` [G, P]."""


class Dice(Arena):
    def __init__(self, tournament: Tournament, size: int):
        self.tournament, self.size, self.settled = tournament, size, {}
        self.runs_python = tournament.runs_python
        self.facts = {"rules": dataclasses.asdict(tournament.rules)}
        if tournament.series > 1:
            self.facts["series"] = tournament.series
        else:
            self.luck_measures = luck.MEASURES

    def play(self, tables: np.ndarray, games: np.ndarray) -> Played:
        played = seating.play(self.tournament, games, self.size, tables, luck=True)
        scores = np.mean(played.winner[..., None] == np.arange(tables.shape[1]), 1)
        return Played(scores, played.luck)


class Boxes(Arena):
    can_draw = True

    def __init__(self, config: ContestConfig, specs: Sequence[str], tables: Tables, games: int):
        self.config, self.specs = config, specs
        board, loaded = players.board_of(config.board), {}
        for spec in sorted(specs, key=lambda spec: not players.is_saved(spec)):
            loaded[spec] = players.load("players", spec, board, None)
            board = loaded[spec].board
        self.players = [loaded[spec] for spec in specs]
        self.runs_python = evaluate.runs_python(self.players)
        self.entrants, distinct = stand_ins(self.players), sorted(set(map(tuple, tables)))
        tried = () if config.opening else distinct
        fixed = {table for table in tried if evaluate.never_vary(config, self._sides(table))}
        self.opening = evaluate.opening_of(config.opening, self.players[0].board, bool(fixed))
        self.repeating = () if self.opening else fixed
        each = 1 << (games // len(distinct)).bit_length()
        usual = evaluate.usual_batch(config.devices or 1, games, False, self.players)
        self.size = min(config.batch_size or usual, each)
        self.facts = {"board": str(board), "opening": self.opening}
        self.settled = dict(self.facts)

    def play(self, tables: np.ndarray, games: np.ndarray) -> Played:
        scores = np.zeros(len(games))
        for table in np.unique(tables, axis=0):
            rows = np.flatnonzero(np.all(tables == table, 1))
            for first in range(0, len(rows), self.size):
                some = rows[first : first + self.size]
                scores[some] = self._scores(table, games[some])
        return Played(np.stack([scores, 1 - scores], 1), np.zeros((len(games), 0)))

    def _sides(self, table: Iterable[int]) -> list[evaluate.Side]:
        return [
            evaluate.Side("player", self.specs[n], self.players[n], self.entrants[n]) for n in table
        ]

    def _scores(self, table: np.ndarray, games: np.ndarray) -> np.ndarray:
        sides = self._sides(table)
        boxes, _ = evaluate.play_games(self.config, sides, games, self.size, self.opening, False)
        return (1 + np.sign(boxes - self.players[0].board.boxes / 2) * (1 - 2 * (games % 2))) / 2


def of(config: ContestConfig, specs: Sequence[str], tables: Tables, games: int) -> Arena:
    """Returns the arena in which about so many `games` will be played at `tables`."""
    if config.game == "boxes":
        return Boxes(config, specs, tables, games)
    rules, devices = config.table(len(tables[0])), config.devices or 1
    tournament = Tournament(rules, specs, config.seed, devices, "players", tables, config.series)
    tournament.warn_if_slow(games)
    count = -(-games // config.series)
    return Dice(tournament, seating.batch_size(tournament, config.batch_size, count))


def anchored(config: ContestConfig, specs: Sequence[str]) -> str:
    """Lists entrants with their paths made absolute, for storing."""
    if config.game == "dice":
        return agent_flags.anchored(",".join(specs))
    return ",".join(map(players.anchored, specs))


def names(specs: Sequence[str], among: Sequence[str] = (), distinct: bool = True) -> list[str]:
    """Names anchored entrants for a result. With `distinct`, those that repeat get numbers."""
    short = [agent_flags.public_name(spec, [*specs, *among], _parsed) for spec in specs]
    repeated = {name for name, count in collections.Counter(short).items() if count > 1}
    return [
        f"{name}#{n}" if distinct and name in repeated else name for n, name in enumerate(short, 1)
    ]


def entrants(specs: Sequence[str]) -> list[list[int]]:
    """Returns the places in `specs` of each entrant's members. Those with one label are one."""
    found = collections.defaultdict(list)
    for place, spec in enumerate(specs):
        found[_parsed(spec).label or place].append(place)
    return list(found.values())


def _parsed(text: str) -> Spec:
    return Spec.parse(text, {*dice_names.BUILT_IN, *boxes_names.BUILT_IN})


def setting_of(result: stored.Result) -> str:
    """Puts the `facts` in a few words."""
    if "rules" in result:
        in_series = f", in series of {result['series']}" if "series" in result else ""
        return dice_flags.describe_rules(result["rules"]) + in_series
    opening = f", opened by {result['opening']} random lines" if result["opening"] else ""
    return describe(parse_board(result["board"])) + opening
