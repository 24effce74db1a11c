import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from qlearn.table import exploration, layout, learner
from qlearn.table.player import TablePlayer
from qlearn.table.update import learn
from tests.oracles import boxes as oracle

BOARD, KEY = qlearn.Board(1, 2), jax.random.key(0)
RANDOM = (("random", 1.0),)


@jax.jit
def random_games(settings, uniform):
    positions = learner.play(settings, learner.init(settings.board), None, "random", 0.0, uniform)
    return learner.remember(settings, None, positions)


def sequential(settings, games):
    """The described algorithm, one update at a time."""
    q = np.zeros((2**BOARD.lines, BOARD.lines))
    for lines in games:
        drawn, memory, scores, player = frozenset(), [], [0, 0], 0
        for line in lines:
            scores[player] += (won := oracle.gain(BOARD, drawn, line))
            memory.append([drawn, line, drawn | {line}, settings.box_reward * won, won])
            drawn, player = drawn | {line}, player if won else 1 - player
        results = {1: settings.win_reward, -1: settings.loss_reward, 0: settings.tie_reward}
        memory[-1][3] += results[np.sign(scores[player] - scores[1 - player])]
        for state, line, after, reward, won in memory[:: -1 if settings.order == "reverse" else 1]:
            best = max(q[oracle.mask(after), oracle.free(BOARD, after)], default=0)
            target = reward + settings.discount * (
                best if won or settings.update == "literal" else -best
            )
            q[oracle.mask(state), line] += settings.learning_rate * (
                target - q[oracle.mask(state), line]
            )
    return q


@pytest.mark.parametrize(
    "update, order", [("negamax", "reverse"), ("literal", "reverse"), ("negamax", "forward")]
)
def test_a_batch_of_one_is_the_sequential_algorithm(update, order):
    rewards = {"box_reward": 0.7, "win_reward": 3.0, "loss_reward": -1.0, "tie_reward": 0.4}
    settings = learner.Settings(
        board=BOARD, batch_size=1, games=200, schedule=RANDOM, update=update, order=order, **rewards
    )
    table = learner.train(settings, learner.init(BOARD), None, KEY, 0, 200)
    uniform = jnp.hstack(
        [jax.random.uniform(jax.random.fold_in(KEY, n), (7, 1)) for n in range(200)]
    )
    games = random_games(settings, uniform).action.T.tolist()
    np.testing.assert_allclose(table.q, sequential(settings, games), atol=1e-5)
    assert table.visits.sum() == 200 * 7


def test_the_last_move_pays_a_win_a_loss_or_a_tie_and_each_player_has_its_memory():
    board = qlearn.Board()
    settings = learner.Settings(board=board, win_reward=50.0, loss_reward=-30.0, tie_reward=10.0)
    memory = random_games(settings, jax.random.uniform(KEY, (12, 200)))
    bonuses = set()
    for player, action, reward in zip(
        *(np.array(x).T for x in (memory.player, memory.action, memory.reward)), strict=True
    ):
        won = np.array([oracle.gain(board, set(action[:ply]), action[ply]) for ply in range(12)])
        assert (np.diff(player) != 0).tolist() == (won[:-1] == 0).tolist()
        bonus = {1: 50, -1: -30, 0: 10}[np.sign(won[player == player[-1]].sum() - 2)]
        assert reward.tolist() == [*won[:-1], won[-1] + bonus]
        bonuses.add(bonus)
    assert len(bonuses) == 3


@pytest.mark.parametrize("hits", [3, 4096])
def test_a_whole_batch_on_one_entry_moves_toward_the_mean_target(hits):
    settings = learner.Settings(board=BOARD)
    memory = random_games(settings, jnp.zeros((7, hits + 1)))
    rewards = np.append(np.linspace(1, 3, hits), 99)
    memory = memory._replace(reward=memory.reward.at[-1].set(rewards))
    table = learn(BOARD, learner.init(BOARD), memory, np.arange(hits + 1) < hits, 0.2, 0.8)
    assert table.q[2**6 - 1, 6] == pytest.approx(2 * (1 - 0.8**hits), rel=1e-4)
    assert table.visits.max() == hits and np.abs(table.q).max() <= 4


def test_training_does_not_depend_on_chunks_and_counts_exactly_its_games():
    settings = learner.Settings(board=BOARD, batch_size=16, games=1001)
    whole = learner.train(settings, learner.init(BOARD), None, KEY, 0, 63)
    parts = learner.train(settings, learner.init(BOARD), None, KEY, 0, 20)
    parts = learner.train(settings, parts, None, KEY, 20, 63)
    assert (whole.q == parts.q).all() and whole.visits[0].sum() == 1001


def test_the_work_of_a_batch_does_not_grow_with_the_table():
    board = qlearn.Board(3, 3)
    table = jax.eval_shape(lambda: learner.init(board))
    compiled = learner.train.lower(learner.Settings(board=board), table, None, KEY, 0, 1).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < table.q.size // 100  # No copy of it.


@pytest.mark.parametrize("board", [qlearn.Board(2, 2), qlearn.Board(1, 3)])
@pytest.mark.parametrize("folded", [False, True])
def test_with_the_box_reward_alone_q_becomes_the_exact_margin(board, folded):
    exact = {"learning_rate": 1.0, "discount": 1.0, "win_reward": 0.0, "loss_reward": 0.0}
    settings = learner.Settings(board=board, schedule=(("least_visited", 1.0),), **exact)
    fold = layout.folding(board) if folded else None
    table = learner.train(settings, learner.init(board, fold), fold, KEY, 0, 600)
    player = TablePlayer(board, table.q, fold)
    for drawn in oracle.positions(board)[::7]:
        wanted = {n + 1: oracle.move_value(board, drawn, n) for n in oracle.free(board, drawn)}
        assert player.move_values([n + 1 for n in drawn]) == pytest.approx(wanted, abs=1e-3)


def test_folding_has_one_row_for_each_class():
    assert len(layout.folding(qlearn.Board()).position) == 570  # By Burnside's lemma.
    with pytest.raises(ValueError, match="--learner=network"):
        dataclasses.replace(learner.Settings(board=BOARD), board=qlearn.Board(3, 4))


def test_exploration_weights_by_hand():
    q, free = jnp.array([1.0, 3, 9, 3]), jnp.array([True, True, False, True])
    assert exploration.greedy(q, free).tolist() == [0, 1, 0, 1]
    np.testing.assert_allclose(exploration.mitchell(q, free, np.log(2)), [0.25, 1, 0, 1], rtol=1e-6)
    assert exploration.mitchell(1e30 * q, free, np.log(1e30)).tolist() == [0, 1, 0, 1]
    visits = jnp.array([5, 7, 0, 5])
    assert exploration.least_visited(visits, free, 1).tolist() == [1, 0, 0, 1]
    assert exploration.least_visited(visits, free, 4).tolist() == [4, 2, 0, 4]


def test_pick_follows_the_weights_and_never_takes_a_zero():
    weights = jnp.array([0.0, 1, 0, 3, 0])
    picked = [exploration.pick(weights, u) for u in (0, 0.24, 0.26, 1)]
    assert picked == [1, 1, 3, 3]
