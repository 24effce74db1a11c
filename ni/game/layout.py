"""The packed memory layout of a game's state. `engine.State` describes the unpacked fields."""

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common import streams
from bluffbox_common.pytrees import static
from bluffbox_common.states import Bits, PackedState, as_array, from_words, to_words, unpacked
from ni.game.rules import Rules

COUNT_BITS = 4  # The number of bits that store one count of dice.


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Layout(PackedState):
    """The arrays that store a `State`. Each is a scalar, except `bidders`.

    Attributes:
        status: One word that holds all the fields declared as `Bits`.
        dice_words: The numbers of dice, with four bits for each seat.
        hand_words: A word for each seat, with four bits for each face.
        had_one_die_word: A bit for each seat.
        seed: The random key, as raw words.
    """

    status: Array
    dice_words: tuple[Array, ...]
    hand_words: tuple[Array, ...]
    had_one_die_word: Array
    bidders: Array
    round: Array
    seed: streams.Seed
    rules: Rules = static()

    current_player = Bits(0, 4)
    opener = Bits(4, 4)
    bidder = Bits(8, 4, min_value=-1)
    winner = Bits(12, 4, min_value=-1)
    bid = Bits(16, 10, min_value=-1)
    palifico = Bits(26)
    illegal = Bits(27)
    terminated = Bits(28)
    just_ended = Bits(29)  # whether the last step ended the game, and so paid its rewards

    @property
    def dice_by_seat(self) -> tuple[Array, ...]:
        """The `dice` as a scalar for each seat."""
        return from_words(self.dice_words, COUNT_BITS, self.rules.players)

    @dice_by_seat.setter
    def dice_by_seat(self, counts: tuple[ArrayLike, ...]) -> None:
        vars(self)["dice_words"] = to_words(counts, COUNT_BITS)

    @unpacked
    def dice(self) -> Array:
        return as_array(self.dice_words, COUNT_BITS, self.rules.players)

    @dice.setter  # type: ignore[no-redef]
    def dice(self, dice: ArrayLike) -> None:
        vars(self)["dice_words"] = to_words(jnp.unstack(jnp.asarray(dice), axis=-1), COUNT_BITS)

    @unpacked
    def hands(self) -> Array:
        return as_array((jnp.stack(self.hand_words, -1),), COUNT_BITS, self.rules.faces)

    @hands.setter  # type: ignore[no-redef]
    def hands(self, hands: ArrayLike) -> None:
        (words,) = to_words(jnp.unstack(jnp.asarray(hands), axis=-1), COUNT_BITS)
        vars(self)["hand_words"] = jnp.unstack(words, axis=-1)

    @unpacked
    def had_one_die(self) -> Array:
        return as_array((self.had_one_die_word,), 1, self.rules.players)

    @had_one_die.setter  # type: ignore[no-redef]
    def had_one_die(self, flags: ArrayLike) -> None:
        (vars(self)["had_one_die_word"],) = to_words(jnp.unstack(jnp.asarray(flags), axis=-1), 1)

    @unpacked
    def key(self) -> Array:
        return streams.key_of(self.seed)

    @key.setter  # type: ignore[no-redef]
    def key(self, key: Array) -> None:
        vars(self)["seed"] = streams.seed_of(key)

    def hand_of(self, seat: Array) -> Array:
        """Returns the hand [F] of one seat, or an empty hand if `seat` is out of range."""
        word = sum(jnp.where(seat == n, word, 0) for n, word in enumerate(self.hand_words))
        return as_array((jnp.asarray(word),), COUNT_BITS, self.rules.faces)

    def count_showing(self, face: ArrayLike) -> Array:
        """Returns how many dice on the table show `face`."""
        shift = jnp.uint32(COUNT_BITS * face)
        return jnp.int32(sum(word >> shift & 2**COUNT_BITS - 1 for word in self.hand_words))


def roll_hand_words(
    rules: Rules, seed: streams.Seed, round_number: ArrayLike, counts: Sequence[Array | int]
) -> tuple[Array, ...]:
    """Returns the `hand_words` of a fair roll, in which each seat has its `counts` of dice.

    One random word, modulo F², gives two dice as its digits in base F. The modulo bias of any pair
    of faces is at most 3e-10.
    """
    hands, counter = [], jnp.uint32(round_number) * sum(rules.dice)
    for starting_dice, count in zip(rules.dice, counts, strict=True):
        hand = jnp.uint32(0)
        for die in range(0, starting_dice, 2):
            pair, counter = streams.word(seed, counter) % rules.faces**2, counter + 1
            for index, face in enumerate(divmod(pair, rules.faces)[: starting_dice - die], die):
                hand += jnp.uint32(index < count) << COUNT_BITS * face
        hands.append(hand)
    return tuple(hands)
