"""Computes a book's guarantee: its exact payoff against the villain's best response, in float64.

A *level* of a book holds the decisions of one of the hero's turns. A forward pass over the levels
finds the hero's reach probabilities, and a backward pass finds the values. Every legal move of the
villain is considered. Nothing from the solver is used except the book. Shapes are as in `duel` and
`book`.
"""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ni.equilibrium.sparse_tree.book import TOTAL_PARTS, Book
from ni.equilibrium.sparse_tree.duel import (
    EXACT,
    HERO,
    LIAR,
    VILLAIN,
    Duel,
    legal_raises,
    turns_wilds_off,
)
from ni.equilibrium.sparse_tree.tree import LOW_OPENING, ROOT
from ni.game.engine import NO_BID
from ni.game.ladder import ladder


class Reach(NamedTuple):
    """The hero's reach probabilities, summed by its count of dice that match each face."""

    moves: np.ndarray  # [M, F, C] after each move
    liar: np.ndarray  # [D, F, C] after liar at each decision


def guarantee(duel: Duel, book: Book) -> float:
    """Returns the hero's lowest expected payoff over all strategies of the villain."""
    wilds_off = book.wilds_off(duel)
    levels = _values_by_level(duel, book, _reach(duel, book, wilds_off), wilds_off)
    ((_, values),) = collections.deque(levels, 1)  # The last is the hero's first turn.
    if duel.seat == 1:
        values = np.vstack([values, *_unanswered_openings(duel, book)])
    return float(values.min(0) @ duel.hands(VILLAIN)[1])


def action_values(
    duel: Duel, book: Book, history: Sequence[int]
) -> tuple[float, dict[int, np.ndarray]]:
    """Evaluates the villain's actions after a `history` of bids, with the villain to move.

    Returns:
        The probability that the hero makes its own bids in `history`, and a dict by action. The
        dict holds the hero's payoff [V] times that probability, if the villain takes the action
        and then plays a best response. It may include illegal actions.
    """
    rules, wilds_off, parent = duel.rules, book.wilds_off(duel), ROOT
    reach = _reach(duel, book, wilds_off)
    bids = np.arange(history[-1] + 1 if history else 0, rules.num_bids)
    if history:
        moves = book.moves_after(duel.seat, history[:-1])
        if not len(moves := moves[book.action[moves] == history[-1]]):
            return 0.0, {}
        parent, hero_reach, off = moves[0], reach.moves[moves], wilds_off[moves]
        call_values = {
            rules.liar_action + call: _call_payoffs(
                duel, VILLAIN, call, hero_reach, off, book.action[moves]
            )[0]
            for call in (LIAR, EXACT)
        }
        hero_reach, off = hero_reach.repeat(len(bids), 0), off.repeat(len(bids))
        chance = float(reach.moves[parent, 0].sum())
    else:
        off, call_values, chance = turns_wilds_off(rules), {}, 1.0
        hero_reach = duel.reach_by_count(np.tile(duel.hands(HERO)[1], (len(bids), 1)), off)
    bid_values = dict(
        zip(bids.tolist(), _call_payoffs(duel, HERO, LIAR, hero_reach, off, bids), strict=True)
    )
    for decisions, values in _values_by_level(duel, book, reach, wilds_off):
        for row in np.flatnonzero(book.parent[decisions] == parent):
            faced = int(book.faced[decisions][row])
            answered = np.flatnonzero(book.low).tolist() if faced == LOW_OPENING else [faced]
            bid_values |= dict.fromkeys(answered, values[row])
    return chance, bid_values | call_values


def _values_by_level(
    duel: Duel, book: Book, reach: Reach, wilds_off: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yields each level's decisions and values [D, V], deepest first, after an empty level."""
    rules = duel.rules
    deeper, values = slice(0, 0), np.zeros((0, len(duel.hands(VILLAIN)[1])))
    yield deeper, values
    for decisions, moves in reversed(list(book.levels())):
        action, decision, off = book.action[moves], book.decision[moves], wilds_off[moves]
        bid = np.where(action < rules.num_bids, action, book.faced[decision])
        parent, faced = book.parent[deeper] - moves.start, book.faced[deeper]
        unanswered = legal_raises(rules)[off.astype(int), bid]
        unanswered[parent, faced] = False

        move_values = _min_liar_payoffs(duel, reach.moves[moves], off, unanswered)
        np.minimum.at(move_values, parent, values)
        for call in (LIAR, EXACT) if duel.may_call_exact(VILLAIN) else (LIAR,):
            move_values = np.minimum(
                move_values, _call_payoffs(duel, VILLAIN, call, reach.moves[moves], off, bid)
            )
        is_exact = action == rules.exact_action
        move_values[is_exact] = _call_payoffs(
            duel, HERO, EXACT, reach.moves[moves][is_exact], off[is_exact], bid[is_exact]
        )

        starts = np.flatnonzero(np.diff(decision, prepend=-1))
        liar = _call_payoffs(
            duel, HERO, LIAR, reach.liar[decisions], off[starts], book.faced[decisions]
        )
        deeper, values = decisions, liar + np.add.reduceat(move_values, starts)
        yield deeper, values


def _reach(duel: Duel, book: Book, wilds_off: np.ndarray) -> Reach:
    shape = duel.rules.faces, duel.payoffs.shape[-1]
    reach = Reach(np.zeros((len(book.action), *shape)), np.zeros((len(book.parent), *shape)))
    after, first_move = duel.hands(HERO)[1][None], ROOT
    for decisions, moves in book.levels():
        before = after[book.parent[decisions] - first_move]
        decision, chances = book.decision[moves] - decisions.start, book.parts[moves] / TOTAL_PARTS
        starts = np.flatnonzero(np.diff(decision, prepend=-1))
        after, first_move = before[decision] * chances, moves.start
        reach.moves[moves] = duel.reach_by_count(after, wilds_off[moves])
        liar = before * (1 - np.add.reduceat(chances, starts))
        reach.liar[decisions] = duel.reach_by_count(liar, wilds_off[moves][starts])
    return reach


def _unanswered_openings(duel: Duel, book: Book) -> list[np.ndarray]:
    """Returns the hero's lowest payoffs [1, V] from calling the openings that the book lacks.

    There is one array for the openings that keep the wilds, and one for any that turn them off.
    """
    rules, answered = duel.rules, book.faced[(book.parent == ROOT) & (book.faced != LOW_OPENING)]
    openings = (
        legal_raises(rules)[0, NO_BID] & ~book.low & ~np.isin(np.arange(rules.num_bids), answered)
    )
    payoffs = []
    for off in np.unique(turns_wilds_off(rules))[:, None]:
        reach = duel.reach_by_count(duel.hands(HERO)[1][None], off)
        group = openings & (turns_wilds_off(rules) == off)
        payoffs.append(_min_liar_payoffs(duel, reach, off, group[None]))
    return payoffs


def _call_payoffs(
    duel: Duel, caller: int, call: int, reach: np.ndarray, wilds_off: np.ndarray, bid: np.ndarray
) -> np.ndarray:
    """Returns the hero's payoff [N, V] for a call on each `bid` [N], given `reach` [N, F, C]."""
    reach_by_count = reach[np.arange(len(bid)), ladder(duel.rules).face[bid]]
    return duel.call_payoffs(caller, call, reach_by_count, wilds_off, bid)


def _min_liar_payoffs(
    duel: Duel, reach: np.ndarray, wilds_off: np.ndarray, bids: np.ndarray
) -> np.ndarray:
    """Returns the hero's lowest payoff [N, V] from calling liar on any of the `bids` [N, B]."""
    matches = duel.matches[VILLAIN]
    min_payoffs = np.full((len(reach), matches.shape[-1]), np.inf)
    for face, on_face in enumerate(ladder(duel.rules).action.T):
        by_quantity = np.tensordot(reach[:, face], duel.payoffs[HERO, LIAR, 1:], (1, 1))
        by_count = np.where(bids[:, on_face, None], by_quantity, np.inf).min(1)
        with_wilds, without = (by_count[:, matches[off, face]] for off in (0, 1))
        np.minimum(min_payoffs, np.where(wilds_off[:, None], without, with_wilds), out=min_payoffs)
    return min_payoffs
