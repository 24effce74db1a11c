"""The rounds that a plain-Python bot has seen: kept as arrays, and shown to it as tuples."""

import dataclasses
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


class PastRound(NamedTuple):
    """A round that has ended. Each player has the seat that it has now, even in an earlier game.

    Attributes:
        dice: Each seat's number of dice.
        moves: The pairs of a seat and its `Move`, in order. The last is the call.
        hands: Each seat's faces, or None if no showdown was reported.
        palifico: Whether it was a palifico round.
    """

    dice: tuple[int, ...]
    moves: tuple[tuple[int, Move], ...]
    hands: tuple[tuple[int, ...], ...] | None
    palifico: bool


class _Rows(NamedTuple):
    """R rounds. A player is given by its place after the observer, whose own is 0."""

    game: Array
    dice: Array  # [R, P]
    bidders: Array  # [R, B] -1 for a bid that was not made
    caller: Array
    call: Array
    hands: Array  # [R, P, F] all 0 unless they were shown
    palifico: Array


class Log(NamedTuple):
    """The latest R - 1 rounds, in a ring. The other row is for the round under way.

    Attributes:
        rows: Round n is in row n % R.
        ended: [] The rounds that have ended.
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
        """Writes the round as if `action` ended it, and moves on if it does."""

        def place(seat: Array) -> Array:
            return jnp.where(seat < 0, -1, (seat - observation.seat) % rules.players)

        row = _Rows(
            game=self.game,
            dice=jnp.roll(observation.dice, -observation.seat),
            bidders=place(observation.bidders),
            caller=place(observation.current_player),
            call=action,
            hands=jnp.int32(0),
            palifico=observation.palifico,
        )
        at = self.ended % len(self.rows.game)
        rows = jax.tree.map(lambda x, new: x.at[at].set(jnp.asarray(new, x.dtype)), self.rows, row)
        return self._replace(rows=rows, ended=self.ended + (action >= rules.num_bids))

    def after_showdown(self, observation: Observation, hands: Array) -> Self:
        at, shown = (self.ended - 1) % len(self.rows.game), jnp.roll(hands, -observation.seat, 0)
        return self._replace(
            rows=self.rows._replace(hands=self.rows.hands.at[at].set(jnp.int8(shown)))
        )


@dataclasses.dataclass(frozen=True, eq=False)
class PastGames(Sequence[tuple[PastRound, ...]]):
    """The games in a log of NumPy arrays, up to the one under way. Each is read on demand."""

    rules: Rules
    seat: int
    log: Log

    def __len__(self) -> int:
        return len(self._numbers())

    def __getitem__(self, index: Any) -> Any:
        found = self._numbers()[index]
        return tuple(map(self.rounds, found)) if isinstance(found, range) else self.rounds(found)

    def rounds(self, game: int) -> tuple[PastRound, ...]:
        kept = self._kept()
        return tuple(map(self._round, kept[self.log.rows.game[kept] == game]))

    def _kept(self) -> np.ndarray:
        size, ended = len(self.log.rows.game), int(self.log.ended)
        return np.arange(max(ended - size + 1, 0), ended) % size

    def _numbers(self) -> range:
        """Once the ring is full, its oldest game may have lost rounds, and is left out."""
        kept = self._kept()
        first = int(self.log.rows.game[kept[0]]) + 1 if len(kept) < self.log.ended else 0
        return range(first, int(self.log.game))

    def _round(self, at: int) -> PastRound:
        rules, row = self.rules, pytrees.rows(self.log.rows, at)
        made: list[tuple[Any, Any]] = [
            (row.bidders[bid], bid) for bid in np.flatnonzero(row.bidders >= 0)
        ]
        moves = (
            ((self.seat + int(place)) % rules.players, notation.all_moves(rules)[int(action)])
            for place, action in [*made, (row.caller, row.call)]
        )
        seats = np.arange(rules.players) - self.seat
        hands = (
            tuple(map(notation.to_faces, row.hands[seats].tolist())) if row.hands.any() else None
        )
        return PastRound(tuple(row.dice[seats].tolist()), tuple(moves), hands, bool(row.palifico))
