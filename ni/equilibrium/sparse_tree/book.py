"""A book is one seat's stored strategy: its decision points, and move probabilities as bytes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bluffbox_common.errors import InputError
from ni.equilibrium.sparse_tree import growth
from ni.equilibrium.sparse_tree import tree as trees
from ni.equilibrium.sparse_tree.duel import HERO, VILLAIN, Duel, legal_raises, turns_wilds_off
from ni.equilibrium.sparse_tree.tree import FREE, LOW_OPENING, ROOT, SparseTree
from ni.game.engine import NO_BID

# Probabilities are multiples of 1 / TOTAL_PARTS. With 64 parts, rounding alone adds about 0.005 to
# the exploitability.
TOTAL_PARTS = 255
MIN_STORED_FREQUENCY = 6e-5  # A raise that is made less often than this is not stored.


class Book(NamedTuple):
    """The hero's strategy, as D decision points and M moves, for H hands and B possible bids.

    Decisions and moves are each sorted by their parent, and then by action. The call of liar is not
    listed. It has the remaining probability at a decision, and probability 1 after any history that
    has no decision.

    Attributes:
        parent: [D] The hero's move before each decision, or ROOT.
        faced: [D] The villain's bid after that move, LOW_OPENING, or NO_BID if the hero opens.
        decision: [M] The decision at which each move is made.
        action: [M] Each move's action.
        parts: [M, H] Each move's probability with each hand, in units of 1 / TOTAL_PARTS.
        low: [B] A mask of the opening bids that LOW_OPENING stands for.
    """

    parent: np.ndarray
    faced: np.ndarray
    decision: np.ndarray
    action: np.ndarray
    parts: np.ndarray
    low: np.ndarray

    def levels(self) -> Iterator[tuple[slice, slice]]:
        """Yields the decisions and the moves of the hero's first turn, its second, and so on."""
        decisions = moves = slice(0, 0)
        while decisions.stop < len(self.parent):
            stop = int(np.searchsorted(self.parent, moves.stop))
            if stop <= decisions.stop:
                raise InputError("a decision comes before the move that leads to it")
            decisions = slice(decisions.stop, stop)
            moves = slice(moves.stop, int(np.searchsorted(self.decision, stop)))
            yield decisions, moves

    def moves_after(self, seat: int, bids: Sequence[int]) -> np.ndarray:
        """Returns the hero's moves after `bids`. There are none if it has no decision there."""
        faced = [NO_BID, *bids] if seat == 0 else [*bids]
        if seat == 1 and self.low[faced[0]]:
            faced[0] = LOW_OPENING
        moves = np.array([ROOT])
        for turn, bid in enumerate(faced):
            if turn % 2:
                moves = moves[self.action[moves] == bid]
            else:
                decisions = np.flatnonzero(np.isin(self.parent, moves) & (self.faced == bid))
                moves = np.flatnonzero(np.isin(self.decision, decisions))
        return moves

    def wilds_off(self, duel: Duel) -> np.ndarray:
        """Returns whether the wilds are off after each move [M]."""
        wilds_off = np.zeros(len(self.action), bool)
        for level, (_, moves) in enumerate(self.levels()):
            decision = self.decision[moves]
            if level:
                wilds_off[moves] = wilds_off[self.parent[decision]]
            else:
                opening = self.action[moves] if duel.seat == 0 else self.faced[decision]
                wilds_off[moves] = np.isin(opening, np.flatnonzero(turns_wilds_off(duel.rules)))
        return wilds_off


Books = tuple[Book, Book]  # the opener's, and the other player's


def empty() -> Book:
    none = np.zeros(0, np.int32)
    return Book(none, none, none, none, np.zeros((0, 0), np.uint8), np.zeros(0, bool))


def from_average_strategy(duel: Duel, tree: SparseTree, low: np.ndarray, iterations: int) -> Book:
    """Returns the hero's average strategy, rounded, without the moves that it never reaches."""
    rules, prior = duel.rules, duel.hands(HERO)[1]
    (hero, _, averages), villain = tree[HERO], tree[VILLAIN].records
    is_frequent = averages.sum(1) >= MIN_STORED_FREQUENCY * growth.total_weight(iterations)
    usable = (hero["parent"] != FREE) & (is_frequent | (hero["action"] >= rules.num_bids))

    # The villain's moves that lead to this level's decisions, and the hands that reach each.
    entries = np.array([ROOT]) if duel.seat == 0 else _replies(villain, np.array([ROOT]))[1]
    parents, reached = np.full(len(entries), ROOT), np.ones((len(entries), len(prior)), bool)
    levels, num_decisions, num_moves = [], 0, 0
    while len(entries):  # Each iteration goes one decision deeper.
        entry, numbers = trees.children(hero, entries, usable)
        action = hero["action"][numbers]
        parts = _rounded(averages[numbers, : len(prior)], entry, action == rules.liar_action)
        parts *= reached[entry]
        kept = parts.any(1) & (action != rules.liar_action)
        entry, numbers, parts = entry[kept], numbers[kept], parts[kept]
        used, decision = np.unique(entry, return_inverse=True)
        faced = np.where(entries == ROOT, NO_BID, villain["action"][entries])
        levels.append((parents[used], faced[used], num_decisions + decision, action[kept], parts))
        move, entries = _replies(villain, numbers)
        parents, reached = num_moves + move, parts[move] > 0
        num_decisions, num_moves = num_decisions + len(used), num_moves + len(numbers)
    empty_level = *[np.zeros(0, int)] * 4, np.zeros((0, len(prior)), np.uint8)
    *indices, parts = (np.concatenate(column) for column in zip(empty_level, *levels, strict=True))
    return Book._make([*(column.astype(np.int32) for column in indices), parts, low])


def check(duel: Duel, book: Book) -> None:
    """Raises an InputError unless `book` is a legal strategy, which its certificate assumes."""
    rules, decisions, moves = duel.rules, len(book.parent), len(book.action)
    width = rules.num_actions - LOW_OPENING
    in_range = (
        np.all((book.parent >= ROOT) & (book.parent < moves))
        and np.all((book.faced >= LOW_OPENING) & (book.faced < rules.num_bids))
        and np.array_equal(np.unique(book.decision), np.arange(decisions))
        and np.all((book.action >= 0) & (book.action < rules.num_actions))
    )
    keys = (book.parent, book.faced), (book.decision, book.action)
    if not in_range or any(np.any(np.diff(width * np.int64(a) + b) <= 0) for a, b in keys):
        raise InputError("its moves are out of range or out of order")

    legal = np.pad(legal_raises(rules), ((0, 0), (0, 0), (0, 2)))
    legal[:, : rules.num_bids, rules.exact_action] = duel.may_call_exact(HERO)
    wilds_off, first = book.wilds_off(duel).astype(int), book.parent == ROOT
    highest_low = np.flatnonzero(book.low).max(initial=0)
    standing = np.where(book.faced == LOW_OPENING, highest_low, book.faced)
    before = book.action[book.parent[~first]]
    totals = np.zeros((decisions, book.parts.shape[1]), np.int32)
    if moves:
        starts = np.searchsorted(book.decision, np.arange(decisions))
        totals = np.add.reduceat(book.parts, starts, dtype=np.int32)
    cannot_call = book.faced < 0
    must_bid_after = [NO_BID] if duel.seat == 0 else [LOW_OPENING] if book.low.any() else []
    is_valid = (
        book.faced[cannot_call].tolist() == must_bid_after
        and np.all(first[cannot_call])
        and np.all(book.action[cannot_call[book.decision]] < rules.num_bids)
        and np.all(totals[cannot_call] == TOTAL_PARTS)
        and np.all(totals <= TOTAL_PARTS)
        and not np.any(book.low & (turns_wilds_off(rules) | ~legal[0, NO_BID, :-2]))
        and np.all(legal[wilds_off, standing[book.decision], book.action])
        and np.all(before < rules.num_bids)
        and np.all(legal[wilds_off[book.parent[~first]], before, book.faced[~first]])
    )
    openings = book.faced[first & ~cannot_call]
    if not is_valid or not np.all(
        legal[0, NO_BID, openings] & ~book.low[openings] & (duel.seat == 1)
    ):
        raise InputError("it has a move that the rules do not allow")


def _replies(villain: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the villain's raises after `moves` at which the hero has a choice."""
    return trees.children(villain, moves, villain["reply"] >= 0)


def _rounded(weights: np.ndarray, node: np.ndarray, is_liar: np.ndarray) -> np.ndarray:
    """Splits TOTAL_PARTS among each node's moves, in proportion to their `weights` [N, H].

    The cumulative sums are rounded, so the total stays exact. A hand with no weight on any move
    calls liar. If that call is not legal, the hand makes the first move.
    """
    if not len(node):
        return np.zeros(weights.shape, np.uint8)
    is_first = np.diff(node, prepend=-1) != 0
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    totals = np.add.reduceat(weights, starts)[group]
    can_call = np.logical_or.reduceat(is_liar, starts)[group]
    fallback = np.where(can_call, is_liar, is_first)[:, None]
    shares = np.divide(weights, totals, out=fallback + 0 * weights, where=totals > 0)
    running = np.cumsum(shares, 0, dtype=float)
    running -= (running - shares)[starts][group]
    after, before = np.round(TOTAL_PARTS * running), np.zeros_like(running)
    before[1:] = after[:-1]
    before[starts] = 0
    return (after - before).astype(np.uint8)
