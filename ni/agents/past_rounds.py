"""The past rounds of a plain-Python bot, which are stored as arrays and given to it as tuples."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from ni.game import notation
from ni.game.engine import Observation
from ni.game.notation import Move
from ni.game.rules import Rules

CACHED_GAMES = 8192  # The number of decoded games to cache. Each takes about 4 kB.
MAX_RECURSION = 64  # The most rounds to decode recursively, as Python limits recursion.
NO_BIDDER_BYTE = 255  # -1 as a byte


class PastRound(NamedTuple):
    """A finished round, as a plain-Python bot sees it in its `Turn`.

    Players are numbered by their seats in the current game, even if the round is from an earlier
    game.

    Attributes:
        dice: Each seat's number of dice.
        moves: The (seat, `Move`) pairs, in order. The last is the call.
        hands: The faces of each seat's dice, or None if the hands were not revealed.
        palifico: Whether it was a palifico round.
    """

    dice: tuple[int, ...]
    moves: tuple[tuple[int, Move], ...]
    hands: tuple[tuple[int, ...], ...] | None
    palifico: bool


class _Rows(NamedTuple):
    """The arrays of R rounds. Seats are relative to the observer, who is seat 0."""

    game: Array
    dice: Array  # [R, P]
    bidders: Array  # [R, B] -1 for a bid that was not made
    caller: Array
    call: Array
    hands: Array  # [R, P, F] all 0 unless they were shown
    palifico: Array


class RoundBuffer(NamedTuple):
    """A ring buffer of R rows: the latest R - 1 finished rounds, and the round in progress.

    Attributes:
        rows: Round n is in row n % R.
        ended: [] The number of rounds that have ended.
        game: [] The number of this game.
    """

    rows: _Rows
    ended: Array
    game: Array

    @classmethod
    def empty(cls, rules: Rules, rounds: int) -> Self:
        def zeros(*shape: int, dtype: str = "i1") -> Array:
            return jnp.zeros((rounds + 1, *shape), dtype)

        rows = _Rows(
            game=zeros(dtype="i4"),
            dice=zeros(rules.players),
            bidders=zeros(rules.num_bids),
            caller=zeros(),
            call=zeros(dtype="i4"),
            hands=zeros(rules.players, rules.faces),
            palifico=zeros(dtype="?"),
        )
        return cls(rows, jnp.int32(0), jnp.int32(0))

    def after_move(self, rules: Rules, observation: Observation, action: Array) -> Self:
        """Writes the current row as if `action` ended the round, and advances if it is a call."""

        def relative(seat: Array) -> Array:
            return jnp.where(seat < 0, -1, (seat - observation.seat) % rules.players)

        row = _Rows(
            game=self.game,
            dice=jnp.roll(observation.dice, -observation.seat),
            bidders=relative(observation.bidders),
            caller=relative(observation.current_player),
            call=action,
            hands=jnp.int32(0),
            palifico=observation.palifico,
        )
        index = self.ended % len(self.rows.game)
        rows = jax.tree.map(
            lambda x, new: x.at[index].set(jnp.asarray(new, x.dtype)), self.rows, row
        )
        return self._replace(rows=rows, ended=self.ended + (action >= rules.num_bids))

    def after_showdown(self, observation: Observation, hands: Array) -> Self:
        index, shown = (self.ended - 1) % len(self.rows.game), jnp.roll(hands, -observation.seat, 0)
        return self._replace(
            rows=self.rows._replace(hands=self.rows.hands.at[index].set(jnp.int8(shown)))
        )


def max_rounds(rules: Rules) -> int:
    """Returns the number of rounds to make room for in one game.

    A round removes at least one die. But calza can give one back, so those rules get extra room.
    """
    return 1 if rules.one_round else sum(rules.dice) * (4 if rules.exact == "calza" else 1)


class RoundDecoder:
    """Decodes `RoundBuffer`s of NumPy arrays into `PastRound`s.

    A bot is given the same rounds on every turn, so decoded games are cached, keyed by their bytes.
    """

    def __init__(self, rules: Rules):
        self.players, self.faces, self.moves = rules.players, rules.faces, notation.all_moves(rules)
        self.width = rules.players * (1 + rules.faces) + 3 + rules.num_bids
        self.liar = rules.liar_action
        self._cached_rounds = functools.lru_cache(CACHED_GAMES)(self._rounds)

    def of_games(
        self, buffers: RoundBuffer, rows: np.ndarray, seats: list[int]
    ) -> list[tuple[PastRound, ...]]:
        """Returns the finished rounds of the current game, for the `rows` of `buffers` [G]."""
        size, ended = buffers.rows.game.shape[1], buffers.ended[rows]
        # Games are numbered in order, so the rounds of the latest come last.
        is_current = buffers.rows.game[rows] == buffers.game[rows, None]
        age = (ended[:, None] - 1 - np.arange(size)) % size
        counts = np.sum(is_current & (age < np.minimum(ended, size - 1)[:, None]), 1)
        index = (ended - counts)[:, None] + np.arange(counts.max())
        table = self._as_bytes(pytrees.rows(buffers.rows, (rows[:, None], index % size)))
        games = zip(table, counts.tolist(), seats, strict=True)
        return [self._cached_rounds(seat, game[:count].tobytes()) for game, count, seat in games]

    def of_rows(self, rows: _Rows, seat: int) -> tuple[PastRound, ...]:
        return self._cached_rounds(seat, self._as_bytes(rows).tobytes())

    def _as_bytes(self, rows: _Rows) -> np.ndarray:
        ending = np.stack([rows.caller, rows.call - self.liar, rows.palifico], -1)
        hands = rows.hands.reshape(*rows.caller.shape, self.players * self.faces)
        parts = ending, rows.dice, hands, rows.bidders
        return np.concatenate(parts, -1, dtype=np.int8, casting="unsafe")

    def _rounds(self, seat: int, game: bytes) -> tuple[PastRound, ...]:
        if len(game) > MAX_RECURSION * self.width:  # Only calza makes a game so long.
            half = len(game) // self.width // 2 * self.width
            return self._cached_rounds(seat, game[:half]) + self._cached_rounds(seat, game[half:])
        if not game:
            return ()
        earlier = self._cached_rounds(seat, game[: -self.width])
        return *earlier, self._round(seat, game[-self.width :])

    def _round(self, seat: int, row: bytes) -> PastRound:
        players, faces = self.players, self.faces
        (caller, call, palifico), dice = row[:3], row[3 : 3 + players]
        hands, bidders = row[3 + players :][: players * faces], row[3 + players * (1 + faces) :]
        actions = [(offset, bid) for bid, offset in enumerate(bidders) if offset != NO_BIDDER_BYTE]
        actions.append((caller, self.liar + call))
        offsets = [(other - seat) % players for other in range(players)]
        hand_faces = (faces_in(hands[offset * faces :][:faces]) for offset in offsets)
        return PastRound(
            dice=tuple(dice[offset] for offset in offsets),
            moves=tuple(
                ((seat + offset) % players, self.moves[action]) for offset, action in actions
            ),
            hands=tuple(hand_faces) if any(hands) else None,
            palifico=bool(palifico),
        )


cached_decoder = functools.lru_cache(2)(RoundDecoder)
faces_in = functools.lru_cache(2**14)(notation.to_faces)  # It takes a hand's counts as bytes.


@dataclasses.dataclass(frozen=True, eq=False)
class PastGames(Sequence[tuple[PastRound, ...]]):
    """The earlier games in one `row` of `logs`, a batch [G] of buffers. It decodes on demand."""

    reader: RoundDecoder
    seat: int
    logs: RoundBuffer
    row: int

    def __len__(self) -> int:
        return len(self._numbers())

    def __getitem__(self, index: Any) -> Any:
        numbers = self._numbers()[index]
        return (
            tuple(map(self._game, numbers)) if isinstance(numbers, range) else self._game(numbers)
        )

    def _game(self, number: int) -> tuple[PastRound, ...]:
        stored = self._stored_rows()
        of_game = stored[self.logs.rows.game[self.row, stored] == number]
        return self.reader.of_rows(pytrees.rows(self.logs.rows, (self.row, of_game)), self.seat)

    def _stored_rows(self) -> np.ndarray:
        size, ended = self.logs.rows.game.shape[1], int(self.logs.ended[self.row])
        return np.arange(max(ended - size + 1, 0), ended) % size

    def _numbers(self) -> range:
        """Returns the game numbers. It omits a full buffer's oldest game, which may be partial."""
        stored, games = self._stored_rows(), self.logs.rows.game[self.row]
        first = int(games[stored[0]]) + 1 if len(stored) < self.logs.ended[self.row] else 0
        return range(first, int(self.logs.game[self.row]))
