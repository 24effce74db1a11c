"""The games of a fit, split into those that it learns from and those that judge it."""

import functools
from collections.abc import Callable, Collection
from typing import TypeVar

import numpy as np

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from experiments.output import terminal
from ni.fitting import cloning, evidence, likelihood
from ni.fitting.fitted import Model
from ni.fitting.rounds import Round
from ni.game.notation import plain_name
from ni.game.rules import MAX_PLAYERS, Rules
from ni.naive.principles.written import Principle
from ni.play.logged import Game, Person

T = TypeVar("T")
KEPT_OUT = 5  # One game in this many, or in a log of fewer games one round.
MOST_JUDGED = 1500  # games


class Split:
    """A subject is one player in one game, numbered MAX_PLAYERS · game + seat."""

    def __init__(self, games: list[Game], who: str, skipped: str | None = None):
        self.games = games
        self._rounds: dict[bool, list[tuple[int, Round]]] = {False: [], True: []}
        everyone = dict.fromkeys(person for game in games for person in game.players)
        chosen, counted = {one for one in _meant(who, everyone) if one.name != skipped}, 0
        for number, game in enumerate(games):
            wanted = [person in chosen for person in game.players]
            for one in game.rounds:
                subjects = [
                    MAX_PLAYERS * number + seat if seat >= 0 and wanted[seat] else -1
                    for seat in one.subjects
                ]
                if any(subjects[seat] >= 0 for seat, _ in one.moves):
                    out = _is_kept_out(number if len(games) >= KEPT_OUT else counted)
                    self._rounds[out].append((number, one._replace(subjects=subjects)))
                    counted += 1
        if not counted and who:
            known = dict.fromkeys(person.name or str(person.number) for person in everyone)
            raise InputError(
                f"--who={who} made no move with a known hand; the players are {', '.join(known)}"
            )
        if not all(self._rounds.values()):
            raise InputError(
                f"{counted} rounds are too few to fit to some and to judge by the rest"
            )

    @property
    def games_used(self) -> int:
        """The games in which a subject moves."""
        return len({number for rounds in self._rounds.values() for number, _ in rounds})

    @property
    def moves(self) -> int:
        """The moves to learn from."""
        return sum(
            one.subjects[seat] >= 0 for _, one in self._rounds[False] for seat, _ in one.moves
        )

    @functools.cached_property
    def fitted(self) -> likelihood.Subjects:
        return likelihood.Subjects(*self._replayed(self._rounds[False], evidence.decisions))

    def chances(
        self, principles: tuple[Principle, ...], model: Model | None = None, kept_out: bool = True
    ) -> tuple[np.ndarray, evidence.Chances]:
        """Returns the subject of each move, and what `principles` say of it, in an even sample."""
        replay = functools.partial(evidence.chances, principles=principles, model=model)
        return self._replayed(self._sample(kept_out), replay)

    @functools.cached_property
    def examples(self) -> cloning.Example:
        """The moves to learn from, as a network sees them."""
        return self._replayed(self._rounds[False], cloning.examples)[1]

    def examples_kept_out(self) -> cloning.Example:
        """Returns the same for the moves of `chances`."""
        return self._replayed(self._sample(True), cloning.examples)[1]

    def _sample(self, kept_out: bool) -> list[tuple[int, Round]]:
        numbers = sorted({number for number, _ in self._rounds[kept_out]})
        chosen = set(numbers[:: -(-len(numbers) // MOST_JUDGED)])
        return [pair for pair in self._rounds[kept_out] if pair[0] in chosen]

    def log_likelihoods(self, principles: tuple[Principle, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Returns some of the subjects to learn from, and their log-likelihoods [subjects, K]."""
        subjects, said = self.chances(principles, kept_out=False)
        names, index = np.unique(subjects, return_inverse=True)
        totals = np.zeros((len(names), len(principles)))
        np.add.at(totals, index, np.log(evidence.with_floor(said.made, said.legal)))
        return names, totals

    def of_last_player(self, subjects: np.ndarray) -> np.ndarray:
        """Returns which `subjects` are the same player as the last of them."""
        players = [self.games[n // MAX_PLAYERS].players[n % MAX_PLAYERS] for n in subjects]
        return np.array([player == players[-1] for player in players])

    def powers(self) -> np.ndarray:
        """Returns the numbers of the chance of winning, from the games that were played out."""
        whole = [
            g
            for g in self.games
            if g.winner is not None and not g.rules.one_round and g.rules.drops == "loser"
        ]
        cases = [
            (one.hands.sum(1), g.winner)
            for g in whole
            for one in g.rounds
            if one.hands[g.winner].any()
        ]
        dice = np.zeros((len(cases), MAX_PLAYERS), np.int32)
        for row, (counts, _) in zip(dice, cases, strict=True):
            row[: len(counts)] = counts
        return likelihood.fit_powers(dice, np.array([winner for _, winner in cases], np.int32))

    def _replayed(self, rounds: list[tuple[int, Round]], replay: Callable[..., T]) -> T:
        by_rules: dict[Rules, list[Round]] = {}
        for number, one in rounds:
            by_rules.setdefault(self.games[number].rules, []).append(one)
        with terminal.progress_bar("reading the games", None):
            return pytrees.joined([replay(*pair) for pair in by_rules.items()])


def _meant(who: str, everyone: Collection[Person]) -> Collection[Person]:
    """Returns those who have that name, or if nobody has, that number."""
    if not who:
        return everyone
    named = [person for person in everyone if plain_name(person.name) == plain_name(who)]
    return named or [person for person in everyone if str(person.number) == who]


def _is_kept_out(number: int) -> bool:
    """Takes a different place in each run of five, so as not to fall in step with the seats."""
    return (number + number // KEPT_OUT) % KEPT_OUT == 1
