import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from qlearn.core import game
from qlearn.network import learner, search
from qlearn.network.model import QNetwork
from tests.oracles import boxes as oracle

KEY, BOARD = jax.random.key(0), qlearn.Board()


def network():
    return QNetwork(BOARD, 16, 2, KEY)


def test_network_targets_are_turn_aware():
    net = network()
    targets, values = jax.jit(learner.targets), jax.jit(lambda free: net(free))
    for drawn in oracle.positions(BOARD)[30::97] + oracle.positions(BOARD)[-2:-1]:
        found = targets(net, ~np.isin(range(12), list(drawn)), jnp.arange(12), 0.9)
        for line in oracle.free(BOARD, drawn):
            free, won = oracle.free(BOARD, drawn | {line}), oracle.gain(BOARD, drawn, line)
            best = max(np.asarray(values(np.isin(range(12), free)))[free], default=0)
            assert found[line] == pytest.approx(won + 0.9 * (best if won else -best), abs=1e-5)


def test_the_search_discount_is_plus_one_to_move_again_minus_one_not_to_and_zero_at_the_end():
    def expand(drawn, line):
        output, _ = search.expand(
            BOARD, lambda _: jnp.ones(12), game.pack(BOARD, drawn), jnp.int32(line)
        )
        assert np.flatnonzero(output.prior_logits > -1e6).tolist() == oracle.free(
            BOARD, [*drawn, line]
        )
        return output.reward, output.discount

    assert expand([0, 2], 6) == (0, -1)
    assert expand([0, 2, 6], 7) == (1, 1)
    assert expand([n for n in range(12) if n != 7], 7) == (2, 0)


def test_search_alone_finds_the_best_move_in_endgames():
    positions = [drawn for drawn in oracle.positions(BOARD) if len(drawn) == 8][::25]
    packed = np.stack([game.pack(BOARD, list(drawn)) for drawn in positions])
    lines = jax.jit(jax.vmap(lambda d: search.search(BOARD, lambda _: jnp.zeros(12), d, 200)))(
        packed
    )
    for drawn, line in zip(positions, lines.tolist(), strict=True):
        assert oracle.move_value(BOARD, drawn, line) == oracle.value(BOARD, drawn)
