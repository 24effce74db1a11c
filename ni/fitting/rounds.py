"""Replays logged rounds in batches, to recover what each player knew at each of its moves."""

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
from ni.game.replay import replay, round_start
from ni.game.rules import Rules
from ni.game.table import Hand, PublicTable
from ni.inference import ei_belief, hands
from ni.inference.view import View, view_of

BLOCK_SIZE, ROUNDS_PER_CHUNK = 64, 1024

T = TypeVar("T")
# A function of one move: move_fn(rules, view, observation, action, key, shared).
MoveFn = Callable[[Rules, View, Observation, Array, Array, Tree], T]


class Round(NamedTuple):
    """One logged round, whose moves are legal.

    Attributes:
        hands: [P, F] Each seat's number of dice on each face.
        palifico: Whether it was a palifico round.
        moves: The seat and the action of each move.
        subjects: For each seat, the number of its *subject*, or -1 to skip that seat's moves. A
            subject is one player in one game, whose moves are to be modelled.
    """

    hands: np.ndarray
    palifico: bool
    moves: Sequence[tuple[int, int]]
    subjects: Sequence[int]


class _PublicBelief(NamedTuple):
    """The public belief, by hand and by number of matching dice. The fields are as in `Belief`."""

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
    """Returns the `Round` of a table. `shown` has each seat's hand, or None if it is unknown.

    The subjects are the seats whose hands are known. An unknown hand is filled with ones, and only
    its size is used. A final calza (exact call) that was not `in_turn` is left out, because its
    caller had no raises to choose among.
    """
    rules, moves = table.rules, table.moves if in_turn else table.moves[:-1]
    faces = [hand or (1,) * count for hand, count in zip(shown, table.dice, strict=True)]
    return Round(
        hands=np.array([_counts(hand, rules) for hand in faces]),
        palifico=table.palifico,
        moves=[(seat, _action(move, rules)) for seat, move in moves],
        subjects=[-1 if hand is None else seat for seat, hand in enumerate(shown)],
    )


def map_moves(
    rules: Rules,
    rounds: Sequence[Round],
    move_fn: MoveFn[T],
    block: int = BLOCK_SIZE,
    shared: Tree = None,
) -> tuple[np.ndarray, T]:
    """Applies `move_fn` to each move that has a subject. Returns the subjects [M] and results.

    The moves are in their logged order. Compiled code takes `block` rounds or moves at a time. A
    small block suits a single game.
    """
    results = []
    for first in range(0, len(rounds), ROUNDS_PER_CHUNK):
        numbers = np.arange(len(rounds))[first:][:ROUNDS_PER_CHUNK]
        moves = pytrees.concatenate(list(_turns(rules, rounds, numbers, block)))
        order = np.argsort(moves.round, stable=True)  # A round's turns are in order.
        moves = pytrees.rows(moves, order[moves.subject[order] >= 0])
        if len(moves.round):
            results.append(
                (moves.subject, in_blocks(block, _with_view(move_fn), rules, moves, shared=shared))
            )
    return pytrees.concatenate(results)


def _turns(
    rules: Rules, rounds: Sequence[Round], numbers: np.ndarray, block: int
) -> Iterator[_Moves]:
    """Yields the first moves of the rounds with these `numbers`, then the second, and so on."""
    chunk = [rounds[number] for number in numbers.tolist()]
    actions = np.full((len(chunk), rules.num_bids + 1), -1, np.int32)  # No round is longer.
    for row, round_ in zip(actions, chunk, strict=True):
        row[: len(round_.moves)] = [action for _, action in round_.moves]
    starts = zip(
        *((round_.hands, round_.moves[0][0], round_.palifico) for round_ in chunk), strict=True
    )
    states, beliefs = in_blocks(block, _replayed, rules, actions, *map(np.array, starts))
    subjects, rows = np.array([round_.subjects for round_ in chunk]), np.arange(len(chunk))
    for turn in range(max(len(round_.moves) for round_ in chunk)):
        rows, beliefs = pytrees.rows((rows, beliefs), actions[rows, turn] >= 0)
        action, before = actions[rows, turn], pytrees.rows(states, (rows, turn))
        observation, after = in_blocks(block, _read_move, rules, before, beliefs, action)
        yield _Moves(
            numbers[rows], subjects[rows, observation.seat], action, observation, beliefs.read
        )
        beliefs = after


def _replayed(
    rules: Rules, _: None, actions: Array, shown: Array, opener: Array, palifico: Array
) -> tuple[engine.State, _PublicBelief]:
    """Returns the state before each move of a round, and the beliefs at its start."""
    start = round_start(rules, jax.random.key(0), shown.sum(1), shown, opener, palifico)
    public = hands.prior(rules, start.dice)
    read = ei_belief.match_chances(rules, public, engine.observe(start, opener))
    return replay(rules, start, actions)[0], _PublicBelief(public, read)


def _read_move(
    rules: Rules, _: None, state: engine.State, beliefs: _PublicBelief, action: Array
) -> tuple[Observation, _PublicBelief]:
    """Returns the mover's observation, and the beliefs after its move."""
    observation = engine.observe(state, state.current_player)
    public = ei_belief.update(rules, beliefs.public, observation, action)
    return observation, _PublicBelief(
        public, ei_belief.update_match_chances(rules, public, beliefs.read, observation, action)
    )


@functools.lru_cache(8)  # Returns the same function each time, so that it compiles once.
def _with_view(move_fn: MoveFn[T]) -> Callable[..., T]:
    def with_view(rules: Rules, shared: Tree, move: Tree) -> T:
        view = view_of(rules, move.observation, move.read, move.observation.seat)
        key = jax.random.fold_in(jax.random.key(move.round), move.action)
        return move_fn(rules, view, move.observation, move.action, key, shared)

    return with_view


@jit(static=("function", "rules"))
def _block(function: Callable[..., T], rules: Rules, shared: Tree, *arguments: Tree) -> T:
    return jax.vmap(functools.partial(function, rules, shared))(*arguments)


def in_blocks(
    block: int, function: Callable[..., T], rules: Rules, *arguments: Tree, shared: Tree = None
) -> T:
    """Maps `function` over the rows of `arguments`, in padded blocks so that it compiles once."""
    count = len(jax.tree.leaves(arguments)[0])
    rows = np.minimum(np.arange(-(-count // block) * block), count - 1).reshape(-1, block)
    parts = jax.device_get(
        [
            _block(function, rules, shared, *pytrees.rows(arguments, block_rows))
            for block_rows in rows
        ]
    )
    return pytrees.rows(pytrees.concatenate(parts), slice(count))


_counts = functools.lru_cache(2**14)(notation.to_counts)
_action = functools.lru_cache(2**14)(notation.action_of)
