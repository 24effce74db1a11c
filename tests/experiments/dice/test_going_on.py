"""`--start` for `dice_solve` and `dice_train`, and handicaps."""

import dataclasses
import functools
import itertools
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
from tests.helpers import SAMPLES, result

SMALL = "--rules=openspiel", "--dice=1", "--faces=3", "--noplot"


def test_a_solve_that_goes_on_is_one_that_never_stopped(bluffbox):
    bluffbox("dice_solve", *SMALL, "--iterations=48", "--out=whole")
    bluffbox("dice_solve", *SMALL, "--iterations=20", "--out=a")
    bluffbox("dice_solve", "--start=a", "--iterations=28", "--noplot", "--out=b")
    assert ni.load_strategy("b") == ni.load_strategy("whole")
    assert result("b")["curve"]["iterations"] == [32, 48]

    Path("a/solver.npz").unlink()
    said = bluffbox("dice_solve", "--start=a", "--iterations=28", "--noplot", "--out=c")
    assert (
        "kept no regrets" in said and result("c")["exploitability"] < result("a")["exploitability"]
    )
    for flag, fault in ("--dice=2", "its own rules"), ("--target=0.9", "already"):
        assert fault in bluffbox("dice_solve", "--start=a", flag, fails=True)
    assert "not a dice_train run" in bluffbox("dice_train", "--start=a", fails=True)


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["common", "perudo"])
def test_a_whole_game_goes_on_from_its_trees_or_from_its_books(bluffbox, rules):
    game = f"--rules={rules}", "--dice=2", "--faces=3", "--whole_game", "--target=0", "--noplot"
    bluffbox("dice_solve", *game, "--iterations=220", "--out=whole")
    bluffbox("dice_solve", *game, "--iterations=100", "--out=a")
    bluffbox("dice_solve", "--start=a", "--iterations=120", "--noplot", "--out=b")
    first, later, whole = (result(name)["exploitability"] for name in ("a", "b", "whole"))
    assert later < min(1.15 * whole, first) and result("b")["iterations"] == 220

    for path in Path("a").glob("solver-*"):
        path.unlink()
    said = bluffbox("dice_solve", "--start=a", "--iterations=20", "--noplot", "--out=c")
    assert "kept no regrets" in said and result("c")["exploitability"] < 1.05 * first
    assert "how far" in bluffbox("dice_solve", "--start=a", fails=True)


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["actor_critic", "mmd:games=16:turns=16:width=16"])
def test_training_goes_on_from_what_was_learned_and_still_learns(bluffbox, learner):
    def policy(run):
        rules = ni.Rules.preset("openspiel", dice=1, faces=3)
        seen = ni.observe(ni.init(rules, jax.random.key(0)), 0)
        return np.asarray(ni.make_agent(run).policy(rules, (), seen))

    bluffbox("dice_train", *SMALL, f"--learner={learner}", "--moves=60000", "--out=a")
    bluffbox("dice_train", "--start=a", "--moves=60000", "--opponents=zi", "--noplot", "--out=b")
    before, after = result("a"), result("b")
    assert after["tables"] == before["tables"] and after["moves_before"] == before["moves"]
    start, end = before["curve"]["exploitability"][0], before["exploitability"]
    assert abs(after["curve"]["exploitability"][0] - end) < (start - end) / 3
    assert after["against"] == ["zi"] and np.abs(policy("a") - policy("b")).max() > 0.02
    assert "conflicts" in bluffbox("dice_train", "--start=a", "--learner=nfsp", fails=True)


@pytest.mark.slow
def test_training_goes_on_from_a_run_of_the_last_release(bluffbox):
    shutil.copytree(SAMPLES.with_name("version3") / "actor-critic", "a")
    assert "kept no critic" in bluffbox("dice_train", "--start=a", "--moves=1", "--noplot")


@functools.cache
def opener_wins(dice):
    """Returns the chance that the opener wins a game of three-faced dice between random players."""
    bids = list(itertools.product(range(1, sum(dice) + 1), (1, 2, 3)))

    @functools.cache
    def mover_wins(roll, standing, mover):
        ways = [1 - mover_wins(roll, bid, 1 - mover) for bid in range(standing + 1, len(bids))]
        if standing >= 0:
            quantity, face = bids[standing]
            loser = 1 - mover if roll.count(face) < quantity else mover
            loser_wins = opener_wins((dice[loser] - 1, dice[1 - loser])) if dice[loser] > 1 else 0
            ways.append(loser_wins if loser == mover else 1 - loser_wins)
        return np.mean(ways)

    rolls = itertools.product((1, 2, 3), repeat=sum(dice))
    return np.mean([mover_wins(roll, -1, 0) for roll in rolls])


@pytest.mark.slow
def test_a_handicap_is_worth_what_counting_says(bluffbox):
    game = "--rules=common --wild=none --faces=3 --dice=2,1"
    game += " --agents=random,random --games=1e5 --noplot"
    bluffbox("dice_tournament", *game.split(), "--fixed_seats", "--out=fixed")
    bluffbox("dice_tournament", *game.split(), "--out=turning")
    fixed, turning = result("fixed"), result("turning")
    assert fixed["agents"][0]["wins"] == fixed["by_seat"][0]["wins"]
    assert fixed["by_seat"][0]["win_rate"] == pytest.approx(opener_wins((2, 1)), abs=0.005)
    either_opens = (opener_wins((2, 1)) + 1 - opener_wins((1, 2))) / 2
    assert turning["by_seat"][0]["win_rate"] == pytest.approx(either_opens, abs=0.005)
    assert abs(either_opens - opener_wins((2, 1))) > 0.009
    assert turning["agents"][0]["win_rate"] == pytest.approx(0.5, abs=0.005)


@dataclasses.dataclass(frozen=True)
class Dealer(ni.Learner):
    """Reports a number from the dice of its first games, and one from each step's key."""

    moves_per_step = 1

    def init(self, env, key):
        return jax.vmap(env.init)(jax.random.split(key, 16))

    def step(self, env, state, key):
        dealt = state.game.hands.ravel() @ np.arange(state.game.hands.size)
        return state, {"dealt": dealt, "drawn": jax.random.uniform(key)}

    def agent(self, env, state):
        return ni.make_agent("random")


@pytest.mark.slow
def test_training_that_goes_on_deals_new_dice_each_time(bluffbox):
    bluffbox("dice_train", *SMALL, f"--learner={__name__}.Dealer", "--moves=1", "--out=a")
    bluffbox("dice_train", "--start=a", "--moves=1", "--noplot", "--out=b")
    bluffbox("dice_train", "--start=b", "--moves=1", "--noplot", "--out=c")
    for metric in ("dealt", "drawn"):
        assert len({result(run)["curve"][metric][0] for run in "abc"}) == 3
