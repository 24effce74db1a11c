"""The rule by which a learning NI picks a model, on gains that are given by hand."""

import functools

import numpy as np
import pytest

from ni.fitting.pooled import PooledFit
from ni.fitting.trust import Gains, GainStats


def after(*games):
    return functools.reduce(GainStats.after, games, GainStats())


@pytest.mark.parametrize(
    "game, trusted",
    [
        (Gains(50, principle=5), ()),
        (Gains(50, principle=15), ("principle",)),
        (Gains(50, principle=15, network=25), ("network",)),
        (Gains(50, principle=15, network=25, unfitted_network=-30), ("principle",)),
        (Gains(50, principle=-9, network=3), ()),
    ],
)
def test_a_model_is_trusted_only_for_a_clear_gain(game, trusted):
    priors = dict(zip(("principle", "network"), after(game).priors, strict=True))
    assert tuple(name for name, prior in priors.items() if prior) == trusted


def test_only_the_model_that_was_trusted_can_show_a_change():
    doubted = after(Gains(10, network=6), Gains(10, network=-5))
    assert doubted.priors == (0, 0)
    assert not doubted.after(Gains(10, principle=-20)).shows_change
    assert doubted.after(Gains(10, principle=20, network=-8)).shows_change


def test_a_fit_forgets_only_those_players_own_changes():
    fit = PooledFit({"w": np.ones(2)}, {"w": np.full((3, 2), 5.0)}, None)
    assert fit.reset_players([1]).weights({"w": 0})["w"][:, 0].tolist() == [6, 1, 6]
    assert fit.own["w"].min() == 5
