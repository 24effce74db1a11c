"""Wraps the books of a round or a whole game as a `Strategy`, and loads any saved strategy."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from bluffbox_common import formats, storage
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.pytrees import static
from ni.equilibrium.full_tree import strategy as full
from ni.equilibrium.full_tree import tree
from ni.equilibrium.full_tree.strategy import Strategy
from ni.equilibrium.sparse_tree import book as books
from ni.equilibrium.sparse_tree import rounds
from ni.equilibrium.sparse_tree.book import TOTAL_PARTS, Book, Books
from ni.equilibrium.sparse_tree.duel import HERO, MAX_DICE, Duel, legal_raises, turns_wilds_off
from ni.equilibrium.sparse_tree.rounds import Guarantees, RoundKey
from ni.game.engine import NO_BID
from ni.game.rules import Rules

MAX_BYTES = 2**31 - 1  # the limit on a file's probabilities, once they are decompressed


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SparseStrategy(Strategy):
    """A strategy that lists a small set of histories, and calls liar after all others.

    Its payoffs are for the whole game of `rules`, which the player with `rules.dice[0]` dice opens.
    That game is a single round if the rules have `one_round`. `probabilities` describes the first
    round.

    Attributes:
        books: The two seats' stored strategies for each round, keyed by the round's dice.
        sure: The payoff that each seat is guaranteed from each round onward.
    """

    policies: tuple[tree.Moves, ...] = dataclasses.field(default=(), init=False, repr=False)
    books: Mapping[RoundKey, Books] = static()
    sure: Mapping[RoundKey, Guarantees] = static()

    @classmethod
    def certified(cls, rules: Rules, round_books: Mapping[RoundKey, Books]) -> Self:
        return cls(rules, books=round_books, sure=rounds.certify(rules, round_books))

    @functools.cached_property
    def value(self) -> float:
        """The midpoint of the lower and upper bounds on the opener's payoff."""
        return (self.best_responses[0] - self.best_responses[1]) / 2

    @functools.cached_property
    def best_responses(self) -> tuple[float, float]:
        opening, second = self.sure[self._first]
        return -second, -opening

    @property
    def guarantee(self) -> float:
        """The expected win rate that is guaranteed, if the players take turns to open."""
        as_second = self.sure.get(rounds.first_round(self.rules, 1), self.sure[self._first])[1]
        return 0.5 + (self.sure[self._first][0] + as_second) / 4

    def key_of(self, key: RoundKey) -> RoundKey | None:
        """Returns the key in `books` for the round `key` of any game, or None if it is missing."""
        others = [key[:2]] if key[2:] else [(*key, 0), (*key, 1)]
        return next((candidate for candidate in (key, *others) if candidate in self.books), None)

    def is_certified_for(self, rules: Rules) -> bool:
        """Returns whether `sure` holds for two players who remain in a game of these `rules`."""
        game = rounds.heads_up(rules)
        if rules.exact == "calza":  # It returns dice only up to a player's starting number.
            return game == self.rules and (rules.players == 2 or len(set(rules.dice)) == 1)
        return dataclasses.replace(game, dice=self.rules.dice) == self.rules

    def write(self, file: BinaryIO) -> None:
        listed = [
            {
                "dice": dice,
                "sure": self.sure[dice],
                "sizes": [(len(book.parent), len(book.action)) for book in pair],
            }
            for dice, pair in self.books.items()
        ]
        header = {"rules": dataclasses.asdict(self.rules), "rounds": listed}
        storage.write_compressed(file, formats.STRATEGY, header, self._arrays())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SparseStrategy) or self.rules != other.rules:
            return False
        mine, theirs = self._arrays(), other._arrays()
        return self is other or (
            mine.keys() == theirs.keys() and all(np.array_equal(mine[k], theirs[k]) for k in mine)
        )

    def __hash__(self) -> int:
        return hash(self.rules)

    def __repr__(self) -> str:
        return f"SparseStrategy(rules={self.rules})"

    @property
    def _first(self) -> RoundKey:
        return rounds.first_round(self.rules)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            _name(dice, seat, field): array
            for dice, pair in self.books.items()
            for seat, book in enumerate(pair)
            for field, array in book._asdict().items()
        }

    def _chances(self, hand: int, history: Sequence[int]) -> dict[int, float]:
        rules, seat = self.rules, len(history) % 2
        duel, book = (
            rounds.single_round_duel(rules, self._first, seat),
            self.books[self._first][seat],
        )
        wilds_off = int(bool(history) and turns_wilds_off(rules)[history[0]])
        legal = legal_raises(duel.rules)[wilds_off, history[-1] if history else NO_BID]
        chances = dict.fromkeys(np.flatnonzero(legal).tolist(), 0.0)
        moves = book.moves_after(seat, history)
        listed = book.parts[moves, hand] / TOTAL_PARTS
        if history:
            chances[rules.liar_action] = (
                TOTAL_PARTS - int(book.parts[moves, hand].sum())
            ) / TOTAL_PARTS
            if duel.may_call_exact(HERO):
                chances[rules.exact_action] = 0.0
        return chances | dict(zip(book.action[moves].tolist(), listed.tolist(), strict=True))


def load_strategy(path: str | os.PathLike[str]) -> Strategy:
    """Loads the strategy of a `dice_solve` run, given the run's folder or its `strategy.npz`."""
    path = Path(path).expanduser()
    path = path / formats.STRATEGY.file if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"there is no strategy at {path}; dice_solve writes one")
    archive = storage.Archive(path, formats.STRATEGY)
    return read(archive) if "rounds" in archive.header else full.read(archive)


def read(archive: storage.Archive) -> SparseStrategy:
    round_books: dict[RoundKey, Books] = {}
    guarantees: dict[RoundKey, Guarantees] = {}
    with archive.reading():
        rules, bytes_left = Rules(**archive.header["rules"]), MAX_BYTES
        max_dice = min(max(rules.dice), MAX_DICE)
        for entry in archive.header["rounds"]:
            first, second, *rest = entry["dice"]
            counts = (
                whole_number("dice", first, 1, max_dice),
                whole_number("dice", second, 1, max_dice),
            )
            dice, pair = rounds.round_key(rules, *counts, int(rest == [1])), []
            for seat, sizes in enumerate(entry["sizes"]):
                duel = rounds.single_round_duel(rules, dice, seat)
                pair.append(_read_book(archive, dice, duel, sizes, bytes_left))
                bytes_left -= pair[-1].parts.size
            opener, other = pair
            opening, replying = map(float, entry["sure"])
            round_books[dice], guarantees[dice] = (opener, other), (opening, replying)
        if not round_books or rules.players != 2:
            raise InputError("it has no round between two players")
    return SparseStrategy(rules, books=round_books, sure=guarantees)


def _read_book(
    archive: storage.Archive, key: RoundKey, duel: Duel, sizes: Sequence[int], bytes_left: int
) -> Book:
    hands = len(duel.hands(HERO)[1])
    decisions, moves = (
        whole_number("a number of decisions or moves", n, 0, bytes_left // max(hands, 16))
        for n in sizes
    )
    layout = {
        "parent": ((decisions,), np.int32),
        "faced": ((decisions,), np.int32),
        "decision": ((moves,), np.int32),
        "action": ((moves,), np.int32),
        "parts": ((moves, hands), np.uint8),
        "low": ((duel.rules.num_bids,), np.bool_),
    }
    book = Book(*(archive.array(_name(key, duel.seat, f), *layout[f]) for f in Book._fields))
    books.check(duel, book)
    return book


def _name(key: RoundKey, seat: int, field: str) -> str:
    return f"{'v'.join(map(str, key))}.{seat}.{field}"
