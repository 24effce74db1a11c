"""Keys that give JAX's own random numbers, bit for bit, in a form that a CPU runs faster.

On a CPU, JAX keeps Threefry's rounds in a loop, so each is a pass through memory. Written out, as
JAX has them on other backends, they fuse into the code that uses the numbers. That pays only where
each number is used once, as the compiler repeats the rounds for every use.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend import random

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)


def unrolled(key: Array) -> Array:
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=_UNROLLED)


def _hash(key: Array, counter: Array) -> tuple[Array, Array]:
    """The 20 rounds of Threefry-2x32 (Salmon et al. 2011), on the words 0 and `counter`."""
    keys = key[0], key[1], key[0] ^ key[1] ^ _PARITY
    left, right = keys[0], counter + keys[1]
    for group in range(1, 6):
        for bits in _ROTATIONS[1 - group % 2]:
            left += right
            right = (right << bits | right >> 32 - bits) ^ left
        left, right = left + keys[group % 3], right + keys[(group + 1) % 3] + group
    return left, right


def _counters(shape: tuple[int, ...]) -> Array:
    return jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)


@jax.jit
def _fold_in(key: Array, data: Array) -> Array:
    left, right = _hash(key, data)  # `stack` would keep them from vectorising.
    return jnp.where(jnp.arange(2) == 0, left[..., None], right[..., None])


def _bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    if width != 32:
        return random.threefry_prng_impl.random_bits(key, width, shape)
    return jnp.bitwise_xor(*_hash(key, _counters(shape)))


_UNROLLED = random.define_prng_impl(
    key_shape=(2,),
    seed=random.threefry_prng_impl.seed,
    split=lambda key, shape: _fold_in(key, _counters(shape)),
    random_bits=_bits,
    fold_in=_fold_in,
    name="unrolled_threefry",
    tag="ufry",
)
