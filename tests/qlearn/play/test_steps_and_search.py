import json

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

import qlearn
from qlearn.interop.mctx import recurrent_fn
from tests.oracles import boxes as oracle

BOARD, KEY = qlearn.Board(1, 2), jax.random.key(0)


def test_the_steps_of_games_follow_the_plain_rules():
    player = qlearn.make_player("random", BOARD)
    games = qlearn.play_games(player, player, KEY, np.arange(20))
    steps = qlearn.steps_of(BOARD, games)
    assert steps.valid.all() and (steps.end.scores == games[0].scores).all()
    masks, movers = steps.state.legal_action_mask.tolist(), steps.state.current_player.tolist()
    for lines, free, players in zip(steps.action.tolist(), masks, movers, strict=True):
        mover = 0
        for ply, line in enumerate(lines):
            assert np.flatnonzero(free[ply]).tolist() == oracle.free(BOARD, set(lines[:ply]))
            assert players[ply] == mover
            mover ^= not oracle.gain(BOARD, set(lines[:ply]), line)


def test_a_log_may_stop_early_and_is_checked(tmp_path):
    def steps_of(*games):
        (log := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, games)))
        return qlearn.steps_of("1x2", log)

    steps = steps_of({"lines": [1, 3, 5, 6], "scores": [0, 1]}, {"lines": "a1-b1, 7"})
    assert steps.action.tolist() == [[0, 2, 4, 5, -1, -1, -1], [2, 6, -1, -1, -1, -1, -1]]
    assert steps.valid.sum(1).tolist() == [4, 2] and not steps.end.terminated.any()
    with pytest.raises(qlearn.InputError, match=r"line 2: .*already drawn"):
        steps_of({"lines": [1]}, {"lines": [2, 2]})
    with pytest.raises(qlearn.InputError, match=r"give \[0, 1\]"):
        steps_of({"lines": [1, 3, 5, 6], "scores": [1, 0]})


@pytest.mark.slow
def test_a_runs_log_needs_its_own_board(bluffbox):
    bluffbox(
        "boxes_evaluate", "--player=random", "--board=1x2", "--games=3", "--log_games", "--out=a"
    )
    assert qlearn.steps_of(BOARD, "a").end.terminated.tolist() == [True] * 6
    with pytest.raises(qlearn.InputError, match="from a 1x2 board"):
        qlearn.steps_of("2x1", "a")


@pytest.mark.slow
@pytest.mark.parametrize("auto_reset", [False, True])
def test_a_search_with_no_knowledge_finds_the_perfect_moves(auto_reset):
    env, board = qlearn.Env("2x2", reward="box", auto_reset=auto_reset), qlearn.Board()
    orders = np.argsort(np.random.RandomState(0).rand(40, 12))[:, :8]

    def after(lines):
        return jax.lax.scan(lambda s, a: (env.step(s, a, KEY), None), env.init(KEY), lines)[0]

    def nothing(params, seen):
        return jnp.zeros((len(seen), 12)), jnp.zeros(len(seen))

    @jax.jit
    def search(states):
        logits, value = nothing((), states.observation)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=states)
        expand, drawn = recurrent_fn(env, nothing), ~states.legal_action_mask
        return mctx.gumbel_muzero_policy((), KEY, root, expand, 400, drawn, gumbel_scale=0).action

    exact = qlearn.solve(board)
    for lines, line in zip(orders + 1, search(jax.vmap(after)(orders)).tolist(), strict=True):
        values = exact.move_values(lines.tolist())
        assert values[line + 1] == max(values.values())
