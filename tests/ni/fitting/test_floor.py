"""A learning NI fits its opponents under its own floor."""

import jax
import numpy as np
import pytest

import ni
from tests.rules import HEADS_UP


@pytest.mark.slow
def test_no_move_teaches_anything_under_a_floor_of_one():
    """Every model then gives every move the same chance, so none gains and none is changed."""
    seat = ni.Seat(HEADS_UP, "ni:principles=reader:floor=1", learn=True)
    for _ in range(3):
        seat.start_round([2, 2], "23", opener=1)
        for player, move in enumerate(["1x4", "2x4", "3x4", "liar"], 1):
            seat.observe(player % 2, move)
        seat.showdown(["23", "44"])
    fitter = seat._fitter
    (opponent,) = fitter.opponents
    moves, *gains = opponent.record.gains
    assert moves > 0 and gains == pytest.approx([0, 0, 0], abs=1e-5)
    assert not any(map(np.any, jax.tree.leaves((fitter.principles[:2], fitter.networks[:2]))))
