"""The built-in principles, `react`, and a ladder of several blocks, against brute force."""

import jax
import numpy as np
import pytest

import ni
from ni.naive import backward_induction
from ni.naive.principles.family import READER
from ni.naive.principles.written import Habit, Reckoner, Weigher
from tests.oracles import dice, naive

RULES = ni.Rules.preset("classic", dice=[3, 2, 2], faces=4)
DICE, HAND, BIDS = [3, 2, 1], (1, 3, 3), [(1, (1, 2)), (2, (1, 3))]
FAMILY = (
    Weigher(reads=True, temperature=0.1, fussiness=0.5, eagerness=1.0, step=0.8),
    Habit(
        reads=True,
        threshold=0.02,
        firmness=0.5,
        honesty=1,
        boldness=1,
        aim=0.2,
        loyalty=3,
        step=0.95,
    ),
    Reckoner(credit=1.0, sharpness=1.0, escapes=True),
)


@pytest.mark.parametrize("estimator, react", [("swept", True), ("swept", False), ("sampled", True)])
@pytest.mark.optimised
@pytest.mark.slow
def test_values_agree_with_enumeration(estimator, react):
    seat = ni.Seat(RULES, ni.NI(principles=FAMILY))
    seat.start_round(DICE, HAND, 1)
    for player, bid in BIDS:
        seat.observe(player, "{}x{}".format(*bid))
    agent = ni.NI(principles=FAMILY, rollouts=40_000, estimator=estimator, react=react)
    found = jax.jit(lambda *position: agent.evaluate(RULES, *position))(*seat.decision())
    wanted = naive.values(RULES, DICE, HAND, BIDS, FAMILY, READER, agent.floor, react)
    assert len(wanted) - 2 > backward_induction.BIDS_PER_BLOCK
    actions = np.array([dice.moves(RULES).index(move) for move in wanted])
    gaps = np.abs(found.value[actions] - np.array(list(wanted.values())))
    assert (gaps < 4 * found.stderr[actions] + 2e-5).all() and found.stderr.max() < 6e-4
