import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ni.play.rotation import DEFAULT_ROTATION, Rotation, seating


def seatings(players, games, rotation=DEFAULT_ROTATION):
    one = jax.vmap(lambda index: seating(players, jax.random.key(0), index, rotation))
    return map(np.asarray, jax.jit(one)(jnp.arange(games)))


@pytest.mark.parametrize("players", [2, 3, 4, 5, 12])
def test_every_agent_gets_every_seat_with_every_opener(players):
    seats, openers = seatings(players, 3 * players**2)
    assert (np.sort(seats, 1) == np.arange(players)).all()
    assert (np.sort(seats.reshape(-1, players, players), 1) == np.arange(players)[:, None]).all()
    for agent in range(players):
        cases = collections.Counter(zip(seats[:, agent], openers, strict=True))
        assert list(cases.values()) == [3] * players**2
    assert set((seats[:, 1] - seats[:, 0]) % players) == set(range(1, players))


@pytest.mark.parametrize("players", [3, 4, 5, 6, 7, 8])
def test_who_follows_whom_varies_less_than_in_independent_games(players):
    """Otherwise Wilson's interval is too narrow for an agent that wins only behind one other."""
    games, tournaments, chance = 2 * players**2, 200, 1 / (players - 1)
    seats, _ = seatings(players, games * tournaments)
    for agent, ahead in (0, 1), (1, 0), (2, 1):
        follows = (seats[:, agent] - seats[:, ahead]) % players == 1
        assert follows.mean() == pytest.approx(chance, abs=0.01)
        independent = games * chance * (1 - chance)
        assert follows.reshape(tournaments, games).sum(1).var() < independent / 2


def test_a_series_keeps_one_order_round_the_table():
    seats, _ = seatings(4, 600, Rotation(series=10))
    orders = ((seats - seats[:, :1]) % 4).reshape(60, 10, 4)
    assert (orders == orders[:, :1]).all()
    assert len(np.unique(orders[:, 0], axis=0)) == 6
