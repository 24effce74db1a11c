"""The ladder: all the bids of a rule set in rising order, so that a raise is a higher index.

Here and in every array, faces count from 0. In text for people, they count from 1.
"""

import functools
from typing import NamedTuple

import numpy as np

from ni.game.rules import Rules


class Ladder(NamedTuple):
    """Constant lookup tables over the B bids and F faces.

    Attributes:
        quantity: [B] The number of dice that each bid claims.
        face: [B] The face of each bid, from 0.
        on_wild: [B] Whether each bid is on the wild face.
        action: [total dice, F] The bid of quantity q and face f is action[q - 1, f].
    """

    quantity: np.ndarray
    face: np.ndarray
    on_wild: np.ndarray
    action: np.ndarray


def wild_face(rules: Rules) -> int | None:
    return {"ones": 0, "highest": rules.faces - 1, "none": None}[rules.wild]


@functools.cache
def ladder(rules: Rules) -> Ladder:
    """Returns all the bids of `rules` in rising order. The index of a bid is its action.

    The result is a named tuple of NumPy arrays. `quantity` [B] and `face` [B] describe each bid,
    with faces counted from 0. `on_wild` [B] marks the bids on the wild face. `action`
    [total dice, F] is the inverse: `action[q - 1, f]` is the bid of quantity q on face f.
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
    """Returns two tables of the possible bids, which claim no more dice than are in play.

    The first table [2, total dice + 1, B] lists the possible bids in rising order, followed by the
    impossible bids. The second [2, total dice + 1, B + 1] counts the possible bids below each
    action.

    On the first axis, 0 allows every face and 1 excludes the wild face. The second axis is the
    number of dice in play.
    """
    bids = ladder(rules)
    possible = bids.quantity <= np.arange(sum(rules.dice) + 1)[:, None]
    possible = np.stack([possible, possible & ~bids.on_wild])
    count_below = np.pad(possible.cumsum(2), ((0, 0), (0, 0), (1, 0)))
    return np.argsort(~possible, stable=True).astype(np.int32), count_below.astype(np.int32)


bid_ladder = ladder  # Its public name.
