import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from tests.oracles import boxes as oracle

BOARD = qlearn.Board(2, 2)


def rollout(env, steps, games=1):
    def one(key):
        def move(state, key):
            action = jax.random.categorical(key, jnp.where(state.legal_action_mask, 0, -jnp.inf))
            return env.step(state, action, jax.random.fold_in(key, 1)), (state, action)

        keys = jax.random.split(key, steps + 2)
        return jax.lax.scan(move, env.init(keys[0]), keys[1:])[1]

    return jax.device_get(jax.jit(jax.vmap(one))(jax.random.split(jax.random.key(0), games)))


def lowest(turn):
    return turn.legal[0]


@pytest.mark.parametrize("reward", ["game", "box"])
@pytest.mark.parametrize("opposed", [False, True])
@pytest.mark.slow
def test_it_agrees_with_the_plain_rules_through_resets(reward, opposed):
    env = qlearn.Env(BOARD, reward, True, [qlearn.PythonPlayer(BOARD, lowest)] * opposed)
    states, actions = jax.tree.map(lambda x: x[0], rollout(env, 150))
    drawn, owners, player, seats = set(), {}, 0, set()

    def draw(line):
        nonlocal player
        drawn.add(line)
        won = [box for box in oracle.boxes(2, 2) if line in box and box <= drawn]
        owners.update(dict.fromkeys(won, player))
        player ^= not won

    def reply(seat):
        while opposed and player != seat and len(drawn) < 12:
            draw(oracle.free(BOARD, drawn)[0])

    def lead():
        return sum(1 - 2 * owner for owner in owners.values())

    for step in range(150):
        if len(drawn) == 12:
            drawn, owners, player = set(), {}, 0
        reply(seat := states.current_player[step])
        boxes = [
            owners.get(box) == owner for owner in (seat, 1 - seat) for box in oracle.boxes(2, 2)
        ]
        assert states.observation[step].tolist() == [*(n in drawn for n in range(12)), *boxes, 1]
        assert seat == player and np.flatnonzero(
            states.legal_action_mask[step]
        ).tolist() == oracle.free(BOARD, drawn)
        before, seats = lead(), seats | {int(seat)}
        draw(int(actions[step]))
        reply(seat)
        paid = lead() - before if reward == "box" else np.sign(lead()) * (len(drawn) == 12)
        wanted = [(paid, -paid)[seat]] if opposed else [paid, -paid]
        assert states.rewards[step + 1].tolist() == wanted and states.terminated[step + 1] == (
            len(drawn) == 12
        )
    assert seats == {0, 1} and states.observation.shape[1:] == env.observation_shape


@pytest.mark.slow
def test_a_perfect_opponent_always_gets_its_margin():
    states, _ = rollout(qlearn.Env("2x2", "box", opponents=["perfect"]), 12, 200)
    margins, second = states.rewards.sum((1, 2)), states.current_player[:, 0] == 1
    assert 70 < second.sum() < 130 and margins[second].max() == -2 and margins[~second].max() <= 2
    assert states.terminated[:, -1].all() and states.legal_action_mask[:, -1].all()


@pytest.mark.slow
def test_a_limit_truncates_and_an_illegal_line_forfeits():
    states, _ = rollout(qlearn.Env(BOARD, max_moves=3), 4)
    assert states.truncated[0].tolist() == [0, 0, 0, 1, 1] and not states.terminated.any()
    env = qlearn.Env(BOARD, "box")
    ended = env.step(env.step(env.init(jax.random.key(0)), 3), 3)
    assert ended.terminated and ended.rewards.tolist() == [1, -1]


def test_replace_keeps_the_opponent_and_works_out_the_defaults_again():
    env = dataclasses.replace(qlearn.Env(BOARD, opponents="greedy"), board="3x3", reward="box")
    assert [(type(one).__name__, one.board) for one in env.opponents] == [
        ("GreedyPlayer", env.board)
    ]
    assert jax.eval_shape(env.init, jax.random.key(0)).rewards.shape == (1,)

    def shapes(learner):
        return jax.tree.map(np.shape, jax.eval_shape(learner.init, None, jax.random.key(0)))

    changed = dataclasses.replace(qlearn.NetworkLearner(), model="perceptron")
    assert shapes(changed) == shapes(qlearn.NetworkLearner(model="perceptron", width=256, depth=3))


def test_a_game_starts_from_a_position_and_its_end_outlasts_the_reset():
    env, key = qlearn.Env(BOARD, auto_reset=True, max_moves=1), jax.random.key(0)
    position = qlearn.step(BOARD, qlearn.init(BOARD), 4)
    state = env.init(key, position)
    assert state.current_player == 1 and not state.legal_action_mask[4]
    state, last = env.step(state, 7, key), qlearn.step(BOARD, position, 7)
    assert state.truncated and state.legal_action_mask.all()
    assert (env.final_observation(state) == qlearn.observation_tensor(BOARD, last, 0)).all()
