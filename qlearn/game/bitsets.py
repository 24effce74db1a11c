"""Bit sets of lines or boxes, as tuples of 32-bit words. Member i is bit i % 32 of word i // 32.

Each word is a scalar, and no function here uses a lookup table, so XLA can vectorise over a batch.
Shapes use W for the number of words.
"""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from qlearn.game.board import Board, box_sides

BitSet = tuple[Array, ...]


def from_members(size: int, members: ArrayLike | Sequence[int]) -> np.ndarray:
    """Returns the NumPy words [W] of the set of `members`, out of `size` possible members."""
    bits = np.isin(np.arange(-(-size // 32) * 32), members)
    return np.packbits(bits, bitorder="little").view("<u4")


def empty(size: int) -> BitSet:
    return (jnp.uint32(0),) * -(-size // 32)


def with_member(words: BitSet, member: Array) -> BitSet:
    """Returns the set with `member` added. An index outside the words adds nothing."""
    bit = jnp.uint32(1) << jnp.uint32(member & 31)
    return tuple(word | jnp.where(member >> 5 == n, bit, 0) for n, word in enumerate(words))


def complement(size: int, words: BitSet) -> BitSet:
    """Returns the complement of a set that has `size` possible members."""
    return tuple(
        ~word & mask for word, mask in zip(words, from_members(size, range(size)), strict=True)
    )


def differ(words: BitSet, others: BitSet) -> Array:
    return functools.reduce(jnp.logical_or, map(jnp.not_equal, words, others))


def count(words: BitSet) -> Array:
    return jnp.int32(sum(map(lax.population_count, words)))


def concatenate(*sets: tuple[int, BitSet]) -> BitSet:
    """Concatenates bit sets. Each is given as a pair of its size and its words."""
    size = sum(size for size, _ in sets)
    result, offset = list(empty(size + 32)), 0
    for length, words in sets:
        start, shift = divmod(offset, 32)
        for n, word in enumerate(words, start):
            result[n] |= word << shift
            result[n + 1] |= word >> 32 - shift if shift else 0
        offset += length
    return tuple(result[:-1])


def bit_slice(words: BitSet, first: int, size: int) -> BitSet:
    """Returns the slice of `size` bits that starts at bit `first`, as a new set."""
    start, shift = divmod(first, 32)

    def word(index: int, num_bits: int) -> Array:
        bits = words[index] >> shift
        bits |= words[index + 1] << 32 - shift if shift + num_bits > 32 else 0
        return bits & np.uint32(2**num_bits - 1)

    return tuple(word(start + n // 32, min(size - n, 32)) for n in range(0, size, 32))


def intersection(words: BitSet, others: BitSet) -> BitSet:
    return tuple(map(jnp.bitwise_and, words, others))


def complete_boxes(board: Board, drawn: BitSet) -> BitSet:
    """Returns the boxes whose four sides are `drawn`.

    The top sides are numbered in the same order as the boxes, and so are the bottom sides. Each row
    has one more vertical line than it has boxes, so the vertical sides are sliced row by row.
    """
    boxes, columns = board.boxes, board.columns
    top, bottom, left, right = box_sides(board)[0].tolist()
    top_and_bottom = intersection(bit_slice(drawn, top, boxes), bit_slice(drawn, bottom, boxes))
    left_and_right = intersection(
        *(bit_slice(drawn, side, boxes + board.rows - 1) for side in (left, right))
    )
    rows = (
        (columns, bit_slice(left_and_right, row * (columns + 1), columns))
        for row in range(board.rows)
    )
    return intersection(top_and_bottom, concatenate(*rows))


def sample_member(size: int, words: BitSet, bits: Array) -> Array:
    """Samples a member of the set from 32 random `bits`, uniformly to within 2^-24.

    It samples a rank, and finds the word that holds the member of that rank. A binary search of up
    to five steps then finds the bit.
    """
    counts = [lax.population_count(word) for word in words]
    rank = jnp.int32((bits >> 8) * sum(counts) >> 24)
    member, word, word_count = jnp.int32(0), words[0], jnp.int32(counts[0])
    for next_word, next_count in zip(words[1:], counts[1:], strict=True):
        is_beyond = rank >= word_count
        member = jnp.where(is_beyond, member + 32, member)
        rank = jnp.where(is_beyond, rank - word_count, rank)
        word = jnp.where(is_beyond, next_word, word)
        word_count = jnp.where(is_beyond, jnp.int32(next_count), word_count)

    offset = jnp.uint32(0)
    for width, sums in reversed(list(_counts_by_width(word, size).items())):
        in_lower = jnp.int32(sums >> offset & 2**width - 1)
        is_beyond = rank >= in_lower
        offset = jnp.where(is_beyond, offset + width, offset)
        rank = jnp.where(is_beyond, rank - in_lower, rank)
    return member + jnp.int32(offset)


def _counts_by_width(word: Array, size: int) -> dict[int, Array]:
    """Returns words in which each field of 1, 2, 4, 8 and 16 bits holds its own count of ones."""
    sums = {1: word}
    for width, mask in (1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F), (8, 0x00FF00FF):
        if 2 * width < size:
            sums[2 * width] = (sums[width] & mask) + (sums[width] >> width & mask)
    return sums
