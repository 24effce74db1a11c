import jax
import pytest

from experiments.runs import threefry


@pytest.mark.parametrize("seed", [0, 1, 2**32 - 1])
@pytest.mark.slow
def test_unrolled_keys_give_the_numbers_of_plain_ones(seed):
    @jax.jit
    def numbers(key):
        keys = jax.vmap(jax.random.fold_in, (0, None))(jax.random.split(key, 5), 2**31 - 1)
        bits = jax.vmap(lambda key: jax.random.bits(key, (3, 7)))(keys)
        small = jax.random.bits(key, (5,), "uint8")
        return jax.random.key_data(keys), bits, small, jax.random.uniform(keys[0])

    key = jax.random.key(seed)
    for ours, theirs in zip(numbers(threefry.unrolled(key)), numbers(key), strict=True):
        assert (ours == theirs).all()
