"""The sparse tree: a record for each move of each player, with its regrets for each hand.

A move that has no replies ends the round. It is either a call or a *leaf*: a raise of the villain
that the hero always calls. Among raises that will be called, a higher quantity of the same face is
never better. So a node of the villain has only one leaf for each face: the lowest quantity that has
no replies.
"""

from typing import NamedTuple

import numpy as np

from bluffbox_common.errors import InputError
from ni.equilibrium.sparse_tree.duel import EXACT, HERO, LIAR, VILLAIN, Duel, turns_wilds_off
from ni.game.engine import NO_BID
from ni.game.ladder import ladder

ROOT, FREE = -1, -2  # special parents: of an opening bid, and of an unused record
LOW_OPENING = -2  # One action for all the openings that the hero answers from a shared node.
SPARE_CAPACITY = 0.25  # the fraction of spare capacity to add when a player's arrays are full

MOVE_DTYPE = np.dtype(
    [
        ("parent", "i4"),  # the other player's move before it
        ("reply", "i4"),  # the first of the other player's moves after it, or -1
        ("sibling", "i4"),  # the next move from the same node, or -1
        ("born", "i4"),  # the iteration when it was added, or when it may next be expanded
        # For a move of the villain, the hero's recent loss from calling it. For a move of the hero,
        # how often it is made.
        ("score", "f4"),
        ("action", "i2"),
        ("ending", "i2"),  # its index in the flattened `Duel.payoffs`, if it ends the round
        ("face", "u1"),  # the face of the bid that is then called, plus F if the wilds are off
        ("active", "?"),  # whether any hand has a positive regret for it
        ("wilds_off", "?"),
        ("backed", "u1"),  # a bit for each face that the villain has bid
    ],
    align=True,
)


class MoveArrays(NamedTuple):
    """One player's moves. A record whose parent is FREE is unused, and its rows are zero."""

    records: np.ndarray  # [M]
    regrets: np.ndarray  # [M, H]
    averages: np.ndarray  # [M, H] for the hero, and empty for the villain


SparseTree = tuple[MoveArrays, MoveArrays]  # the hero's, and the villain's


def padded_width(hands: int) -> int:
    """Returns the padded length of a row, so that a vectorised loop has no remainder."""
    unit = 32 if hands > 16 else 8
    return -(-hands // unit) * unit


def empty(duel: Duel) -> SparseTree:
    hero, villain = (
        np.zeros((0, padded_width(len(duel.hands(player)[1]))), np.float32)
        for player in (HERO, VILLAIN)
    )
    return MoveArrays(np.zeros(0, MOVE_DTYPE), hero, hero), MoveArrays(
        np.zeros(0, MOVE_DTYPE), villain, villain
    )


def size(tree: SparseTree) -> int:
    """Counts the moves of both players."""
    return sum(int(np.sum(moves.records["parent"] != FREE)) for moves in tree)


def bytes_of(tree: SparseTree) -> int:
    return sum(array.nbytes for moves in tree for array in moves)


def add(
    duel: Duel,
    tree: SparseTree,
    player: int,
    parents: np.ndarray,
    actions: np.ndarray,
    iteration: int,
) -> tuple[SparseTree, np.ndarray]:
    """Adds moves of one player, and returns the tree and their indices. Call `link` afterwards."""
    rules, bids = duel.rules, ladder(duel.rules)
    parent_records, has_parent = np.zeros(len(parents), MOVE_DTYPE), parents != ROOT
    parent_records["action"] = NO_BID
    parent_records[has_parent] = tree[1 - player].records[parents[has_parent]]
    is_call = actions >= rules.num_bids
    standing_bid = np.where(is_call, parent_records["action"], actions)
    is_bid = ~is_call & (actions != LOW_OPENING)

    new = np.zeros(len(parents), MOVE_DTYPE)
    new["parent"], new["action"], new["born"] = parents, actions, iteration
    new["wilds_off"] = parent_records["wilds_off"] | (
        ~has_parent & is_bid & turns_wilds_off(rules)[standing_bid]
    )
    new["face"] = bids.face[standing_bid] + rules.faces * new["wilds_off"]
    new["backed"] = (
        parent_records["backed"] | (is_bid & (player == VILLAIN)) << bids.face[standing_bid]
    )
    caller = np.where(is_call, player, HERO)
    call = np.where(actions == rules.exact_action, EXACT, LIAR)
    ending = caller, call, bids.quantity[standing_bid]
    new["ending"] = np.ravel_multi_index(ending, duel.payoffs.shape[:3])

    moves = _with_capacity(tree[player], len(new), has_averages=player == HERO)
    indices = np.flatnonzero(moves.records["parent"] == FREE)[: len(new)]
    moves.records[indices] = new
    return ((moves, tree[VILLAIN]) if player == HERO else (tree[HERO], moves)), indices


def remove(tree: SparseTree, indices: np.ndarray) -> None:
    """Frees some of the hero's moves and their subtrees. Call `link` afterwards."""
    player = HERO
    while len(indices):  # Each iteration goes one move deeper.
        records, regrets, averages = tree[player]
        records["parent"][indices], regrets[indices] = FREE, 0
        if player == HERO:
            averages[indices] = 0
        player = 1 - player
        indices = np.flatnonzero(np.isin(tree[player].records["parent"], indices, kind="table"))


def link(duel: Duel, tree: SparseTree) -> int:
    """Links each node's moves into a list, calls first. Returns the opener's first move."""
    actions, first_opening = duel.rules.num_actions, -1
    for player in (HERO, VILLAIN):
        records, others = tree[player].records, tree[1 - player].records
        used = np.flatnonzero(records["parent"] != FREE)
        parent, action = records["parent"][used].astype(np.int64), records["action"][used]
        rank = np.where(action >= duel.rules.num_bids, action - actions, action - LOW_OPENING)
        order = np.argsort(parent * 2 * actions + rank, stable=True)
        used, parent = used[order], parent[order]
        starts = np.diff(parent, prepend=FREE) != 0
        records["sibling"][used] = np.where(np.roll(starts, -1), -1, np.roll(used, -1))
        others["reply"] = -1
        others["reply"][parent[starts & (parent != ROOT)]] = used[starts & (parent != ROOT)]
        if duel.seat_of(player) == 0:
            first_opening = int(used[0])
    return first_opening


def check(duel: Duel, tree: SparseTree) -> None:
    """Rejects a stored tree that is invalid, because the compiled passes do not check indices."""
    rules, is_valid = duel.rules, True
    for player, (records, regrets, averages) in enumerate(tree):
        shape = len(records), padded_width(len(duel.hands(player)[1]))
        used, others = records[records["parent"] != FREE], tree[1 - player].records
        opening, replies = used[used["parent"] == ROOT], used[used["parent"] != ROOT]
        is_valid = (
            is_valid
            and records.ndim == others.ndim == 1
            and regrets.shape == shape
            and (player == VILLAIN or averages.shape == shape)
            and (len(opening) > 0) == (duel.seat_of(player) == 0)
            and bool(np.all((replies["parent"] >= 0) & (replies["parent"] < len(others))))
            and bool(np.all(replies["action"] > others["action"][replies["parent"]]))
            and bool(np.all((used["action"] >= LOW_OPENING) & (used["action"] < rules.num_actions)))
            and len(np.unique(used[["parent", "action"]])) == len(used)
            and bool(np.all(used["ending"].astype("u2") < np.prod(duel.payoffs.shape[:3])))
            and bool(np.all(used["face"] < 2 * rules.faces))
        )
    if not is_valid:
        raise InputError(
            "the tree in the checkpoint is damaged; move the checkpoint away to start again"
        )


def children(
    records: np.ndarray, parents: np.ndarray, wanted: np.ndarray | bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Finds the `wanted` moves that follow any of `parents`, sorted by parent and then action.

    Returns the position of each move's parent in `parents`, and the index of each move.
    """
    indices = np.flatnonzero(wanted & np.isin(records["parent"], parents))
    parent_order = np.argsort(parents)
    position = parent_order[
        np.searchsorted(parents, records["parent"][indices], sorter=parent_order)
    ]
    order = np.lexsort((records["action"][indices], position))
    return position[order], indices[order]


def _with_capacity(moves: MoveArrays, num_new: int, has_averages: bool) -> MoveArrays:
    missing = num_new - int(np.sum(moves.records["parent"] == FREE))
    if missing <= 0:
        return moves
    extra = missing + int(SPARE_CAPACITY * len(moves.records))
    unused = np.zeros(extra, MOVE_DTYPE)
    unused["parent"] = FREE
    rows = (0, extra), (0, 0)
    averages = np.pad(moves.averages, rows) if has_averages else moves.averages
    return MoveArrays(
        np.concatenate([moves.records, unused], dtype=MOVE_DTYPE),
        np.pad(moves.regrets, rows),
        averages,
    )
