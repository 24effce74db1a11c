import csv
import os
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
import qlearn
from experiments.benchmarks import ours, scalar_games, scalar_rollouts, timing
from experiments.studies.sampling import example_seat
from ni.game.engine import legal_actions
from tests.helpers import result


def test_a_rate_is_units_over_time_without_the_call_that_compiles(monkeypatch):
    now, calls = [0.0], []

    def side(name, units, seconds):
        def work(seed):
            now[0] += seconds + 30 * (name not in calls)
            calls.append(name)
            return units

        return lambda: work

    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])
    fast, slow = timing.measure([side("a", 100, 0.5), side("b", 6, 2)], 2, 1, 0)
    assert (fast["median"], slow["median"], fast["compile_seconds"]) == (200, 3, 30)
    assert "".join(calls) == "ab" + "aab" * 2  # They take turns.


@pytest.mark.skipif(not timing.CAN_PIN_TO_ONE_CORE, reason="needs Linux")
def test_only_the_chosen_side_is_held_to_one_core():
    def side():
        return lambda seed: cores.append(len(os.sched_getaffinity(0))) or 1

    cores, every = [], len(os.sched_getaffinity(0))
    timing.measure([side, side], 2, 0, 0, on_one_core=[1])
    assert cores[2:] == [every, 1, every, 1] and len(os.sched_getaffinity(0)) == every


@pytest.mark.slow
def test_our_side_counts_the_work_that_it_was_given():
    assert ours.q_learning(1000)(0) == 1000
    assert ours.q_learning_seeds(1, 300, 3)(0) == 900
    assert ours.random_boxes(1, qlearn.Board(), 128)(0) == 128
    assert ours.plain_boxes(1, qlearn.Board())(0) == 256 * 12
    assert ours.solving(qlearn.Board(1, 2))(0) == 2**7


@pytest.mark.parametrize(
    "works",
    ["solve", pytest.param("q_learning,env_boxes,random_2x2,cfr_plus", marks=pytest.mark.slow)],
)
def test_the_benchmark_measures_both_sides(bluffbox, works):
    bluffbox("benchmark", f"--only={works}", "--quick", "--repeats=1", "--noscaling", "--out=a")
    rows = csv.DictReader(Path("a/speeds.csv").read_text().splitlines())
    tabled = {(row["work"], row["side"]): float(row["median"]) for row in rows}
    assert [work["name"] for work in result("a")["works"]] == works.split(",")
    for work in result("a")["works"]:
        assert work["peers"] and ("one_core" in work) == ("Numba" in work["peers"])
        for name, side in {"bluffbox": work["ours"], **work["peers"]}.items():
            assert tabled[work["name"], name] == pytest.approx(side["median"])


@pytest.mark.slow
def test_the_scalar_games_are_the_same_games():
    board, games = qlearn.Board(), np.arange(20_000)
    player = qlearn.make_player("random", board)
    ours = qlearn.play_games(player, player, jax.random.key(0), games)[0].scores.mean(0)
    theirs = scalar_games.boxes_games(scalar_games.box_masks(board), 10**5, 0) / 10**5
    np.testing.assert_allclose(ours, theirs, atol=0.04)

    rules, (table, seen, mask) = ni.Rules.preset("common"), scalar_games.allocate_dice_arrays()
    for moves in range(1, 200, 9):
        scalar_games.dice_moves(table, seen, mask, moves, 0)
        mover, bid = table.turn
        shown = ni.Observation(
            mover, table.hands[mover], mover, mask, table.dice, bid, -1, table.bidders, np.False_
        )
        np.testing.assert_allclose(seen, ni.observation_tensor(rules, shown), atol=1e-6)
        assert (mask == legal_actions(rules, shown)).all()


@pytest.mark.slow
def test_the_scalar_rollouts_are_the_same_rollouts():
    seat, draws = example_seat("ni:rollouts=2048"), 200_000
    ours = jax.jit(seat.agent.evaluate, static_argnums=0)(seat.rules, *seat.decision())
    theirs = scalar_rollouts.mean_rewards(scalar_rollouts.rollout_inputs(seat), draws, 0)
    raises = np.flatnonzero(np.isfinite(ours.value[:-2]))
    assert (np.flatnonzero(theirs) == raises).all()
    noise = np.hypot(ours.stderr[raises], 0.03 / draws**0.5)  # A reward varies by under 0.03.
    assert (np.abs(ours.value[raises] - theirs[raises]) < 4 * noise).all()
