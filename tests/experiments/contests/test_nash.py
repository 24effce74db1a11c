import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.contests import nash, ratings, schedule

CYCLE = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def test_copies_share_their_weight_in_a_cycle():
    copied = [0, 1, 2, 2]
    assert nash.weights(CYCLE) == pytest.approx([1 / 3] * 3)
    found = nash.weights(0.4 * CYCLE[np.ix_(copied, copied)])
    assert found == pytest.approx([1 / 3, 1 / 3, 1 / 6, 1 / 6], abs=1e-6)
    assert nash.weights(np.zeros((5, 5))) == pytest.approx([0.2] * 5)


def test_an_outsider_can_hold_the_mix_away_from_even():
    """0 and 1 draw. 2 beats 0 by 3 and loses to 1 by 1, so 1 needs at least three quarters."""
    payoff = np.array([[0, 0, -3], [0, 0, 1], [3, -1, 0]]) / 4
    assert nash.weights(payoff) == pytest.approx([0.25, 0.75, 0], abs=1e-6)


def test_one_who_leads_everyone_narrowly_gets_all_the_weight_but_not_the_best_rating():
    wins = np.array([[0, 55, 55, 55], [45, 0, 95, 95], [45, 5, 0, 50], [45, 5, 50, 0]])
    pairs = np.transpose(np.triu_indices(4, 1))
    seats = np.eye(4)[pairs].sum(1)
    won = np.array([wins[a, b] * np.eye(4)[a] + wins[b, a] * np.eye(4)[b] for a, b in pairs])
    assert ratings.fit(ratings.TableResults(seats, won))[0].argmax() == 1
    assert nash.weights(nash.payoffs(wins)).tolist() == [1, 0, 0, 0]


@settings(max_examples=40)
@given(st.integers(2, 30), st.sampled_from([2, 3, 1000]), st.integers(0, 2**31))
def test_no_entrant_beats_the_mix(count, most, seed):
    payoff = nash.payoffs(np.random.RandomState(seed).randint(most, size=(count, count)))
    weights = nash.weights(payoff)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert np.max(payoff @ weights) < 1e-7


def test_the_members_of_an_entrant_share_each_pairing_evenly():
    tables = schedule.tables(3, 2, 36, seed=0)
    seated = schedule.assign_members(tables, [[0, 3, 4], [1], [2]], seed=0)
    for rival in (1, 2):
        assert np.bincount(seated[(tables == [0, rival]).all(1), 0])[[0, 3, 4]].tolist() == [4] * 3
