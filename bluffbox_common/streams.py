"""Cheap random numbers from a JAX key, by a keyed 32-bit hash that vectorises over games.

`jax.random` spends about a hundred operations on a draw, and on a CPU runs them as a loop of small
kernels. That costs more than a move of either game. Here a 32-bit word takes three rounds of
xorshift and multiply, with the constants of Chris Wellons's hash prospector. The key enters each
round. The words are independent of everything that `jax.random` draws from the same key.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common.compiling import jit

Seed = tuple[Array, Array]  # The two words of a key, each an array of its own.
_GOLDEN = np.uint32(0x9E3779B9)  # 2^32 / φ, whose multiples spread evenly


def seed_of(key: Array) -> Seed:
    words = jax.random.key_data(key)
    return words[..., 0], words[..., 1]


def key_of(seed: Seed) -> Array:
    """Undoes `seed_of`. XLA can optimise the round trip away, which it could not with a `stack`."""
    words = jnp.concatenate([word[..., None] for word in jnp.broadcast_arrays(*seed)], -1)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


@jit
def word(seed: Seed, number: Array) -> Array:
    """Returns the 32 random bits at index `number` of the seed's stream."""
    first, second = seed
    counter = second + jnp.uint32(number + 1) * _GOLDEN
    return _mixed(_mixed(_mixed(counter) ^ first) + second)


def bits(key: Array, number: ArrayLike = 0) -> Array:
    return word(seed_of(key), number)


def uniform(key: Array, number: ArrayLike = 0) -> Array:
    """Returns a uniform float32 in [0, 1)."""
    return jnp.float32(jnp.int32(bits(key, number) >> 8)) / 2**24


def fold_in(key: Array, number: ArrayLike) -> Array:
    """Returns a new key, as `jax.random.fold_in` does. Different numbers give different keys."""
    first, second = seed_of(key)
    return key_of((word((~first, second), number), word((first, ~second), number)))


def for_move(game: Seed, move: ArrayLike) -> Array:
    """Returns one move's key, very cheaply. `game` must be the seed of a key from `fold_in`."""
    first, second = game
    return key_of((first + (jnp.uint32(move) + 1) * _GOLDEN, second))


def _mixed(x: Array) -> Array:
    x = (x ^ x >> 16) * np.uint32(0x21F0AAAD)
    x = (x ^ x >> 15) * np.uint32(0x735A2D97)
    return x ^ x >> 15
