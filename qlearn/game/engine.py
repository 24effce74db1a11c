"""Dots and Boxes as pure functions of arrays, written for one game; callers add `vmap`.

The drawn lines are bits in W words of 32, so a move costs the same few operations on any board.
The compiler drops the unpacked fields from a loop that does not read them.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common.integers import as_index
from qlearn.game import svg
from qlearn.game.board import Board, box_sides


class State(NamedTuple):
    """A whole game.

    Attributes:
        current_player: [] 0 or 1
        legal_action_mask: [L] all false once the game is over
        rewards: [2] paid by the last step: 1 for a win, -1 for a loss, else 0
        terminated: []
        illegal: [] whether current_player ended the game with an illegal action
        drawn: [W] line i is bit i % 32 of word i // 32
        scores: [2]
        owner: [rows, columns] who completed each box, or -1
    """

    current_player: Array
    legal_action_mask: Array
    rewards: Array
    terminated: Array
    illegal: Array
    drawn: Array
    scores: Array
    owner: Array

    def _repr_svg_(self) -> str | None:
        return svg.draw(self)


def init(board: Board) -> State:
    """Returns the empty board, with player 0 to move."""
    return State(
        current_player=jnp.int32(0),
        legal_action_mask=jnp.ones(board.lines, bool),
        rewards=jnp.zeros(2, jnp.float32),
        terminated=jnp.bool_(False),
        illegal=jnp.bool_(False),
        drawn=jnp.asarray(pack(board, [])),
        scores=jnp.zeros(2, jnp.int32),
        owner=jnp.full((board.rows, board.columns), -1, jnp.int8),
    )


def step(board: Board, state: State, action: ArrayLike) -> State:
    """Draws line `action`, counted from 0. A player who completes a box moves again.

    An illegal action sets `illegal` and ends the game, at a reward of -1 to its player. A finished
    game stays as it is, with zero rewards.

    Args:
        board: The board.
        state: The `State` of one game.
        action: [] The line.
    """
    action = as_index(action)
    in_range = (action >= 0) & (action < board.lines)
    legal = ~state.terminated & in_range & (_union(state.drawn & _bit(board, action)) == 0)
    drawn, boxes = draw_line(board, state.drawn, action)
    # Without the barrier, the compiler would work these out again for each field.
    legal, boxes = jax.lax.optimization_barrier((legal, jnp.where(legal, boxes, 0)))
    drawn, forfeit = jnp.where(legal, drawn, state.drawn), ~state.terminated & ~legal

    mover = jnp.arange(2) == state.current_player
    scores = state.scores + mover * boxes
    finished = legal & (_union(_free(board, drawn)) == 0)
    rewards = finished * jnp.sign(scores - scores[::-1]) + forfeit * jnp.where(mover, -1, 1)
    terminated = ~legal | finished
    free = free_lines(board, drawn)
    open_sides = _union([~drawn[n] & word for n, word in enumerate(_box_words(board))])
    claimed = (open_sides == 0) & (state.owner < 0)
    return State(
        current_player=state.current_player ^ (legal & (boxes == 0)),
        legal_action_mask=free & ~terminated,
        rewards=rewards.astype(jnp.float32),
        terminated=terminated,
        illegal=state.illegal | forfeit,
        drawn=drawn,
        scores=scores,
        owner=jnp.where(claimed, state.current_player.astype(jnp.int8), state.owner),
    )


def after_lines(board: Board, lines: Array, count: ArrayLike, start: State | None = None) -> State:
    """Returns the state after the first `count` of `lines` [L], by default from the empty board."""
    start = init(board) if start is None else start
    return jax.lax.fori_loop(0, count, lambda ply, state: step(board, state, lines[ply]), start)


def lead(state: State) -> Array:
    """Returns the boxes of the player to move, less those of the other."""
    return (state.scores[0] - state.scores[1]) * (1 - 2 * state.current_player)


def observation_tensor(board: Board, state: State, player: ArrayLike) -> Array:
    """Returns float32 zeros and ones, relative to `player`.

    In order: the drawn lines [L], its own boxes [N], the other's [N], and whether it is to move.
    """
    # The parts are joined as bits and then unpacked, as XLA would concatenate one number at a time.
    owner, lines, boxes = state.owner.ravel(), board.lines, board.boxes
    bits = _bits(lines + 2 * boxes + 1)
    own, other = bits[:, lines : lines + boxes], bits[:, lines + boxes : -1]
    claims = jnp.where(owner == player, own, jnp.where(owner >= 0, other, 0)).sum(1)
    words = claims | bits[:, -1] * (state.current_player == player)
    words |= jnp.pad(state.drawn, (0, len(bits) - len(state.drawn)))
    return _unpacked(words, bits).astype(jnp.float32)


def draw_line(board: Board, drawn: Array, line: Array) -> tuple[Array, Array]:
    """Returns `drawn` [W] with a free `line` added, and the number of boxes that it completes."""
    after = drawn | _bit(board, line)
    return after, _complete_boxes(board, after) - _complete_boxes(board, drawn)


def free_lines(board: Board, drawn: Array | np.ndarray) -> Array:
    """Unpacks `drawn` [..., W] into whether each line [..., L] is free."""
    return ~_unpacked(drawn, _bits(board.lines))


def random_line(board: Board, drawn: Array, uniform: Array) -> Array:
    """Returns the free line that `uniform` in [0, 1) picks, by halving the words' bit counts."""
    free = _free(board, drawn)
    counts = jax.lax.population_count(free).astype(jnp.int32)
    total = functools.reduce(jnp.add, counts)
    rank = jnp.minimum((uniform * total).astype(jnp.int32), total - 1)
    line, word, count = jnp.int32(0), free[0], counts[0]
    for later in range(1, len(free)):
        past = rank >= count
        line, rank = line + 32 * past, rank - count * past
        word, count = jnp.where(past, free[later], word), jnp.where(past, counts[later], count)
    for width in (16, 8, 4, 2, 1):
        if width < board.lines:
            count = jax.lax.population_count(word & (1 << width) - 1).astype(jnp.int32)
            past = rank >= count
            line, rank = line + width * past, rank - count * past
            word = jnp.where(past, word >> width, word)
    return line


def pack(board: Board, lines: ArrayLike | Sequence[int]) -> np.ndarray:
    """Returns the words [W] in which just `lines` are drawn."""
    bits = np.isin(np.arange(-(-board.lines // 32) * 32), lines)
    return np.packbits(bits, bitorder="little").view("<u4")


@functools.cache
def _bits(count: int) -> np.ndarray:
    """Returns the words [W, count] in which just one bit is set."""
    place = np.arange(count, dtype=np.uint32)
    return (place // 32 == np.arange(-(-count // 32))[:, None]) * np.uint32(1) << place % 32


def _unpacked(words: Array | np.ndarray, bits: np.ndarray) -> Array:
    return jnp.not_equal(_union([words[..., n, None] & word for n, word in enumerate(bits)]), 0)


def _free(board: Board, drawn: Array) -> Array:
    return ~drawn & pack(board, np.arange(board.lines))


def _bit(board: Board, line: Array) -> Array:
    words = jnp.arange(-(-board.lines // 32))
    return (words == line >> 5).astype(jnp.uint32) << (line & 31).astype(jnp.uint32)


@functools.cache
def _box_words(board: Board) -> np.ndarray:
    """Returns the sides [W, rows, columns] of each box."""
    words = np.stack([pack(board, lines) for lines in box_sides(board)], 1)
    return words.reshape(-1, board.rows, board.columns)


def _complete_boxes(board: Board, drawn: Array) -> Array:
    """Counts a row at a time. Unlike a look-up of a line's boxes, that vectorises over games."""

    def run_from(first: int) -> Array:
        word, shift = divmod(first, 32)
        bits = drawn[word] >> shift
        return bits | drawn[word + 1] << 32 - shift if shift + board.columns > 32 else bits

    count = jnp.uint32(0)
    for sides in box_sides(board)[:: board.columns].tolist():
        top, bottom, left, right = map(run_from, sides)
        count += jax.lax.population_count(top & bottom & left & right & 2**board.columns - 1)
    return count.astype(jnp.int32)


def at(values: ArrayLike, index: ArrayLike) -> Array:
    """Returns values[index] without the handling of negative indices, which slows a hot loop."""
    return jnp.asarray(values).at[index].get(mode="clip", wrap_negative_indices=False)


def _union(words: Iterable[Array | np.ndarray]) -> Array:
    """ORs a few words. A reduction along so short an axis would not vectorise over games."""
    return jnp.asarray(functools.reduce(jnp.bitwise_or, words))
