import jax
import numpy as np
import pytest
from scipy import stats

from bluffbox_common import streams

COUNT = 2**18
ROOT = jax.random.key(0)


def plain_word(first, second, number):
    def mixed(x):
        x = (x ^ x >> 16) * 0x21F0AAAD % 2**32
        x = (x ^ x >> 15) * 0x735A2D97 % 2**32
        return x ^ x >> 15

    inner = mixed((second + (number + 1) * 0x9E3779B9) % 2**32)
    return mixed((mixed(inner ^ first) + second) % 2**32)


def test_words_are_those_of_whole_numbers_from_any_kind_of_key():
    numbers = [0, 1, 77, -2]
    wanted = [plain_word(0, 5, number) for number in numbers]
    for key in jax.random.key(5), jax.random.PRNGKey(5), jax.random.key(5, impl="rbg"):
        assert streams.bits(key, np.array(numbers)).tolist() == wanted


NEIGHBOURS = {
    "numbers": lambda n: streams.bits(ROOT, n),
    "seeds": lambda n: streams.bits(jax.vmap(jax.random.key)(n)),
    "children": lambda n: streams.bits(streams.fold_in(ROOT, n)),
    "moves": lambda n: streams.bits(streams.for_move(streams.seed_of(streams.fold_in(ROOT, 0)), n)),
}


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_neighbours_are_uniform_and_independent(name):
    words = np.asarray(jax.jit(NEIGHBOURS[name])(np.arange(2 * COUNT, dtype=np.int32)))
    for shift in 0, 13, 27:
        first, second = (words >> shift & 31).reshape(-1, 2).T
        assert 1e-4 < stats.chisquare(np.bincount(32 * first + second)).pvalue < 1 - 1e-4


def test_no_two_children_are_alike_and_uniform_numbers_stay_below_one():
    children = jax.random.key_data(streams.fold_in(ROOT, np.arange(COUNT)))
    assert len(np.unique(children[:, 0])) == COUNT
    uniform = np.asarray(streams.uniform(ROOT, np.arange(COUNT)))
    assert (
        uniform.min() >= 0 and uniform.max() < 1 and stats.kstest(uniform, "uniform").pvalue > 1e-3
    )
