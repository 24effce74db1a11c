import jax
import numpy as np
import pytest

import ni
import qlearn
from experiments.benchmarks import scalar_games
from ni.game.engine import legal_actions
from tests.helpers import result


@pytest.mark.parametrize(
    "works",
    ["solve", pytest.param("q_learning,env_boxes,random_2x2,cfr_plus", marks=pytest.mark.slow)],
)
def test_the_benchmark_measures_both_sides(bluffbox, works):
    bluffbox("benchmark", f"--only={works}", "--quick", "--repeats=1", "--noscaling", "--out=a")
    for work in result("a")["works"]:
        assert work["peers"] and all(
            side["median"] > 0 for side in (work["ours"], *work["peers"].values())
        )


@pytest.mark.slow
def test_the_scalar_games_are_the_same_games():
    board, games = qlearn.Board(), np.arange(20_000)
    player = qlearn.make_player("random", board)
    ours = qlearn.play_games(player, player, jax.random.key(0), games)[0].scores.mean(0)
    theirs = scalar_games.boxes_games(scalar_games.neighbours(board), 10**5, 0) / 10**5
    np.testing.assert_allclose(ours, theirs, atol=0.04)

    rules, (table, seen, mask) = ni.Rules.preset("common"), scalar_games.new_table()
    for moves in range(1, 200, 9):
        scalar_games.dice_moves(table, seen, mask, moves, 0)
        mover, bid = table.turn
        shown = ni.Observation(
            mover, table.hands[mover], mover, mask, table.dice, bid, -1, table.bidders, np.False_
        )
        np.testing.assert_allclose(seen, ni.observation_tensor(rules, shown), atol=1e-6)
        assert (mask == legal_actions(rules, shown)).all()
