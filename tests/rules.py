"""The rule sets that tests share. Every new one compiles the engine and its agents again."""

from hypothesis import strategies as st

import ni
from ni.game.rules import CHOICES

ONE_DIE = ni.Rules.preset("common", players=2, dice=1, faces=3)
HEADS_UP = ni.Rules.preset(players=2, dice=2)
PERUDO = ni.Rules.preset("perudo", players=3, dice=2, faces=4)
UNEVEN = ni.Rules.preset("perudo", dice=[3, 2, 2], faces=4)

SMALL_NI = "ni:principles=reader"  # It compiles in half the time of the default.

ANY_RULES = st.builds(
    ni.Rules,
    dice=st.lists(st.integers(1, 4), min_size=2, max_size=5).map(tuple),
    faces=st.integers(2, 8),
    wild_opening=st.booleans(),
    palifico=st.booleans(),
    wild_bids=st.booleans(),
    wild_ends=st.booleans(),
    palifico_switch=st.booleans(),
    calza_after_loss=st.booleans(),
    **{name: st.sampled_from(choices) for name, choices in CHOICES.items()},
)
