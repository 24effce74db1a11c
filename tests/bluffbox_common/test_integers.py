import jax
import numpy as np
import pytest

import ni
import qlearn
from tests.rules import HEADS_UP

RULES, BOARD, KEY = HEADS_UP, qlearn.Board(), jax.random.key(0)


@pytest.mark.parametrize(
    "large", [np.int64(2**32 + 1), np.uint64(2**63 + 1), 2**32 + 1, 2**70, 1 - 2**32]
)
@pytest.mark.slow
def test_a_large_action_or_seat_is_not_a_small_one(large):
    assert ni.step(RULES, ni.init(RULES, KEY), large).illegal and ni.init(RULES, KEY, large).illegal
    assert not ni.observe(ni.init(RULES, KEY), large).hand.any()
    assert qlearn.step(BOARD, qlearn.init(BOARD), large).illegal
    env = qlearn.Env(BOARD)
    assert env.step(env.init(KEY), large).illegal


def test_a_large_seed_is_not_a_small_one():
    player = qlearn.make_player("random", "2x2")
    small, large = ([player.choose([], high + seed) for seed in range(8)] for high in (0, 2**32))
    assert small != large and len(set(large)) > 2


def test_game_numbers_never_repeat():
    with pytest.raises(ni.InputError, match="below 2\\^31"):
        ni.play_games(RULES, ["random"] * 2, KEY, np.array([2**32]))
    with pytest.raises(ni.InputError, match="below 2\\^32"):
        qlearn.play_games(*[qlearn.make_player("random")] * 2, KEY, np.array([2**32]))
