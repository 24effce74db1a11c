import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from qlearn.core import game
from qlearn.network import backups, search
from qlearn.network.model import QNetwork
from qlearn.table.player import TablePlayer
from tests.oracles import boxes as oracle

KEY, BOARD = jax.random.key(0), qlearn.Board()


def network():
    return QNetwork(BOARD, 16, 2, KEY)


def test_network_targets_are_turn_aware():
    net = network()
    targets, values = jax.jit(backups.targets), jax.jit(lambda free: net(free))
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


def test_seeds_train_under_vmap_and_from_a_trained_network():
    learner = qlearn.NetworkLearner(board="1x1", games=64, batch_size=8, width=8, depth=2)
    keys = jax.random.split(KEY)
    seeds = jax.vmap(lambda key: learner.train(learner.init(key), key))(keys)
    one = learner.train(learner.init(keys[1]), keys[1])
    np.testing.assert_allclose(seeds.network.head.weight[1], one.network.head.weight, atol=1e-4)
    assert np.abs(seeds.network.head.weight[0] - one.network.head.weight).max() > 0.01
    assert (
        learner.init(KEY, learner.player(one)).network.head.weight == one.network.head.weight
    ).all()


def test_against_a_fixed_opponent_it_learns_the_best_response():
    board = qlearn.Board(1, 2)

    def best_response(drawn, line):
        """Returns the margin against an opponent who always draws the lowest line."""
        margin, won, drawn = oracle.gain(board, drawn, line), False, drawn | {line}
        their_turn = not margin
        while their_turn and (free := oracle.free(board, drawn)):
            won = oracle.gain(board, drawn, free[0])
            margin, drawn, their_turn = margin - won, drawn | {free[0]}, bool(won)
        return margin + max((best_response(drawn, n) for n in oracle.free(board, drawn)), default=0)

    opponent = TablePlayer(board, jnp.zeros((128, 7)))
    learner = qlearn.NetworkLearner(
        board=board,
        opponent=opponent,
        games=12_000,
        batch_size=32,
        width=32,
        learning_rate=5e-3,
        epsilon=0.5,
    )
    network = learner.train(learner.init(KEY), KEY).network
    for drawn in (frozenset(), frozenset({0})):
        free = oracle.free(board, drawn)
        wanted = [best_response(drawn, line) for line in free]
        assert wanted != [oracle.move_value(board, drawn, line) for line in free]
        np.testing.assert_allclose(
            network(np.isin(range(7), free))[np.array(free)], wanted, atol=0.4
        )
