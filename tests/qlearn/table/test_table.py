import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from bluffbox_common.pytree_base import with_fields
from qlearn.table import exploration, layout, q_learning
from qlearn.table.player import TablePlayer
from tests.oracles import boxes as oracle

BOARD, KEY = qlearn.Board(1, 2), jax.random.key(0)
REWARDS = {"box_reward": 0.7, "win_reward": 3.0, "loss_reward": -1.0, "tie_reward": 0.4}


@jax.jit
def random_games(learner, uniform):
    positions = q_learning.play(with_fields(learner, exploration="random"), learner.init(), uniform)
    memory, lead = q_learning.remember(learner, positions)
    return memory.with_last_reward(learner.result_reward(lead))


def halfway(move):
    return (
        move.reward
        + move.discount * move.sign * (move.best_next + move.next_q[move.next_action]) / 2
    )


def hysteretic(move, error):
    return jnp.where(error > 0, 0.5, 0.05)


def one_over_n(move, error):
    return 1 / (move.visits + 1)


def by_position(move, error):
    """It reads every field that says where the move was made."""
    return (1 + move.action + move.free @ np.arange(7) + (move.q > 0.01)) / 40


def sequential(learner, games):
    """The algorithms as they are described, one update at a time. A game is its lines and coins."""
    q, visits = np.zeros((2, 2, 2**BOARD.lines, BOARD.lines))
    for number, (lines, coins) in enumerate(games):
        movers, won = [0], [oracle.gain(BOARD, lines[:ply], line) for ply, line in enumerate(lines)]
        for boxes in won:
            movers.append(movers[-1] ^ (not boxes))
        plies = [ply for ply in range(7) if not learner.opponent or movers[ply] == number % 2]
        steps = list(zip(plies, [*plies[1:], 7], strict=True))
        for ply, later in steps[:: -1 if learner.order == "reverse" else 1]:
            net = [
                boxes if mover == movers[ply] else -boxes
                for boxes, mover in zip(won, movers, strict=False)
            ]
            target, side = learner.box_reward * sum(net[ply:later]), coins[ply]
            if later == 7:
                target += {1: learner.win_reward, -1: learner.loss_reward, 0: learner.tie_reward}[
                    np.sign(sum(net))
                ]
            else:
                own, other = q[[side, 1 - side], oracle.mask(lines[:later])]
                best = max(oracle.free(BOARD, lines[:later]), key=own.__getitem__)
                onward = {
                    "sarsa": own[lines[later]],
                    "double": other[best],
                    halfway: (own[best] + own[lines[later]]) / 2,
                }.get(learner.update, own[best])
                same = movers[later] == movers[ply] or learner.update == "literal"
                target += learner.discount * (onward if same else -onward)
            entry = side, oracle.mask(lines[:ply]), lines[ply]
            visits[entry] += 1
            rate = {
                hysteretic: 0.5 if target > q[entry] else 0.05,
                one_over_n: 1 / visits[entry],
                by_position: (1 + lines[ply] + sum(lines[ply:]) + (q[entry] > 0.01)) / 40,
            }.get(learner.learning_rate, learner.learning_rate)
            q[entry] += rate * (target - q[entry])
    return q if learner.update == "double" else q[0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"update": "literal"},
        {"order": "forward"},
        {"update": "sarsa", "exploration": "epsilon_greedy"},
        {"update": "double"},
        {"update": halfway},
        {"learning_rate": hysteretic},
        {"learning_rate": one_over_n, "update": "double"},
        {"learning_rate": by_position, "opponent": "lowest"},
        {"opponent": "lowest"},
        {"opponent": "lowest", "update": "sarsa"},
    ],
)
@pytest.mark.slow
def test_a_batch_of_one_is_the_sequential_algorithm(options):
    if "opponent" in options:
        options = options | {"opponent": TablePlayer(BOARD, jnp.zeros((128, 7)))}
    learner = qlearn.TableLearner(
        board=BOARD, batch_size=1, games=200, **{"exploration": "random"} | REWARDS | options
    )
    table, games = learner.init(KEY), []
    for number in range(200):
        before, table = np.asarray(table.visits), learner.train(table, KEY, number, number + 1)
        visited = {
            row: (side, line)
            for side, row, line in np.argwhere((table.visits - before).reshape(-1, 128, 7))
        }
        lines, coins = [], []
        for _ in range(
            7
        ):  # The visits tell the learner's moves. The opponent draws the lowest line.
            side, line = visited.get(oracle.mask(lines), (0, oracle.free(BOARD, lines)[0]))
            lines, coins = [*lines, int(line)], [*coins, side]
        games.append((lines, coins))
    np.testing.assert_allclose(table.q, sequential(learner, games), atol=1e-5)
    assert table.visits.sum() == 200 * 7 or (learner.opponent and table.visits[0].sum() == 100)
    assert len({tuple(lines) for lines, _ in games}) > 30


def test_the_last_move_pays_a_win_a_loss_or_a_tie_and_each_player_has_its_memory():
    board = qlearn.Board()
    learner = qlearn.TableLearner(board=board, win_reward=50.0, loss_reward=-30.0, tie_reward=10.0)
    memory = random_games(learner, jax.random.uniform(KEY, (12, 200)))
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
@pytest.mark.slow
def test_a_whole_batch_on_one_entry_moves_toward_the_mean_target(hits):
    learner = qlearn.TableLearner(board=BOARD)
    memory = random_games(learner, jnp.zeros((7, hits + 1)))
    rewards = np.append(np.linspace(1, 3, hits), 99)
    memory = memory._replace(reward=memory.reward.at[-1].set(rewards))
    table = q_learning.update(learner, learner.init(), memory, np.arange(hits + 1) < hits, KEY)
    assert table.q[2**6 - 1, 6] == pytest.approx(2 * (1 - 0.8**hits), rel=1e-4)
    assert table.visits.max() == hits and np.abs(table.q).max() <= 4


@pytest.mark.slow
def test_rates_that_differ_weight_the_targets_of_a_batch():
    learner = qlearn.TableLearner(board=BOARD, learning_rate=hysteretic)
    memory = random_games(learner, jnp.zeros((7, 5)))
    memory = memory._replace(reward=memory.reward.at[-1].set(np.array([1, 2, -3, -3, 99])))
    table = q_learning.update(learner, learner.init(), memory, np.arange(5) < 4, KEY)
    rates = np.array([0.5, 0.5, 0.05, 0.05])
    wanted = np.average([1, 2, -3, -3], weights=rates) * (1 - (1 - rates.mean()) ** 4)
    assert table.q[2**6 - 1, 6] == pytest.approx(wanted, rel=1e-5)


@pytest.mark.slow
def test_a_function_that_gives_a_constant_rate_learns_as_that_number_does():
    options = {"board": BOARD, "games": 500, "batch_size": 64, "exploration": "random"}
    learners = (qlearn.TableLearner(learning_rate=r, **options) for r in (0.3, lambda *_: 0.3))
    by_number, by_function = (one.train(one.init(), KEY).q for one in learners)
    np.testing.assert_allclose(by_function, by_number, atol=1e-5)


@pytest.mark.slow
def test_training_depends_on_neither_chunks_nor_vmap_and_counts_exactly_its_games():
    learner, keys = (
        qlearn.TableLearner(board=BOARD, batch_size=16, games=1001),
        jax.random.split(KEY),
    )
    whole = learner.train(learner.init(), keys[1])
    parts = learner.train(learner.train(learner.init(), keys[1], 0, 20), keys[1], 20)
    assert (whole.q == parts.q).all() and whole.visits[0].sum() == 1001
    seeds = jax.vmap(lambda key: learner.train(learner.init(key), key))(keys)
    assert (seeds.visits[1] == whole.visits).all() and (seeds.visits[0] != whole.visits).any()
    np.testing.assert_allclose(seeds.q[1], whole.q, atol=1e-5)


@pytest.mark.parametrize("update", ["negamax", "double"])
@pytest.mark.slow
def test_the_work_of_a_batch_does_not_grow_with_the_table(update):
    learner = qlearn.TableLearner(board="3x3", update=update)
    table = jax.eval_shape(learner.init)
    compiled = jax.jit(learner.train, donate_argnums=0).lower(table, KEY).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < table.q.size // 100  # No copy of it.


EXACT = {
    "learning_rate": 1.0,
    "discount": 1.0,
    "win_reward": 0.0,
    "loss_reward": 0.0,
    "exploration": "least_visited",
    "games": 150_000,
}


@pytest.mark.parametrize("board", [qlearn.Board(2, 2), qlearn.Board(1, 3)])
@pytest.mark.parametrize("folded", [False, True])
def test_with_the_box_reward_alone_q_becomes_the_exact_margin(board, folded):
    learner = qlearn.TableLearner(board=board, symmetries=folded, **EXACT)
    player = learner.player(learner.train(learner.init(), KEY))
    for drawn in oracle.positions(board)[::7]:
        wanted = {n + 1: oracle.move_value(board, drawn, n) for n in oracle.free(board, drawn)}
        assert player.move_values([n + 1 for n in drawn]) == pytest.approx(wanted, abs=1e-3)


@pytest.mark.optimised
@pytest.mark.slow
def test_a_folded_table_learns_the_exact_margins_from_a_perfect_opponent():
    board = qlearn.Board()
    learner = qlearn.TableLearner(symmetries=True, opponent=qlearn.make_player("perfect"), **EXACT)
    player = learner.player(learner.train(learner.init(), KEY))
    for drawn in (frozenset(), frozenset({0}), frozenset({11})):
        wanted = {n + 1: oracle.move_value(board, drawn, n) for n in oracle.free(board, drawn)}
        assert player.move_values([n + 1 for n in drawn]) == pytest.approx(wanted, abs=1e-3)


def test_an_own_rule_sees_its_progress_and_cannot_pick_a_drawn_line():
    def rule(situation):
        return jnp.arange(7) == jnp.where(situation.progress < 0.25, 2, 5)

    learner = qlearn.TableLearner(board=BOARD, exploration=rule, games=100, batch_size=5)
    visits = learner.train(learner.init(), KEY).visits
    assert visits[0].tolist() == [0, 0, 25, 0, 0, 75, 0] and visits.sum() == 700
    assert visits[1 << 5, 5] == 0 and np.count_nonzero(visits[1 << 5]) == 6


def test_epsilon_falls_over_the_run():
    learner = qlearn.TableLearner(
        board=BOARD,
        exploration="epsilon_greedy",
        games=40_000,
        epsilon=0.8,
        epsilon_end=0.0,
        learning_rate=0.0,
        batch_size=100,
    )
    start = learner.init(start=TablePlayer(BOARD, jnp.zeros((128, 7)).at[0, 3].set(1)))
    for span, epsilon in (((0, 200), 0.6), ((200, 400), 0.2)):
        share = learner.train(start, KEY, *span).visits[0, 3] / 20_000
        assert share == pytest.approx(1 - epsilon * 6 / 7, abs=0.015)


def test_folding_has_one_row_for_each_class():
    assert len(layout.folding(qlearn.Board()).position) == 570  # By Burnside's lemma.


@pytest.mark.parametrize(
    "options, message",
    [
        ({"board": "3x4"}, "--learner=network"),
        ({"learning_rate": 2}, "from 0 to 1"),
        ({"update": "minimax"}, "negamax, literal"),
        ({"exploration": [("random", 0)]}, "positive shares"),
        ({"opponent": "chains"}, "make_player"),
        ({"update": lambda move: move.next_q}, "one number"),
        ({"learning_rate": lambda move, error: move.free}, "a learning rate must be one number"),
        ({"learning_rate": lambda move, error: -0.1}, "always from 0 to 1"),
        ({"exploration": lambda situation: 1.0}, "a weight for each line"),
        ({"opponent": qlearn.PythonPlayer(BOARD, lambda turn: 1)}, "line 1 is already drawn"),
    ],
)
def test_a_bad_learner_is_named(options, message):
    with pytest.raises(qlearn.InputError, match=message):
        learner = qlearn.TableLearner(
            **{"board": BOARD, "games": 4, "batch_size": 4, "exploration": "random"} | options
        )
        learner.player(learner.train(learner.init(), KEY))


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
    picked = [exploration.sample_index(weights, u) for u in (0, 0.24, 0.26, 1)]
    assert picked == [1, 1, 3, 3]


@pytest.mark.parametrize("k", [1e-30, 0.5, 1, 3, 1e30])
def test_mitchells_weights_are_in_proportion_to_k_to_the_q_for_any_k(k):
    q, free = np.float32([0, 4, -3, 1, 9]), np.array([True, True, True, True, False])
    weights = np.asarray(exploration.mitchell(q, free, jnp.log(k)), float)
    exact = free * k ** q.astype(float).clip(max=4)
    assert weights / weights.sum() == pytest.approx(exact / exact.sum(), abs=1e-6)
