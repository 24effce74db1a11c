"""The bids of a rule set, laid out in rising order so that a raise is a higher index.

Here and in every array, faces count from 0. People count them from 1.
"""

import functools
from typing import NamedTuple

import numpy as np

from ni.game.rules import Rules


class Ladder(NamedTuple):
    """Constant tables over the B bids and F faces.

    Attributes:
        quantity: [B]
        face: [B]
        on_wild: [B] whether the bid is on the wild face
        action: [total dice, F] the bid of quantity q and face f is action[q - 1, f]
    """

    quantity: np.ndarray
    face: np.ndarray
    on_wild: np.ndarray
    action: np.ndarray


def wild_face(rules: Rules) -> int | None:
    return {"ones": 0, "highest": rules.faces - 1, "none": None}[rules.wild]


@functools.cache
def ladder(rules: Rules) -> Ladder:
    """Returns the bids of `rules` in rising order, in which a bid's place is its action.

    Its NumPy tables are `quantity` [B], `face` [B] (from 0), `on_wild` [B], and `action`
    [total dice, F], where `action[q - 1, f]` is the bid of quantity q on face f.
    """
    wild = wild_face(rules)

    def rank(bid: tuple[int, int]) -> tuple[int, int]:
        quantity, face = bid
        if rules.effective.order == "face_first":
            return face, quantity
        if face != wild or rules.effective.order == "plain":
            return bid
        return 2 * quantity, -1 if rules.effective.order == "wild_below" else rules.faces

    total = sum(rules.dice)
    bids = sorted(((q, f) for q in range(1, total + 1) for f in range(rules.faces)), key=rank)
    quantity, face = np.array(bids, np.int32).T
    action = np.zeros((total, rules.faces), np.int32)
    action[quantity - 1, face] = np.arange(len(bids))
    return Ladder(quantity, face, face == wild, action)


@functools.cache
def possible_bids(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Lists the possible bids in order [2, dice + 1, B], and counts those below each rung.

    The first axis is any bid, or only those off the wild face. The second is the dice in play.
    """
    bids = ladder(rules)
    possible = bids.quantity <= np.arange(sum(rules.dice) + 1)[:, None]
    possible = np.stack([possible, possible & ~bids.on_wild])
    passed = np.pad(possible.cumsum(2), ((0, 0), (0, 0), (1, 0)))
    return np.argsort(~possible, stable=True).astype(np.int32), passed.astype(np.int32)


bid_ladder = ladder  # Its public name.
