import jax
import numpy as np
import pytest

import ni
from tests.rules import PERUDO

KEY = jax.random.key(0)


def bidding():
    """Yields each state of a round, and the bid that led to it."""
    state = ni.init(PERUDO, KEY, 2)
    yield state, None
    for move in ("1x2", "2x2", "2x4", "3x3"):
        state = ni.step(PERUDO, state, ni.to_action(move, PERUDO))
        yield state, move


def test_dealing_the_true_hands_gives_the_true_state():
    for state, _ in bidding():
        dealt = ni.deal(PERUDO, ni.observe(state, 1), state.hands, KEY)
        assert jax.tree.all(jax.tree.map(lambda a, b: (a == b).all(), dealt, state))


def test_hands_of_the_wrong_size_are_refused_or_end_the_game():
    state = ni.init(PERUDO, KEY)
    given = ni.observe(state, 0), state.hands.at[1, 0].add(1), KEY
    with pytest.raises(ni.InputError, match="sum to that seat's number of dice"):
        ni.deal(PERUDO, *given)
    with pytest.raises(ni.InputError, match="by face"):
        ni.deal(PERUDO, given[0], [[1, 2], [3, 4], [1, 1]], KEY)
    dealt = jax.jit(ni.deal, static_argnums=0)(PERUDO, *given)
    assert dealt.illegal and dealt.terminated and not dealt.legal_action_mask.any()


def test_a_memory_is_that_of_a_seat_that_heard_the_bids():
    states, moves = zip(*bidding(), strict=True)
    seat = ni.Seat(PERUDO, "ei", seat=0)
    seat.start_round([2, 2, 2], np.repeat([1, 2, 3, 4], states[0].hands[0]), opener=2)
    for state, move in zip(states, moves[1:], strict=False):
        seat.observe(int(state.current_player), move)
    heard = seat.decision()[0]
    np.testing.assert_allclose(ni.memory_at(PERUDO, "ei", ni.observe(states[-1], 0)), heard, 1e-5)
    assert not np.allclose(ni.memory_at(PERUDO, "ei", ni.observe(states[0], 0)), heard)
