"""What everyone at a table knows, kept on the host by the engine's own rules.

It serves whoever follows a game that is played elsewhere: a `Seat`, the adviser, or the reader of a
log. It compiles nothing. Seats count from 0 and faces from 1.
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

Hand = tuple[int, ...]  # its faces

# Asking the engine is slow beside the rest of reading a log, so a move that it has allowed is kept.
MOST_REMEMBERED = 100_000
_allowed: dict[Hashable, Move] = {}


@dataclasses.dataclass(frozen=True)
class PublicTable:
    """A game between two moves. Each move gives a new table.

    Attributes:
        rules: The rules.
        dice: Each seat's, and 0 for a player who is out.
        had_one_die: Who has been down to one die, in this round or before.
        opener: Who opens this round, or None before the first.
        palifico: Whether it is a palifico round.
        moves: Its moves so far, each with its player.
        winner: Who has won the game, if anyone has.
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
    def joined(
        cls, rules: Rules, dice: Sequence[int], opener: int, palifico: bool | None = None
    ) -> Self:
        """Starts a round of a game that may be well under way.

        Of the players with one die, only the opener is taken to have just come down to it.
        """
        had_one_die = tuple(
            first == 1 or (now == 1 and seat != opener)
            for seat, (first, now) in enumerate(zip(rules.dice, dice, strict=True))
        )
        return cls(rules, tuple(dice), had_one_die).new_round(dice, opener, palifico)

    def new_round(self, dice: Sequence[int], opener: int, palifico: bool | None = None) -> Self:
        """Starts the next round. The rounds before decide on `palifico`, unless it is given."""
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
        """The seat whose turn it is, or None if no round is being bid."""
        if self.is_called or self.winner is not None:
            return None
        if not self.moves:
            return self.opener
        return _next_in(self.dice, self.moves[-1][0] + 1)

    @property
    def wilds_off(self) -> bool:
        """Whether the wild face counts for itself alone."""
        if not self.rules.bids_end_wilds:
            return self.palifico
        return bool(engine.wilds_off(self.rules, self.observation(0)))

    def may_interrupt(self, player: int, move: str) -> bool:
        """Returns whether `player` may make `move` when it is another's turn."""
        calza = self.rules.exact == "calza" and notation.parse_move(move, self.rules) == "spot-on"
        is_bidder = bool(self.moves) and player == self.moves[-1][0]
        return calza and self.dice[player] > 0 and not is_bidder

    def after(self, player: int, move: str) -> Self:
        """Returns the table after a move, or raises an InputError that says why it is illegal."""
        if player != self.to_move and not self.may_interrupt(player, move):
            raise InputError(f"it is seat {self.to_move}'s turn, not seat {player}'s")
        case = self._bearing_on_moves(player), str(move)
        if (made := _allowed.get(case)) is None:
            action = notation.legal_action(move, self.rules, self.observation(player, mover=player))
            if len(_allowed) >= MOST_REMEMBERED:
                _allowed.clear()
            made = _allowed[case] = notation.to_move(action, self.rules)
        return dataclasses.replace(self, moves=(*self.moves, (player, made)))

    def _bearing_on_moves(self, player: int) -> Hashable:
        """Returns all that decides which moves `player` may make."""
        rules, standing = self.rules, self.moves[-1][1] if self.moves else None
        own_dice_matter = self.palifico or rules.effective.calza_after_loss
        own = (player, self.dice[player]) if own_dice_matter else None
        return rules, sum(self.dice), own, self.palifico, self.wilds_off, standing

    def with_moves(self, moves: Iterable[tuple[int, str]]) -> Self:
        """Returns the same round with other moves, in standard form, which it takes on trust."""
        made = tuple((player, Move(move)) for player, move in moves)
        return dataclasses.replace(self, moves=made)

    def count(self, hands: Iterable[Hand]) -> int:
        """Returns how many dice of the `hands` count toward the bid that was called."""
        shown = notation.to_counts((face for hand in hands for face in hand), self.rules)
        bid = self.moves[-2][1]
        assert bid.face is not None
        return int(engine.matches(self.rules, shown, self.wilds_off)[bid.face - 1])

    def is_right(self, hands: Iterable[Hand]) -> bool:
        """Judges the call, given everyone's hands."""
        return self.is_right_at(self.count(hands))

    def is_right_at(self, count: int) -> bool:
        """Judges the call, given how many dice count toward the bid."""
        (_, bid), (_, call) = self.moves[-2:]
        return bool(calls.is_right(call != "liar", count, bid.quantity, np))

    def settled(self, right: bool) -> Self:
        """Returns the table that the call leaves: the next round, or else the game's `winner`."""
        (bidder, _), (caller, move) = self.moves[-2:]
        call = calls.Call(caller, bidder, np.bool_(move != "liar"), np.bool_(right))
        dice = list(map(int, calls.settle(self.rules, self.dice, call, np)))
        opener = int(calls.next_opener(self.rules, dice, self.opener, call, np))
        winner = int(calls.winner(self.rules, dice, opener, call, np))
        after = self.new_round(dice, opener)
        return after if winner < 0 else dataclasses.replace(after, winner=winner)

    def observation(self, seat: int, hand: Hand = (), mover: int | None = None) -> Observation:
        """Returns what `seat` sees of the bids, as NumPy arrays. A call is not part of that.

        The player to move is the one after the last bidder, unless another `mover` interrupts.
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
        seen = Observation(**fields)
        return seen._replace(legal_action_mask=engine.legal_actions(self.rules, seen))


@functools.lru_cache(MOST_REMEMBERED)
def _next_in(dice: tuple[int, ...], seat: int) -> int:
    return int(calls.next_in(dice, seat, np))
