import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from qlearn.game.board import symmetries
from qlearn.network import architectures, backups, search
from qlearn.network.moves import Rewards
from qlearn.table.player import TablePlayer
from tests.oracles import boxes as oracle

KEY, BOARD = jax.random.key(0), qlearn.Board()


REWARDS = Rewards(box=2, win=7, loss=-3, tie=1)


def is_free(drawn):
    return ~np.isin(range(12), list(drawn))


@pytest.mark.parametrize("model", ["perceptron", "graph"])
def test_network_targets_are_turn_aware(model):
    net, settings = (
        architectures.make(BOARD, KEY, model, 16, 2, True),
        backups.StepSettings(4, 0.9, 0, 0, REWARDS),
    )
    targets, values = jax.jit(backups.targets), jax.jit(lambda *position: net(*position))
    positions = oracle.positions(BOARD)
    cases = [(drawn, 1) for drawn in positions[30::97]] + [(positions[-2], n) for n in (-2, -1, 0)]
    for drawn, lead in cases:
        found = targets(settings, net, is_free(drawn), lead, jnp.arange(12))
        for line in oracle.free(BOARD, drawn):
            free, won = oracle.free(BOARD, drawn | {line}), oracle.gain(BOARD, drawn, line)
            sign, onward = 1 if won else -1, {1: 7, -1: -3, 0: 1}[np.sign(lead + won)]
            if free:
                q = np.asarray(values(is_free(drawn | {line}), sign * (lead + won)))
                onward = 0.9 * sign * q[free].max()
            assert found[line] == pytest.approx(2 * won + onward, abs=1e-4)


@pytest.mark.slow
def test_a_graph_network_sees_the_score_and_not_which_way_up_the_board_is():
    board = qlearn.Board(3, 3)
    net = jax.jit(
        lambda *positions: architectures.make(board, KEY, "graph", 8, 2, True).apply_batch(
            *positions
        )
    )
    views, free = symmetries(board), np.random.default_rng(3).random(24) < 0.6
    q = net(free[views], np.zeros(8, np.int32))
    np.testing.assert_allclose(q, q[0][views], atol=1e-4)
    assert (
        np.ptp(q[0][free]) > 0.01 and np.abs(net(free[views], np.ones(8, np.int32)) - q).min() > 0
    )


def test_the_search_discount_is_plus_one_to_move_again_minus_one_not_to_and_zero_at_the_end():
    def expand(drawn, line):
        node = search.Node(jnp.asarray(is_free(drawn)), jnp.int32(1), jnp.ones(12))
        output, (_, lead, _) = search.expand(BOARD, REWARDS, lambda *_: jnp.ones(12), node, line)
        legal = np.flatnonzero(output.prior_logits > -1e6).tolist()
        assert legal == oracle.free(BOARD, [*drawn, line])
        return output.reward, output.discount, lead

    assert expand([0, 2], 6) == (0, -1, -1)
    assert expand([0, 2, 6], 7) == (2, 1, 2)
    assert expand([n for n in range(12) if n != 7], 7) == (11, 0, 3)


@pytest.mark.optimised
@pytest.mark.slow
def test_search_alone_finds_the_best_move_in_endgames():
    def best(free):
        return search.search(BOARD, Rewards(), lambda *_: jnp.zeros(12), (free, jnp.int32(0)), 200)

    positions = [drawn for drawn in oracle.positions(BOARD) if len(drawn) == 8][::25]
    lines = jax.jit(jax.vmap(best))(np.stack([is_free(drawn) for drawn in positions]))
    for drawn, line in zip(positions, lines.tolist(), strict=True):
        assert oracle.move_value(BOARD, drawn, line) == oracle.value(BOARD, drawn)


@pytest.mark.optimised
@pytest.mark.slow
def test_a_graph_network_learns_the_value_of_winning():
    board = qlearn.Board(1, 3)
    learner = qlearn.NetworkLearner(
        board=board, model="graph", games=4000, batch_size=32, width=16, depth=2, epsilon=0.3
    )
    player = learner.player(learner.train(learner.init(None, KEY), KEY))
    for lines in ([], [1, 4, 7], [1, 4, 7, 8]):
        drawn = frozenset(line - 1 for line in lines)
        margin, lead = oracle.value(board, drawn), len(lines) // 4
        wanted = margin + 5 * np.sign(margin + lead)
        assert max(player.move_values(lines).values()) == pytest.approx(wanted, abs=1.5)


@pytest.mark.slow
def test_the_expert_plays_any_board_and_its_endgames_perfectly():
    lines = (np.random.default_rng(0).permutation(17)[:5] + 1).tolist()
    expert, table = qlearn.make_player("expert:simulations=0", "2x3"), qlearn.solve("2x3")
    while values := table.move_values(lines):
        lines.append(expert.choose(lines))
        assert values[lines[-1]] == max(values.values())
    assert qlearn.make_player("expert", "10x10").choose([1, 11, 111]) == 112


@pytest.mark.slow
def test_seeds_train_under_vmap_and_from_a_trained_network():
    learner = qlearn.NetworkLearner(
        board="1x1", model="perceptron", games=64, batch_size=8, width=8, depth=2
    )
    keys = jax.random.split(KEY)
    seeds = jax.vmap(lambda key: learner.train(learner.init(None, key), key))(keys)
    one = learner.train(learner.init(None, keys[1]), keys[1])
    np.testing.assert_allclose(seeds.network.head.weight[1], one.network.head.weight, atol=1e-4)
    assert np.abs(seeds.network.head.weight[0] - one.network.head.weight).max() > 0.01
    assert (
        learner.init(None, KEY, start=learner.player(one)).network.head.weight
        == one.network.head.weight
    ).all()


@pytest.mark.slow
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
        model="perceptron",
        opponent=opponent,
        games=12_000,
        batch_size=32,
        width=32,
        learning_rate=5e-3,
        epsilon=0.5,
    )
    network = learner.train(learner.init(None, KEY), KEY).network
    for drawn in (frozenset(), frozenset({0})):
        free = oracle.free(board, drawn)
        wanted = [best_response(drawn, line) for line in free]
        assert wanted != [oracle.move_value(board, drawn, line) for line in free]
        np.testing.assert_allclose(
            network(np.isin(range(7), free))[np.array(free)], wanted, atol=0.4
        )
