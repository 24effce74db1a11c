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
# One game in this many is held out. If there are fewer games than this, rounds are held out in the
# same proportion.
HOLD_OUT_EVERY = 5
MAX_EVAL_GAMES = 1500  # The maximum number of games in a sample for evaluation.


class Split:
    """The training rounds and the held-out rounds of a fit, in the forms that each model needs.

    A subject is one player in one game. Its number is MAX_PLAYERS · game + seat.
    """

    def __init__(self, games: list[LoggedGame], who: str, skipped: str | None = None):
        self.games = games
        # The keys say whether the rounds are held out. Each round comes with its game's number.
        self._rounds: dict[bool, list[tuple[int, Round]]] = {False: [], True: []}
        everyone = dict.fromkeys(person for game in games for person in game.players)
        chosen = {person for person in _matching_people(who, everyone) if person.name != skipped}
        num_rounds = 0
        for number, game in enumerate(games):
            is_chosen = [person in chosen for person in game.players]
            for game_round in game.rounds:
                subjects = [
                    MAX_PLAYERS * number + seat if seat >= 0 and is_chosen[seat] else -1
                    for seat in game_round.subjects
                ]
                if any(subjects[seat] >= 0 for seat, _ in game_round.moves):
                    held_out = _is_held_out(number if len(games) >= HOLD_OUT_EVERY else num_rounds)
                    self._rounds[held_out].append((number, game_round._replace(subjects=subjects)))
                    num_rounds += 1
        if not num_rounds and who:
            names = dict.fromkeys(person.name or str(person.number) for person in everyone)
            raise InputError(
                f"--who={who} made no move with a known hand; the players are {', '.join(names)}"
            )
        if not all(self._rounds.values()):
            raise InputError(
                f"the games have only {terminal.pluralise(num_rounds, 'usable round')}, which is "
                "too few to split into a training set and a held-out set; give more games"
            )

    @property
    def games_used(self) -> int:
        """The number of games in which a subject moves."""
        return len({number for rounds in self._rounds.values() for number, _ in rounds})

    @property
    def moves(self) -> int:
        """The number of moves in the training set."""
        return sum(
            game_round.subjects[seat] >= 0
            for _, game_round in self._rounds[False]
            for seat, _ in game_round.moves
        )

    @functools.cached_property
    def train_subjects(self) -> likelihood.SubjectDataset:
        return likelihood.SubjectDataset(*self._replayed(self._rounds[False], move_data.examples))

    def chances(
        self, principles: tuple[Principle, ...], model: Model | None = None, held_out: bool = True
    ) -> tuple[np.ndarray, move_data.Predictions]:
        """Returns each move's subject, and the probabilities that `principles` give to the move.

        The moves come from evenly spaced games of the held-out set, or of the training set if
        `held_out` is false.
        """
        replay = functools.partial(move_data.chances, principles=principles, model=model)
        return self._replayed(self._sample(held_out), replay)

    @functools.cached_property
    def examples(self) -> cloning.NetworkExample:
        """The training moves, as examples for a policy network."""
        return self._replayed(self._rounds[False], cloning.examples)[1]

    def held_out_examples(self) -> cloning.NetworkExample:
        """Returns the held-out moves that `chances` uses, as examples for a policy network."""
        return self._replayed(self._sample(True), cloning.examples)[1]

    def _sample(self, held_out: bool) -> list[tuple[int, Round]]:
        numbers = sorted({number for number, _ in self._rounds[held_out]})
        chosen = set(numbers[:: -(-len(numbers) // MAX_EVAL_GAMES)])
        return [pair for pair in self._rounds[held_out] if pair[0] in chosen]

    def log_likelihoods(self, principles: tuple[Principle, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Returns a sample of the training subjects, and their log-likelihoods [subjects, K]."""
        subjects, predictions = self.chances(principles, held_out=False)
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
        finished = [
            game
            for game in self.games
            if game.winner is not None and not game.rules.one_round and game.rules.drops == "loser"
        ]
        cases = [
            (game_round.hands.sum(1), game.winner)
            for game in finished
            for game_round in game.rounds
            if game_round.hands[game.winner].any()
        ]
        dice = np.zeros((len(cases), MAX_PLAYERS), np.int32)
        for row, (counts, _) in zip(dice, cases, strict=True):
            row[: len(counts)] = counts
        return likelihood.fit_powers(dice, np.array([winner for _, winner in cases], np.int32))

    def _replayed(self, rounds: list[tuple[int, Round]], replay: Callable[..., T]) -> T:
        by_rules: dict[Rules, list[Round]] = {}
        for number, game_round in rounds:
            by_rules.setdefault(self.games[number].rules, []).append(game_round)
        with terminal.progress_bar("reading the games", None):
            return pytrees.concatenate([replay(*pair) for pair in by_rules.items()])


def _matching_people(who: str, everyone: Collection[LoggedPlayer]) -> Collection[LoggedPlayer]:
    """Returns the people named `who`. If nobody has that name, it is read as a player's number."""
    if not who:
        return everyone
    named = [person for person in everyone if normalised_name(person.name) == normalised_name(who)]
    return named or [person for person in everyone if str(person.number) == who]


def _is_held_out(number: int) -> bool:
    """Holds out one number in five, at an offset that shifts so that it favours no seating."""
    return (number + number // HOLD_OUT_EVERY) % HOLD_OUT_EVERY == 1
