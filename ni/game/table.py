"""The public state of a game, tracked on the host with the engine's own rules.

It is for code that follows a game played elsewhere: a `Seat`, the adviser, or a log reader. It
compiles nothing. Seats count from 0 and faces from 1.
"""

import dataclasses
import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from bluffbox_common.errors import InputError
from ni.game import calls, engine, notation
from ni.game.engine import NO_BID, Observation
from ni.game.notation import Move
from ni.game.rules import Rules

Hand = tuple[int, ...]  # the face of each die

# The engine's legality check is slow compared with the rest of reading a log, so cache legal moves.
CACHE_SIZE = 100_000
_legal_move_cache: dict[Hashable, Move] = {}


@dataclasses.dataclass(frozen=True)
class PublicTable:
    """The public state of a game between two moves. It is immutable: a move returns a new table.

    Attributes:
        rules: The rules.
        dice: Each seat's number of dice. It is 0 for a player who is out.
        had_one_die: Whether each player has had exactly one die, in this round or before.
        opener: The seat that bids first in this round, or None before the first round.
        palifico: Whether this is a palifico round.
        moves: The (seat, move) pairs of this round so far.
        winner: The seat that has won the game, or None.
    """

    rules: Rules
    dice: tuple[int, ...]
    had_one_die: tuple[bool, ...]
    opener: int | None = None
    palifico: bool = False
    moves: tuple[tuple[int, Move], ...] = ()
    winner: int | None = None

    @classmethod
    def before_game(cls, rules: Rules, dice: Sequence[int] | None = None) -> Self:
        """Returns the table before any round, by default with everyone's starting dice."""
        return cls(rules, tuple(dice or rules.dice), tuple(count == 1 for count in rules.dice))

    @classmethod
    def from_mid_game(
        cls, rules: Rules, dice: Sequence[int], opener: int, palifico: bool | None = None
    ) -> Self:
        """Returns the table at the start of a round, in a game whose earlier rounds are unknown.

        For the palifico rule, it assumes that an opener with one die has just dropped to one die,
        and that any other player with one die dropped earlier.
        """
        had_one_die = tuple(
            at_start == 1 or (now == 1 and seat != opener)
            for seat, (at_start, now) in enumerate(zip(rules.dice, dice, strict=True))
        )
        return cls(rules, tuple(dice), had_one_die).new_round(dice, opener, palifico)

    def new_round(self, dice: Sequence[int], opener: int, palifico: bool | None = None) -> Self:
        """Returns the next round's table. By default, `palifico` follows from earlier rounds."""
        counts = np.array(dice)
        if palifico is None:
            palifico = calls.starts_palifico(self.rules, dice, self.had_one_die)
        had_one_die = np.array(self.had_one_die) | (counts == 1)
        return type(self)(
            self.rules, tuple(counts.tolist()), tuple(had_one_die.tolist()), opener, bool(palifico)
        )

    @property
    def is_called(self) -> bool:
        return bool(self.moves) and self.moves[-1][1].quantity is None

    @functools.cached_property
    def to_move(self) -> int | None:
        """The seat whose turn it is, or None if no bidding is in progress."""
        if self.is_called or self.winner is not None:
            return None
        if not self.moves:
            return self.opener
        return _next_in(self.dice, self.moves[-1][0] + 1)

    @property
    def wilds_off(self) -> bool:
        """Whether the wilds are off, so that the wild face counts only as itself."""
        if not self.rules.bids_end_wilds:
            return self.palifico
        return bool(engine.wilds_off(self.rules, self.observation(0)))

    def may_interrupt(self, player: int, move: str) -> bool:
        """Returns whether `player` may make `move` out of turn."""
        calza = self.rules.exact == "calza" and notation.parse_move(move, self.rules) == "spot-on"
        is_bidder = bool(self.moves) and player == self.moves[-1][0]
        return calza and self.dice[player] > 0 and not is_bidder

    def after(self, player: int, move: str) -> Self:
        """Returns the table after a move, or raises an InputError that says why it is illegal."""
        if player != self.to_move and not self.may_interrupt(player, move):
            raise InputError(f"it is seat {self.to_move}'s turn, not seat {player}'s")
        cache_key = self._legality_key(player), str(move)
        if (parsed := _legal_move_cache.get(cache_key)) is None:
            action = notation.parse_legal_action(
                move, self.rules, self.observation(player, mover=player)
            )
            if len(_legal_move_cache) >= CACHE_SIZE:
                _legal_move_cache.clear()
            parsed = _legal_move_cache[cache_key] = notation.to_move(action, self.rules)
        return dataclasses.replace(self, moves=(*self.moves, (player, parsed)))

    def _legality_key(self, player: int) -> Hashable:
        """Returns a cache key with everything that decides which moves `player` may make."""
        rules, standing = self.rules, self.moves[-1][1] if self.moves else None
        own_dice_matter = self.palifico or rules.effective.calza_after_loss
        own_dice = (player, self.dice[player]) if own_dice_matter else None
        return rules, sum(self.dice), own_dice, self.palifico, self.wilds_off, standing

    def with_moves(self, moves: Iterable[tuple[int, str]]) -> Self:
        """Returns this round with other moves, in standard form (`3x4`). They are not checked."""
        parsed = tuple((player, Move(move)) for player, move in moves)
        return dataclasses.replace(self, moves=parsed)

    def count(self, hands: Iterable[Hand]) -> int:
        """Returns how many dice of the `hands` count toward the bid that was called."""
        counts = notation.to_counts((face for hand in hands for face in hand), self.rules)
        bid = self.moves[-2][1]
        assert bid.face is not None
        return int(engine.matching_dice(self.rules, counts, self.wilds_off)[bid.face - 1])

    def is_right(self, hands: Iterable[Hand]) -> bool:
        """Returns whether the call was right, given everyone's hands."""
        return self.is_right_for_count(self.count(hands))

    def is_right_for_count(self, count: int) -> bool:
        """Returns whether the call was right, given how many dice count toward the bid."""
        (_, bid), (_, call) = self.moves[-2:]
        return bool(calls.is_right(call != "liar", count, bid.quantity, np))

    def after_call(self, right: bool) -> Self:
        """Returns the table after the call: the next round, or a finished game with a `winner`."""
        (bidder, _), (caller, move) = self.moves[-2:]
        call = calls.Call(caller, bidder, np.bool_(move != "liar"), np.bool_(right))
        dice = list(map(int, calls.settle(self.rules, self.dice, call, np)))
        opener = int(calls.next_opener(self.rules, dice, self.opener, call, np))
        winner = int(calls.winner(self.rules, dice, opener, call, np))
        after = self.new_round(dice, opener)
        return after if winner < 0 else dataclasses.replace(after, winner=winner)

    def observation(self, seat: int, hand: Hand = (), mover: int | None = None) -> Observation:
        """Returns the `Observation` of `seat` as NumPy arrays. It has the bids, but not the call.

        The player to move is the one after the last bidder, unless `mover` gives another seat.
        """
        bidding = self.with_moves(self.moves[:-1]) if self.is_called else self
        bidders, bid, bidder = np.full(self.rules.num_bids, -1, np.int8), NO_BID, -1
        for bidder, move in bidding.moves:
            bid = notation.action_of(move, self.rules)
            bidders[bid] = bidder
        fields: dict[str, Any] = {
            "seat": np.int32(seat),
            "hand": notation.to_counts(hand, self.rules),
            "current_player": np.int32((bidding.to_move or 0) if mover is None else mover),
            "legal_action_mask": None,
            "dice": np.array(self.dice, np.int32),
            "bid": np.int32(bid),
            "bidder": np.int32(bidder),
            "bidders": bidders,
            "palifico": np.bool_(self.palifico),
        }
        observation = Observation(**fields)
        return observation._replace(legal_action_mask=engine.legal_actions(self.rules, observation))


@functools.lru_cache(CACHE_SIZE)
def _next_in(dice: tuple[int, ...], seat: int) -> int:
    return int(calls.next_with_dice(dice, seat, np))
