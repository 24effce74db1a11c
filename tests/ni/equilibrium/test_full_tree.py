import dataclasses
import functools
import io
import json

import jax
import numpy as np
import pytest
from open_spiel.python.algorithms import exploitability

import ni
from ni.equilibrium.full_tree import cfr, tree
from ni.interop import openspiel
from tests.oracles import dice as oracle
from tests.oracles.responses import best_response

solve = functools.cache(ni.solve)
TINY = ni.Rules.preset("openspiel", dice=1, faces=3)


@pytest.mark.parametrize(
    "rules, value",
    [
        (ni.Rules.preset("openspiel", dice=1), -7 / 258),
        (ni.Rules.preset("common", 2, 1, faces=3, wild="none"), -1 / 9),
        (ni.Rules.preset("common", 2, 1, faces=4, wild="none"), -1 / 8),
        (ni.Rules.preset("common", 2, 1, faces=6, wild="none"), -1 / 9),
    ],
)
@pytest.mark.optimised
@pytest.mark.slow
def test_published_game_values(rules, value):
    assert solve(rules).value == pytest.approx(value, abs=1e-4)
    assert solve(rules).exploitability <= 2e-4


@pytest.mark.parametrize("faces, wanted", [(4, 0.6550595238), (6, 0.7807443232)])
def test_published_exploitability_of_uniform_play(faces, wanted):
    rules = ni.Rules.preset("openspiel", dice=1, faces=faces)
    assert ni.tabulate(rules, "random").exploitability == pytest.approx(wanted, abs=1e-9)


def test_published_number_of_information_states():
    assert tree.information_states(ni.Rules.preset("openspiel", dice=1)) == 24_576


def test_information_states_leave_out_the_bids_that_are_barred():
    rules = ni.Rules.preset("common", 2, 1, faces=3, wild_bids=False)

    def nodes(bids):
        off = bool(bids) and oracle.turns_wilds_off(rules, bids[0])
        legal = oracle.legal(rules, rules.dice, bids[-1] if bids else None, opened_wild=off)
        return 1 + sum(nodes([*bids, move]) for move in legal if move != "liar")

    assert tree.information_states(rules) == 3 * nodes([])


@pytest.mark.parametrize("algorithm", cfr.ALGORITHMS)
def test_every_algorithm_converges_and_openspiel_confirms_it(algorithm):
    early, late = (ni.solve(TINY, iterations, algorithm) for iterations in (10, 300))
    assert late.exploitability < early.exploitability / 10
    for strategy in (early, late):
        theirs = exploitability.exploitability(
            openspiel.load_game(TINY), openspiel.tabular_policy(strategy)
        )
        assert strategy.exploitability == pytest.approx(theirs, abs=1e-9)


def test_openspiel_confirms_an_agent_with_two_dice():
    rules = ni.Rules.preset("openspiel", dice=2, faces=2)
    strategy = ni.tabulate(rules, "ei")
    theirs = exploitability.exploitability(
        openspiel.load_game(rules), openspiel.tabular_policy(strategy)
    )
    assert strategy.exploitability == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize(
    "name, house",
    [("perudo", {}), ("classic", {"wild_bids": False}), ("common", {"wild_ends": True})],
)
@pytest.mark.slow
def test_unequal_dice_and_exact_calls_agree_with_brute_force(name, house):
    rules = ni.Rules.preset(name, dice=[2, 1], faces=3, **house)
    strategy = ni.solve(rules, 30)
    for seat in (0, 1):
        wanted = best_response(rules, seat, functools.cache(strategy.probabilities))
        assert strategy.best_responses[seat] == pytest.approx(wanted, abs=1e-9)
    assert ni.solve(rules).exploitability < 2e-4


def test_an_agent_with_memory_is_tabulated_as_it_plays_in_a_seat():
    rules = ni.Rules.preset("classic", 2, 1, faces=3, one_round=True)
    policy = jax.jit(functools.partial(ni.make_agent("ei").policy, rules))

    @functools.cache
    def probabilities(hand, bids):
        seat = ni.Seat(rules, "ei", len(bids) % 2)
        seat.start_round(rules.dice, hand, 0)
        for turn, bid in enumerate(bids):
            seat.observe(turn % 2, bid)
        chances = policy(*seat.decision()[:2]).tolist()
        return {ni.to_move(action, rules): p for action, p in enumerate(chances)}

    wanted = [best_response(rules, seat, probabilities) for seat in (0, 1)]
    assert ni.tabulate(rules, "ei").best_responses == pytest.approx(wanted, abs=1e-6)


@dataclasses.dataclass(frozen=True)
class SecretlyRandom(ni.Agent):
    def act(self, rules, memory, observation, key):
        return ni.make_agent("random").act(rules, memory, observation, key)


def test_a_sampling_agent_approaches_its_true_exploitability():
    true = ni.tabulate(TINY, "random").exploitability
    assert ni.tabulate(TINY, SecretlyRandom(), 4096).exploitability == pytest.approx(true, abs=0.01)


@pytest.mark.slow
def test_the_equilibrium_agent_plays_its_strategy_and_ni_can_switch_to_it():
    rough = ni.solve(TINY, 10)
    agent = ni.agents.equilibrium.Equilibrium(rough)
    assert ni.tabulate(TINY, agent).best_responses == pytest.approx(rough.best_responses, abs=1e-6)
    plain, switching = ni.NI(principles="soft", rollouts=2), ni.NI(equilibrium=2)
    assert ni.tabulate(TINY, switching, 1024).exploitability < 0.05
    assert ni.tabulate(TINY, plain, 16).exploitability > 0.2


@pytest.mark.slow
def test_the_equilibrium_agent_plays_whole_games_and_refuses_other_rules():
    rules, key = ni.Rules.preset("perudo", dice=[2, 1], faces=2), jax.random.key(0)
    games = ni.play_games(rules, ["equilibrium", "random"], key, np.arange(400))
    assert not games.state.illegal.any() and np.mean(games.state.winner == games.seats[:, 0]) > 0.6
    with pytest.raises(ValueError, match="faces=3, not 2"):
        ni.play_games(rules, [ni.agents.equilibrium.Equilibrium(solve(TINY)), "zi"], key, [0])


def test_a_game_too_large_names_its_size_and_the_largest_that_fits():
    with pytest.raises(ValueError, match=r"2\^60 public nodes.* GB.*largest that fits is dice 2,1"):
        ni.solve(ni.Rules.preset("openspiel"))
    with pytest.raises(ValueError, match="two players"):
        ni.solve(ni.Rules.preset())


def test_a_strategy_file_round_trips_and_damage_is_reported(tmp_path):
    path, data = tmp_path / "strategy.npz", io.BytesIO()
    solve(TINY).write(data)
    path.write_bytes(data.getvalue())
    assert ni.load_strategy(tmp_path).value == pytest.approx(solve(TINY).value, abs=1e-6)
    arrays = dict(np.load(path))
    newer = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 9}).encode()
    changes = {
        "format version 9": {"header": np.frombuffer(newer, np.uint8)},
        "has the wrong dtype or shape": {"raises0": np.zeros(3)},
        "not probabilities": {"raises0": arrays["raises0"] * np.nan},
        "damaged": {"calls1": np.array([print], object)},
    }
    for message, change in changes.items():
        np.savez(path, **arrays | change)
        with pytest.raises(ValueError, match=message):
            ni.load_strategy(path)
    path.write_bytes(data.getvalue()[:-40])
    with pytest.raises(ValueError, match="damaged"):
        ni.load_strategy(path)
