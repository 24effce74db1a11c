import dataclasses
import functools
import io
import itertools
from unittest import mock

import jax
import numpy as np
import pytest
from open_spiel.python.algorithms import exploitability

import ni
from ni.agents import endgames
from ni.agents.equilibrium import Equilibrium
from ni.equilibrium.full_tree import size, tree
from ni.equilibrium.sparse_tree import certificate, growth, rounds, solutions
from ni.equilibrium.sparse_tree import tree as trees
from ni.equilibrium.sparse_tree.solver import GameSolver, SolverBudget
from ni.equilibrium.sparse_tree.strategy import SparseStrategy
from ni.exploitability.policy_query import PolicyQuery
from ni.exploitability.search import BestResponseSearch
from ni.game import notation
from ni.interop import openspiel
from tests.oracles import dice as oracle
from tests.oracles.responses import best_response, best_responses_in_game

slow = functools.partial(pytest.param, marks=pytest.mark.slow)


def one_round(preset, dice, faces, **changes):
    return size.one_round(ni.Rules.preset(preset, dice=dice, faces=faces, **changes))


SMALL = one_round("classic", [2, 1], 3)
VARIANTS = [
    SMALL,
    slow(one_round("common", [1, 2], 3, wild="none")),
    slow(one_round("perudo", [2, 1], 3)),
    slow(one_round("openspiel", [1, 1], 4)),
    slow(one_round("classic", [1, 2], 3, order="face_first")),
    slow(one_round("classic", [2, 1], 3, wild_bids=False)),
    slow(one_round("common", [2, 1], 3, wild_bids=False, wild_opening=False)),
]
FLOORED = one_round("classic", [3, 3], 2, wild="none")


def grow(rules, iterations=150):
    wanted = [rules.dice] if rules.one_round else rounds.all_rounds(rules, sum(rules.dice))
    solver = GameSolver(rules, wanted, SolverBudget(0, iterations))
    state = solver.start()
    # A game that the oracle can walk is too small to have a floor of its own.
    with mock.patch.object(growth, "MIN_BIDS_FOR_CUTOFF", 0 if rules == FLOORED else 99):
        while not solver.is_finished(state):
            state = solver.advance(state)
    return solver.strategy(state)


grown = functools.cache(grow)


def slowly_found(strategy):
    stated = functools.cache(strategy.probabilities)
    return pytest.approx([best_response(strategy.rules, seat, stated) for seat in (0, 1)], abs=1e-9)


@pytest.mark.parametrize("rules", [*VARIANTS, slow(FLOORED)])
def test_the_certificate_is_what_a_slow_best_response_finds(rules):
    for strategy in (grown(rules, 3), grown(rules)):
        assert list(strategy.best_responses) == slowly_found(strategy)
    assert grown(rules).exploitability < (0.1 if rules == FLOORED else 0.04)
    assert grown(rules, 3).exploitability > 0.1
    assert grown(rules).books[rules.dice][1].low.any() == (rules == FLOORED)


@pytest.mark.slow
@pytest.mark.parametrize("rules", VARIANTS)
def test_the_bounds_hold_the_value_of_the_full_tree(rules):
    opening, second = grown(rules).best_responses
    assert -second - 1e-3 < ni.solve(rules, 500).value < opening + 1e-3


@pytest.mark.slow
def test_openspiel_confirms_the_certificate():
    rules = one_round("openspiel", [1, 1], 4)
    policy = openspiel.tabular_policy(grown(rules))
    theirs = exploitability.exploitability(openspiel.load_game(rules), policy)
    assert grown(rules).exploitability == pytest.approx(theirs, abs=1e-9)


def test_the_oracle_catches_a_certificate_that_forgets_the_raises_off_the_tree(monkeypatch):
    least = certificate._min_liar_payoffs
    monkeypatch.setattr(certificate, "_min_liar_payoffs", lambda *given: least(*given) + 9)
    strategy = grow(SMALL, 3)
    assert list(strategy.best_responses) != slowly_found(strategy)


def test_a_tree_that_hides_the_villains_raises_is_certified_as_poor(monkeypatch):
    honest = grown(SMALL).exploitability
    leaves = growth.TreeGrower._leaves.func
    monkeypatch.setattr(growth.TreeGrower, "_leaves", property(lambda self: leaves(self) & False))
    strategy = grow(SMALL)
    assert list(strategy.best_responses) == slowly_found(strategy)
    assert strategy.exploitability > honest + 0.05


@pytest.mark.parametrize("preset, passes", [("common", 1), slow("classic", 1), slow("perudo", 50)])
def test_a_whole_game_is_sure_of_what_it_says(preset, passes):
    rules = ni.Rules.preset(preset, players=2, dice=2, faces=2)
    strategy = grown(rules, 100)

    @functools.cache
    def probabilities_at(dice):
        one = dataclasses.replace(strategy, rules=rounds.round_rules(rules, dice))
        return functools.cache(one.probabilities)

    for (dice, seat), theirs in best_responses_in_game(rules, probabilities_at, passes).items():
        # The certificate charges the most for a hopeless call, which matters with an exact call.
        spare = -theirs - strategy.sure[dice][1 - seat]
        assert -1e-4 < spare < (1e-9 if preset == "common" else 0.01)
    assert (0.475 if preset == "perudo" else 0.485) < strategy.guarantee <= 0.5


@pytest.mark.parametrize("rules", [SMALL, slow(FLOORED), VARIANTS[-2]])
def test_the_agent_plays_the_book_but_makes_no_call_that_its_hand_proves_wrong(rules):
    strategy, replaced = grown(rules, 30), 0
    query = PolicyQuery(rules, Equilibrium(strategy).for_rules(rules), 256, jax.random.key(0))
    moves = [notation.to_move(action, rules) for action in range(rules.num_actions)]
    histories = [[]]
    for bids in histories:  # It grows as it goes, up to four bids.
        seat, made = len(bids) % 2, np.isin(moves[: rules.num_bids], bids)
        hands = [notation.to_faces(hand) for hand in tree.hands(rules, seat)[0]]
        played = query.chances(seat, np.arange(len(hands)), np.tile(made, (len(hands), 1)))
        for hand, chances in zip(hands, played, strict=True):
            stated = strategy.probabilities(hand, bids)
            raises = [move for move in stated if move.quantity]
            wrong = proved_wrong(rules, hand, bids) if bids and raises else []
            wanted = [0 if move in wrong else stated.get(move, 0) for move in moves]
            extra, moved = chances - wanted, sum(stated.get(call, 0) for call in wrong)
            assert extra.min() > -1e-6 and extra.sum() == pytest.approx(moved, abs=1e-6)
            assert extra[rules.num_bids :] == pytest.approx(0, abs=1e-6)
            replaced += moved > 0
        histories += [[*bids, move] for move in raises if len(bids) < 4]
    assert replaced


def proved_wrong(rules, hand, bids):
    first, last = ((bid.quantity, bid.face) for bid in (bids[0], bids[-1]))
    theirs = oracle.rolls(rules, sum(rules.dice) - len(hand))
    off = oracle.turns_wilds_off(rules, first)
    return [
        move
        for move, call in (("liar", "liar"), ("spot-on", "exact"))
        if not any(oracle.is_right(rules, [hand, roll], last, call, off) for roll in theirs)
    ]


def written(strategy):
    file = io.BytesIO()
    strategy.write(file)
    return dict(np.load(io.BytesIO(file.getvalue())))


def test_a_file_round_trips_and_an_illegal_book_is_refused(tmp_path):
    path, arrays = tmp_path / "strategy.npz", written(grown(SMALL))
    np.savez(path, **arrays)
    assert ni.load_strategy(path) == grown(SMALL) != grown(SMALL, 3)
    assert ni.load_strategy(path).best_responses == grown(SMALL).best_responses
    for field, value in {"parts": 200, "action": 0, "parent": 5, "faced": 99, "low": True}.items():
        name = f"2v1.1.{field}"
        np.savez(path, **arrays | {name: np.full_like(arrays[name], value)})
        with pytest.raises(ni.InputError, match="is damaged"):
            ni.load_strategy(path)


def test_a_damaged_tree_never_reaches_the_compiled_passes():
    solver = GameSolver(SMALL, [SMALL.dice], SolverBudget(0, 200))
    tree, duel = (
        solver.advance(solver.start()).trees[0],
        rounds.single_round_duel(SMALL, SMALL.dice, 0),
    )
    trees.check(duel, tree)
    for field, value in {"parent": 10**6, "action": 0, "ending": -1, "face": 99}.items():
        damaged = jax.tree.map(np.copy, tree)
        damaged[1].records[field][damaged[1].records["parent"] >= 0] = value
        with pytest.raises(ni.InputError, match="damaged"):
            trees.check(duel, damaged)


@pytest.mark.parametrize("rules, name", [(SMALL, "random"), slow(VARIANTS[-2].values[0], "ei")])
@pytest.mark.parametrize("short", [99, 0])
def test_a_search_brackets_the_best_response_and_closes_on_it(monkeypatch, rules, name, short):
    monkeypatch.setattr("ni.exploitability.search.FULL_SEARCH_MAX_BIDS", short)
    monkeypatch.setattr("ni.exploitability.search.MIN_RAISES_TRIED", 3)
    query = PolicyQuery(rules, ni.make_agent(name).for_rules(rules), 256, jax.random.key(0))
    for seat, truth in enumerate(ni.tabulate(rules, name).best_responses):
        duel = rounds.single_round_duel(rules, rules.dice, 1 - seat)
        rough, better, whole = (
            BestResponseSearch(duel, query, least).bounds() for least in (0.3, 0.03, 1e-200)
        )
        assert all(low - 1e-6 <= truth <= high + 1e-6 for low, high in (rough, better))
        assert np.ptp(rough) >= np.ptp(better) and np.ptp(rough) > 0.01
        assert whole == pytest.approx([truth] * 2, abs=1e-6)


@pytest.mark.slow
def test_other_rules_are_solved_once_and_then_read_from_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("BLUFFBOX_CACHE", str(tmp_path))
    monkeypatch.setattr(solutions, "FIRST_USE_BUDGET", SolverBudget(0.02, 100))
    rules = ni.Rules.preset("perudo", players=2, dice=2, calza_after_loss=True)
    games = ni.play_games(rules, ["equilibrium", "random"], jax.random.key(0), np.arange(200))
    assert not games.state.illegal.any() and np.mean(games.state.winner == games.seats[:, 0]) > 0.7
    first = endgames.equilibria_up_to(rules, 4)[2, 2]
    solutions._cached.cache_clear(), solutions._read.cache_clear()
    monkeypatch.setattr(solutions, "GameSolver", None)
    assert endgames.equilibria_up_to(rules, 4)[2, 2] == first


@pytest.mark.slow
def test_an_endgame_may_follow_a_start_with_more_dice_than_the_solver_takes(monkeypatch):
    monkeypatch.setattr(solutions, "FIRST_USE_BUDGET", SolverBudget(0.02, 10))
    assert len(endgames.equilibria_up_to(ni.Rules.preset("common", dice=8, wild="none"), 4)) == 6


@pytest.mark.slow
@pytest.mark.parametrize("rules", solutions.SHIPPED)
def test_the_shipped_solutions_are_sure_of_what_they_say(rules):
    shipped = solutions.solution(rules, 10)
    again = SparseStrategy.certified(rules, shipped.books)
    assert set(shipped.books) == set(itertools.product(range(1, 6), repeat=2))
    for dice, sure in shipped.sure.items():
        assert again.sure[dice] == pytest.approx(sure, abs=1e-9)
    assert again.guarantee > 0.48
    # Fewer dice put the rounds on another ladder.
    for table in (rules, dataclasses.replace(rules, dice=(2, 4))):
        games = ni.play_games(table, ["equilibrium"] * 2, jax.random.key(0), np.arange(4000))
        assert not games.state.illegal.any()
    low, high = (1 + shipped.sure[4, 2][0]) / 2, (1 - shipped.sure[2, 4][0]) / 2
    assert np.mean(games.state.winner == 1) == pytest.approx((low + high) / 2, abs=0.035)


@pytest.mark.slow
def test_ni_hands_over_to_the_shipped_solution_when_two_players_remain():
    rules = ni.Rules.preset("common", players=3)
    seat = ni.Seat(rules, "ni:principles=reader:equilibrium=10")
    book = dataclasses.replace(
        solutions.solution(rules, 10), rules=dataclasses.replace(rules, dice=(4, 5))
    )
    wanted, made = book.probabilities("25566", ["3x5"]), []
    for _ in range(300):
        seat.start_round([5, 0, 4], "25566", opener=2)
        seat.observe(2, "3x5")
        made.append(seat.decide())
    assert {move: made.count(move) / 300 for move in wanted} == pytest.approx(wanted, abs=0.1)
