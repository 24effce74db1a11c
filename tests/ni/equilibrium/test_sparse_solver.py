"""The solver's schedule, the whole game's equilibrium, and the caches that only save time."""

import functools
import itertools
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import ni
from ni.equilibrium.sparse_tree import solutions
from ni.equilibrium.sparse_tree.solver import GameSolver, SolverBudget
from tests.helpers import ROOT, result
from tests.oracles import dice as oracle
from tests.oracles.responses import best_response


def policy_in_round(rules, dice, opener):
    """Returns probabilities(roll, bids) of `equilibrium`, as a `Seat` has it play."""
    agent = ni.make_agent("equilibrium").for_rules(rules)
    policy = jax.jit(functools.partial(agent.policy, rules, ()))
    names = [ni.to_move(a, rules).replace("calza", "spot-on") for a in range(rules.num_actions)]

    @functools.cache
    def probabilities(roll, bids):
        seat = ni.Seat(rules, "random", (opener + len(bids)) % 2)
        seat.start_round(dice, roll, opener)
        for turn, bid in enumerate(bids):
            seat.observe((opener + turn) % 2, bid)
        return dict(zip(names, policy(seat.decision()[1]).tolist(), strict=True))

    return probabilities


def best_response_in_game(rules, player):
    """Returns a best response's payoff against `equilibrium`, with the opening shared."""
    starts = list(itertools.product(*(range(1, n + 1) for n in rules.dice), (0, 1)))
    policies = {start: policy_in_round(rules, start[:2], start[2]) for start in starts}
    values = dict.fromkeys(starts, 0.0)
    for _, (*dice, opener) in itertools.product(range(12), starts):

        def payoff(own, call, right, dice=dice):
            caller = player if own else 1 - player
            left = oracle.dice_after(rules, dice, caller, 1 - caller, call, right)
            if 0 in left:
                return 1 if left[player] else -1
            return values[(*left, 1 - caller if call == "liar" and right else caller)]

        one = ni.Rules(**vars(rules) | {"dice": (dice[opener], dice[1 - opener])})
        values[(*dice, opener)] = best_response(
            one, player ^ opener, policies[(*dice, opener)], payoff
        )
    return (values[(*rules.dice, 0)] + values[(*rules.dice, 1)]) / 2


@pytest.mark.parametrize(
    "preset, dice, faces", [("perudo", [1, 1], 4), ("perudo", [1, 2], 2), ("classic", [2, 1], 2)]
)
@pytest.mark.slow
def test_equilibrium_is_that_of_the_whole_game(preset, dice, faces):
    rules = ni.Rules.preset(preset, dice=dice, faces=faces)
    exploitability = np.mean([best_response_in_game(rules, player) for player in (0, 1)])
    assert -1e-3 < exploitability < 0.008


@pytest.mark.slow
def test_a_whole_game_with_calza_and_unequal_dice_is_solved_stored_and_played(bluffbox):
    game = "--rules=perudo", "--dice=1,2", "--faces=3"
    out = bluffbox("dice_solve", *game, "--whole_game", "--target=0.003", "--out=a")
    assert "2 v 1 (seat 1 opens)" in out and len(result("a")["rounds"]) == 4
    assert all(np.ptp(one["win_bounds"]) < 0.01 for one in result("a")["rounds"])
    assert ni.load_strategy("a").guarantee == result("a")["guarantee"]
    bluffbox("dice_tournament", *game, "--agents=a,equilibrium", "--games=4000", "--out=b")
    low, high = result("b")["agents"][0]["ci95"]
    assert low < 0.5 < high


def solved(dice, effort):
    rules = ni.Rules.preset("common", dice=dice, one_round=True)
    solver = GameSolver(rules, [rules.dice], effort)
    state = solver.start()
    while not solver.is_finished(state):
        state = solver.advance(state)
    return state.solved[0].curve


@pytest.mark.slow
def test_a_near_miss_of_the_target_costs_little_more():
    *_, (iterations, *sure) = solved([2, 2], SolverBudget(0, 340))
    assert iterations < solved([2, 2], SolverBudget(-0.97 * np.mean(sure), 4000))[-1, 0] < 510


def test_a_near_miss_on_the_full_tree_costs_little_more(bluffbox):
    bluffbox("dice_solve", "--faces=3", "--iterations=64", "--noplot", "--out=a")
    target = 0.97 * result("a")["exploitability"]
    bluffbox("dice_solve", "--faces=3", f"--target={target}", "--noplot", "--out=b")
    assert result("b")["iterations"] < 100 and result("b")["exploitability"] <= target


@pytest.mark.slow
def test_a_solve_that_its_floor_has_stalled_loosens_it():
    iterations, *sure = solved([2, 4], SolverBudget(0.008, 4000))[-1]
    assert -np.mean(sure) <= 0.008 and iterations < 3000


def solve_apart(out, **environment):
    line = "--rules=common --dice=2,2 --target=0 --iterations=60 --noplot"
    command = [sys.executable, "-m", "experiments.dice_solve", *line.split(), f"--out={out}"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return ni.load_strategy(out)


@pytest.mark.slow
def test_a_solve_is_the_same_on_any_processor_and_with_any_cache_of_its_code(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "numba")}
    usual = solve_apart(tmp_path / "a", **cache)
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert solve_apart(tmp_path / "b", **plain | nowhere) == usual
    entries = list((tmp_path / "numba").rglob("*.nb?"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:40])
    assert entries and solve_apart(tmp_path / "c", **cache) == usual


def test_a_damaged_or_unwritable_cache_of_equilibria_costs_only_time(monkeypatch, tmp_path):
    def solution(cache):
        monkeypatch.setenv("BLUFFBOX_CACHE", str(cache))
        solutions._cached.cache_clear(), solutions._read.cache_clear()
        return solutions.solution(ni.Rules.preset(players=2, dice=1, faces=2), 2)

    first = solution(tmp_path)
    (entry,) = tmp_path.glob("equilibria/*")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:100])
    assert solution(tmp_path) == first and len(entry.read_bytes()) == len(whole)
    assert solution(entry) == first  # No folder can be made in a file.
