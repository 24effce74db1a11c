"""Splits the games of `dice_fit` into a training set and a held-out set."""

import functools
from collections.abc import Callable, Collection
from typing import TypeVar

import numpy as np

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from experiments.output import terminal
from ni.fitting import cloning, likelihood, move_data
from ni.fitting.fitted import Model
from ni.fitting.rounds import Round
from ni.game.notation import normalised_name
from ni.game.rules import MAX_PLAYERS, Rules
from ni.naive.principles.written import Principle
from ni.play.logged import LoggedGame, LoggedPlayer

T = TypeVar("T")
HOLD_OUT_EVERY = (
    5  # One game in this many is held out. With fewer games, one round in this many is.
)
MAX_EVAL_GAMES = 1500  # The most games in a sample that is used for evaluation.


class Split:
    """The training rounds and the held-out rounds of a fit, in the forms that each model needs.

    A subject is one player in one game. Its number is MAX_PLAYERS · game + seat.
    """

    def __init__(self, games: list[LoggedGame], who: str, skipped: str | None = None):
        self.games = games
        self._rounds: dict[bool, list[tuple[int, Round]]] = {False: [], True: []}
        everyone = dict.fromkeys(person for game in games for person in game.players)
        chosen, counted = {one for one in _matching_people(who, everyone) if one.name != skipped}, 0
        for number, game in enumerate(games):
            wanted = [person in chosen for person in game.players]
            for one in game.rounds:
                subjects = [
                    MAX_PLAYERS * number + seat if seat >= 0 and wanted[seat] else -1
                    for seat in one.subjects
                ]
                if any(subjects[seat] >= 0 for seat, _ in one.moves):
                    out = _is_held_out(number if len(games) >= HOLD_OUT_EVERY else counted)
                    self._rounds[out].append((number, one._replace(subjects=subjects)))
                    counted += 1
        if not counted and who:
            known = dict.fromkeys(person.name or str(person.number) for person in everyone)
            raise InputError(
                f"--who={who} made no move with a known hand; the players are {', '.join(known)}"
            )
        if not all(self._rounds.values()):
            raise InputError(
                f"{counted} rounds are too few to split into a training set and a held-out set"
            )

    @property
    def games_used(self) -> int:
        """The number of games in which a subject moves."""
        return len({number for rounds in self._rounds.values() for number, _ in rounds})

    @property
    def moves(self) -> int:
        """The number of moves in the training set."""
        return sum(
            one.subjects[seat] >= 0 for _, one in self._rounds[False] for seat, _ in one.moves
        )

    @functools.cached_property
    def train_subjects(self) -> likelihood.SubjectDataset:
        return likelihood.SubjectDataset(*self._replayed(self._rounds[False], move_data.examples))

    def chances(
        self, principles: tuple[Principle, ...], model: Model | None = None, kept_out: bool = True
    ) -> tuple[np.ndarray, move_data.Predictions]:
        """Returns each move's subject, and the probabilities that `principles` give to the move.

        The moves come from evenly spaced games of the held-out set, or of the training set if
        `kept_out` is false.
        """
        replay = functools.partial(move_data.chances, principles=principles, model=model)
        return self._replayed(self._sample(kept_out), replay)

    @functools.cached_property
    def examples(self) -> cloning.NetworkExample:
        """The training moves, as examples for a policy network."""
        return self._replayed(self._rounds[False], cloning.examples)[1]

    def held_out_examples(self) -> cloning.NetworkExample:
        """Returns the held-out moves that `chances` uses, as examples for a policy network."""
        return self._replayed(self._sample(True), cloning.examples)[1]

    def _sample(self, kept_out: bool) -> list[tuple[int, Round]]:
        numbers = sorted({number for number, _ in self._rounds[kept_out]})
        chosen = set(numbers[:: -(-len(numbers) // MAX_EVAL_GAMES)])
        return [pair for pair in self._rounds[kept_out] if pair[0] in chosen]

    def log_likelihoods(self, principles: tuple[Principle, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Returns a sample of the training subjects, and their log-likelihoods [subjects, K]."""
        subjects, predictions = self.chances(principles, kept_out=False)
        names, index = np.unique(subjects, return_inverse=True)
        totals = np.zeros((len(names), len(principles)))
        np.add.at(totals, index, np.log(move_data.with_floor(predictions.made, predictions.legal)))
        return names, totals

    def of_last_player(self, subjects: np.ndarray) -> np.ndarray:
        """Returns a mask of the `subjects` that are the same person as the last subject."""
        players = [self.games[n // MAX_PLAYERS].players[n % MAX_PLAYERS] for n in subjects]
        return np.array([player == players[-1] for player in players])

    def fit_win_chance(self) -> np.ndarray:
        """Returns the parameters of `saved.win_chance`, fitted to the games that were finished."""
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
            return pytrees.concatenate([replay(*pair) for pair in by_rules.items()])


def _matching_people(who: str, everyone: Collection[LoggedPlayer]) -> Collection[LoggedPlayer]:
    """Returns the people named `who`. If nobody has that name, it is read as a player's number."""
    if not who:
        return everyone
    named = [person for person in everyone if normalised_name(person.name) == normalised_name(who)]
    return named or [person for person in everyone if str(person.number) == who]


def _is_held_out(number: int) -> bool:
    """Holds out one number in five. The offset shifts, so as not to follow the seat rotation."""
    return (number + number // HOLD_OUT_EVERY) % HOLD_OUT_EVERY == 1
