"""Logged rounds played forward together, to see each move as its player saw it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.compiling import jit
from bluffbox_common.pytrees import Tree
from ni.game import engine, notation
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.game.table import Hand, PublicTable
from ni.inference import hands, reading
from ni.naive.principles.view import View, view_of

BLOCK, ROUNDS_AT_ONCE = 64, 4096

T = TypeVar("T")
# It also gets the action, a key, and whatever all the moves share.
Look = Callable[[Rules, View, Observation, Array, Array, Tree], T]


class Round(NamedTuple):
    """One logged round, whose moves are legal.

    Attributes:
        hands: [P, F] The dice of each face.
        palifico: Whether it was a palifico round.
        moves: Each player and its action.
        subjects: For each seat, the number of that player in that game, or -1 to pass it over.
    """

    hands: np.ndarray
    palifico: bool
    moves: Sequence[tuple[int, int]]
    subjects: Sequence[int]


class _Bidding(NamedTuple):
    """A round under way, and what a reader of bids believes: by hand, and by count."""

    observation: Observation
    public: Array
    read: Array


class _Moves(NamedTuple):
    """The moves of one turn in M rounds, each with what its player knew before it."""

    round: np.ndarray
    subject: np.ndarray
    action: np.ndarray
    observation: Observation
    read: Array


def round_of(table: PublicTable, shown: Sequence[Hand | None], in_turn: bool = True) -> Round:
    """Takes a round with each hand or None. Its subjects are the seats whose hands are known.

    An unknown hand stands in as all ones, and only its size is used. A calza that was not `in_turn`
    is left out, as its caller had no raises to choose among.
    """
    rules, moves = table.rules, table.moves if in_turn else table.moves[:-1]
    faces = [hand or (1,) * count for hand, count in zip(shown, table.dice, strict=True)]
    return Round(
        hands=np.array([_counts(hand, rules) for hand in faces]),
        palifico=table.palifico,
        moves=[(seat, _action(move, rules)) for seat, move in moves],
        subjects=[-1 if hand is None else seat for seat, hand in enumerate(shown)],
    )


def look_at_moves(
    rules: Rules, rounds: Sequence[Round], look: Look[T], block: int = BLOCK, shared: Tree = None
) -> tuple[np.ndarray, T]:
    """Returns the subject [M] of each move that has one, in order, and what `look` makes of it.

    Compiled code takes a `block` of rounds or moves at a time. A small one suits a single game.
    """
    found = []
    for first in range(0, len(rounds), ROUNDS_AT_ONCE):
        numbers = np.arange(len(rounds))[first:][:ROUNDS_AT_ONCE]
        moves = pytrees.joined(list(_turns(rules, rounds, numbers, block)))
        order = np.argsort(moves.round, stable=True)  # A round's turns are in order.
        moves = pytrees.rows(moves, order[moves.subject[order] >= 0])
        if len(moves.round):
            found.append(
                (moves.subject, in_blocks(block, _looking(look), rules, moves, shared=shared))
            )
    return pytrees.joined(found)


def _turns(
    rules: Rules, rounds: Sequence[Round], numbers: np.ndarray, block: int
) -> Iterator[_Moves]:
    """Yields the first moves of the rounds with these `numbers`, then the second, and so on."""
    some = [rounds[number] for number in numbers.tolist()]
    shown = np.array([one.hands for one in some])
    palifico = np.array([one.palifico for one in some])
    opener = np.array([one.moves[0][0] for one in some])
    lengths = np.array([len(one.moves) for one in some])
    bidding = in_blocks(block, _open, rules, shown, palifico, opener)
    for turn in range(lengths.max()):
        going = lengths > turn  # Rounds that have ended drop out of every array.
        bidding, numbers, shown, lengths = pytrees.rows((bidding, numbers, shown, lengths), going)
        some, rows = [rounds[number] for number in numbers.tolist()], np.arange(len(numbers))
        player, action = np.array([one.moves[turn] for one in some], np.int32).T
        seen = bidding.observation._replace(seat=player, hand=shown[rows, player])
        subject = np.array([one.subjects[one.moves[turn][0]] for one in some])
        yield _Moves(numbers, subject, action, seen, bidding.read)
        bidding = in_blocks(block, _advance, rules, bidding, action)


def _open(rules: Rules, _: None, shown: Array, palifico: Array, opener: Array) -> _Bidding:
    observation = engine.opening_observation(
        rules, opener, shown[0], shown.sum(1), opener, palifico
    )
    public = hands.prior(rules, observation.dice)
    return _Bidding(observation, public, reading.match_chances(rules, public, observation))


def _advance(rules: Rules, _: None, bidding: _Bidding, action: Array) -> _Bidding:
    observation, public, read = bidding
    public = reading.update(rules, public, observation, action)
    read = reading.read_again(rules, public, read, observation, action)
    return _Bidding(engine.after_bid(rules, observation, action), public, read)


@functools.lru_cache(8)  # The same function each time, so that it compiles once.
def _looking(look: Look[T]) -> Callable[..., T]:
    def one(rules: Rules, shared: Tree, move: Tree) -> T:
        view = view_of(rules, move.observation, move.read, move.observation.seat)
        key = jax.random.fold_in(jax.random.key(move.round), move.action)
        return look(rules, view, move.observation, move.action, key, shared)

    return one


@jit(static=("function", "rules"))
def _block(function: Callable[..., T], rules: Rules, shared: Tree, *arguments: Tree) -> T:
    return jax.vmap(functools.partial(function, rules, shared))(*arguments)


def in_blocks(
    block: int, function: Callable[..., T], rules: Rules, *arguments: Tree, shared: Tree = None
) -> T:
    """Maps `function` over rows, in blocks of one size so that it compiles once."""
    count = len(jax.tree.leaves(arguments)[0])
    rows = np.minimum(np.arange(-(-count // block) * block), count - 1).reshape(-1, block)
    parts = jax.device_get(
        [_block(function, rules, shared, *pytrees.rows(arguments, some)) for some in rows]
    )
    return pytrees.rows(pytrees.joined(parts), slice(count))


_counts = functools.lru_cache(2**14)(notation.to_counts)
_action = functools.lru_cache(2**14)(notation.action_of)
